"""`hotpave opt`: single passes on one file."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hotpave.analysis.picture import places_of_sites
from hotpave.analysis.sites import remove_sites
from hotpave.ir import Module
from hotpave.model.errors import HotpaveError
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change, Parameters
from hotpave.passes import driver
from hotpave.passes.classic import CLASSIC
from hotpave.passes.definition import Pass
from hotpave.passes.table import PASSES
from hotpave.pipeline.steps.inputs import find_function, load_counts, read_module, write_module
from hotpave.pipeline.steps.stored import load_profile
from hotpave.toolchain.compile import optimize


@dataclass
class Transformed:
    module: Module
    applied: Counter[str] = field(default_factory=Counter)
    refusals: list[str] = field(default_factory=list)

    def save(self, path: Path) -> None:
        write_module(self.module, path)

    def text(self) -> bytes:
        return str(self.module).encode(errors="surrogateescape")

    def json(self) -> str:
        return json.dumps({"applied": self.applied, "refusals": self.refusals}, indent=1)

    def summary(self) -> str:
        counts = (f"{name}: {count} {PASSES[name].counts}" for name, count in self.applied.items())
        return "\n".join([*(f"refused: {refusal}" for refusal in self.refusals), *counts])


def transform(
    path: Path,
    passes: Sequence[str],
    *,
    profile: Path | None = None,
    function: str | None = None,
    threshold: float | None = None,
    cflags: str = "",
    plain: bool = False,
) -> Transformed:
    """Runs the passes in the order given, each wherever it is legal, and nothing else.

    A pass may be given with parameters, as in `unroll:factor=4`.
    """
    requests = [_request(text) for text in passes]
    module = read_module(path, cflags, plain=plain)
    profiles = load_counts(module, load_profile(profile) if profile else None)
    only = find_function(module, function).name if function else None
    chosen = {name: each for name, each in profiles.items() if only in (None, name)}
    result = Transformed(module)
    for name, parameters in requests:
        if name in CLASSIC:
            result.module = Module.parse(optimize(result.module.bitcode(), CLASSIC[name]))
        else:
            takes_threshold = threshold is not None and "threshold" in PASSES[name].schema.model_fields
            given = {"threshold": threshold or 0.0} | parameters if takes_threshold else parameters
            driver.check_parameters(PASSES[name], Change(name=name, site=0, parameters=given))
            _run(PASSES[name], given, result, chosen)
    for each in result.module.definitions:
        remove_sites(each)
    return result


def _request(text: str) -> tuple[str, Parameters]:
    name, *settings = text.strip().split(":")
    if name not in PASSES and name not in CLASSIC:
        raise driver.unknown("pass", name, [*PASSES, *CLASSIC])
    parameters: Parameters = {}
    for setting in settings:
        key, _, value = setting.partition("=")
        if not key or not value:
            raise HotpaveError(f"'{setting}' in '{text}' is not of the form NAME=VALUE")
        is_literal = re.fullmatch(r"true|false|-?(0|[1-9]\d*)(\.\d+)?", value)
        parameters[key] = json.loads(value) if is_literal else value
    return name, parameters


def _run(
    pass_: Pass, parameters: Parameters, result: Transformed, profiles: dict[str, FunctionProfile]
) -> None:
    scratch = Module.parse(result.module.bitcode())
    result.applied[pass_.name] += 0
    for name, profile in profiles.items():
        function = result.module.function(name)
        findings = driver.find(pass_, scratch.function(name), profile)
        refused = [finding for finding in findings if finding.obstacle]
        places = places_of_sites(function) if refused else {}
        result.refusals += (
            f"{pass_.name} in {name} at {places.get(each.site, f'site {each.site}')}: {each.obstacle}"
            for each in refused
        )
        if changes := driver.wherever_legal(pass_, findings):
            changes = [
                each.model_copy(update={"parameters": each.parameters | parameters}) for each in changes
            ]
            result.applied[pass_.name] += driver.apply(pass_, function, changes)
