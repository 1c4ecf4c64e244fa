"""Runs passes. It, and not the pass, verifies the result and says who is to blame."""

import difflib
import gc
import math
import signal
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from pydantic import ValidationError

from hotpave.analysis.cpu import features
from hotpave.analysis.sites import by_site
from hotpave.ir import Function
from hotpave.ir.marks import KEEP
from hotpave.model.errors import HotpaveError, PassError
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change
from hotpave.model.record import explain
from hotpave.passes.definition import Finding, Pass, Stage
from hotpave.passes.places import UNNAMED, size_limit
from hotpave.passes.table import PASSES
from hotpave.rewrite.edges import remove_unreachable


def unknown(kind: str, name: str, known: Iterable[str]) -> HotpaveError:
    nearest = difflib.get_close_matches(name, list(known), n=3, cutoff=0.5)
    hint = f"; did you mean {' or '.join(nearest)}?" if nearest else ""
    return HotpaveError(f"there is no {kind} named '{name}'{hint}")


def lookup(name: str) -> Pass:
    if name not in PASSES:
        raise unknown("pass", name, PASSES)
    return PASSES[name]


def check_parameters(pass_: Pass, change: Change) -> None:
    """Raises an error that names the key, if a parameter is unknown or wrong."""
    keys = [field.alias or name for name, field in pass_.schema.model_fields.items()]
    for key in (key for key in change.parameters if key not in keys):
        raise unknown(f"parameter of {change.name}", key, keys)
    try:
        pass_.schema.of(change)
    except ValidationError as error:
        raise HotpaveError(f"a parameter of {change.name} is wrong: {explain(error)}") from None


def check_changes(base: Function, changes: Sequence[Change]) -> None:
    """Checks the changes' parameters and sites. Only the base, before any pass, has all the sites."""
    known = {UNNAMED, *by_site(base)}
    for change in changes:
        check_parameters(pass_ := lookup(change.name), change)
        given, named = pass_.schema.of(change), {"site": (change.site,)}
        for name, field in pass_.schema.model_fields.items():
            if "sites" in field.metadata:
                named[field.alias or name] = getattr(given, name)
        for key, site in ((key, site) for key, sites in named.items() for site in sites if site not in known):
            raise HotpaveError(f"'{key}' of {change.name} is wrong: {base.name} has no site {site}")


def is_off_limits(function: Function) -> bool:
    # The passes reason about sizes, which a scalable vector does not have.
    if features(function) & {"sve", "sme"} and "vscale x " in str(function):
        return True
    return any(attribute in function.attributes for attribute in ("optnone", "strictfp", "naked", KEEP))


def find(
    pass_: Pass, function: Function, profile: FunctionProfile, seconds: float = math.inf
) -> list[Finding]:
    """Collects a pass's findings for at most `seconds` of CPU time. The function may then be left half changed."""
    findings: list[Finding] = []
    with _blame(pass_, function), _collector_paused(), _at_most(seconds):
        for finding in () if is_off_limits(function) else pass_.find(function, profile):
            findings.append(finding)
    return findings


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pauses the garbage collector.

    It would take a fifth of a pass's time, and its finalizers would swallow the signal that ends a search.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _TimeUpError(Exception):
    pass


@contextmanager
def _at_most(seconds: float) -> Iterator[None]:
    """Limits the CPU time of a block of code. Only a main thread gets signals, so any other has no limit."""
    if math.isinf(seconds) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(number: int, frame: object) -> None:
        raise _TimeUpError

    former = signal.signal(signal.SIGPROF, interrupt)
    try:
        with suppress(_TimeUpError):
            signal.setitimer(signal.ITIMER_PROF, seconds)
            try:
                yield
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
    finally:
        signal.signal(signal.SIGPROF, former)


def apply(pass_: Pass, function: Function, changes: Sequence[Change]) -> int:
    for change in changes:
        check_parameters(pass_, change)
    with _blame(pass_, function), _collector_paused():
        count = 0 if is_off_limits(function) else pass_.apply(function, changes)
    if problem := function.module.problem():
        raise PassError(f"the pass {pass_.name} left {function.name} invalid: {problem[:600]}")
    if count:
        # The analyses of the next pass would overlook such blocks, though they still lead to others.
        remove_unreachable(function)
    return count


def apply_stage(stage: Stage, function: Function, changes: Sequence[Change]) -> Counter[str]:
    """Makes the changes that belong to the stage, and counts them by pass."""
    counts: Counter[str] = Counter()
    limit = size_limit(function)
    for pass_ in (pass_ for pass_ in PASSES.values() if pass_.stage == stage):
        own = [change for change in changes if change.name == pass_.name]
        if own and len(function.instructions) <= limit:
            counts[pass_.name] = apply(pass_, function, own)
    return +counts


def wherever_legal(pass_: Pass, findings: Iterable[Finding]) -> list[Change]:
    """The first legal alternative at each site."""
    changes: dict[int, Change] = {}
    for finding in findings:
        if not finding.obstacle:
            changes.setdefault(
                finding.site, Change(name=pass_.name, site=finding.site, parameters=finding.parameters)
            )
    return list(changes.values())


@contextmanager
def _blame(pass_: Pass, function: Function) -> Iterator[None]:
    name = function.name
    try:
        yield
    except Exception as error:
        raise PassError(f"the pass {pass_.name} failed in {name}: {error!r}") from error
