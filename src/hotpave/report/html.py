"""Fills in the templates. Everything put into one is escaped unless it is marked as markup."""

from functools import cache

import jinja2

from hotpave.report import words


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hotpave.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals["words"] = words
    return environment


def render(template: str, **context: object) -> str:
    return _templates().get_template(template).render(**context)
