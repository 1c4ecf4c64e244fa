"""Every pass, in the order in which those of one stage run."""

import importlib
import pkgutil
import sys

import hotpave.passes
from hotpave.passes.definition import Pass

_ORDER = (
    "speculative-licm",
    "migrate",
    "specialize",
    "narrow",
    "vector-reduce",
    "divide",
    "widen",
    "short-move",
    "cold-branch",
    "prefetch",
    "recurrence",
    "predicate",
    "fuse-exits",
    "path-superblock",
    "superblock",
    "peel",
    "unroll",
    "expand",
    "tree-height",
)


def _discover() -> dict[str, Pass]:
    found = []
    for module in pkgutil.iter_modules(hotpave.passes.__path__):
        if module.name not in ("table", "driver"):
            try:
                found.append(getattr(importlib.import_module(f"hotpave.passes.{module.name}"), "PASS", None))
            except Exception as error:
                print(f"passes/{module.name}.py cannot be imported: {error!r}", file=sys.stderr)
    rank = {name.replace("_", "-"): index for index, name in enumerate(_ORDER)}
    return {each.name: each for each in sorted(filter(None, found), key=lambda p: rank.get(p.name, 10.5))}


PASSES = _discover()
