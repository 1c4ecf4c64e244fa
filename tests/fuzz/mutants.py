"""Guards to remove from the speculative passes, to show that the campaign would notice a missing one."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from unittest import mock

from fuzz import loops


@dataclass(frozen=True)
class Mutant:
    target: str
    """Within hotpave."""
    mutate: Callable
    """From the real function to its replacement."""
    hint: str
    """Programs without this text give the guard nothing to do, so no time goes to them."""

    def planted(self):
        target = f"hotpave.{self.target}"
        return mock.patch(target, self.mutate(resolve_name(target)))


def _true(value):
    return value.context.i1.constant(1)


def _skipped(_):
    return lambda *arguments: None


def _unconditional(add_version):
    return lambda region, condition, *rest: add_version(region, _true(condition), *rest)


def _holds(_):
    return lambda builder, *rest: _true(builder)


MUTANTS = {
    "speculative-licm: rare paths": Mutant(
        "passes.speculative_licm.cache_chain",
        lambda real: lambda chain, *rest: real(replace(chain, spoilers=[]), *rest),
        "+= x * (",
    ),
    "speculative-licm: overlap": Mutant("rewrite.guard.Guard.disjoint", _skipped, "= x + ("),
    "migrate: overlap in advance": Mutant("rewrite.guard.Guard.disjoint", _skipped, "s->a +="),
    "migrate: overlap at each access": Mutant(
        "rewrite.overlap_tests.OverlapTests._arm", _skipped, "out[s->index++]"
    ),
    "migrate: dirty flag": Mutant("rewrite.promotion._store_if_dirty", _skipped, "*io->fixed +="),
    "specialize: values": Mutant("passes.specialize.add_version", _unconditional, ")m)"),
    "narrow: saturation": Mutant("rewrite.vector_loops._stays_inside", _holds, "dot > "),
    "vector-reduce: short loops": Mutant("rewrite.guard.Guard.require", _skipped, "*--down"),
    "divide: changed divisor": Mutant(
        "passes.divide._branch",
        lambda real: lambda block, condition, *rest: real(block, _true(condition), *rest),
        "% (m | 1)",
    ),
    "widen: page": Mutant("rewrite.speculative_loads.within_granule", _holds, "while (z[j] &&"),
    "short-move: overlap": Mutant(
        "rewrite.move_shortcuts._overlap_checks", lambda _: lambda *arguments: [], "*to++ = *from++"
    ),
    "fuse-exits: page": Mutant("rewrite.speculative_loads.within_granule", _holds, "z[i + 3]"),
    "prefetch: page": Mutant(
        "passes.prefetch.readable_beside",
        lambda _: lambda builder, address, *rest: (address, None),
        "order[j]",
    ),
}


def pass_of(name):
    return name.partition(":")[0]


def hunt(name, seeds):
    """How many programs it took, and the one that went wrong through that pass, if any did."""
    from fuzz.worker import outcomes

    jobs = (("loops", seed) for seed in seeds if MUTANTS[name].hint in loops.program(seed))
    tried = 0
    with closing(outcomes(jobs, [pass_of(name)], name)) as results:
        for tried, outcome in enumerate(results, 1):
            if pass_of(name) in outcome.culprits and "on input" in outcome.problem:
                return tried, outcome
    return tried, None
