"""Guards to remove from the speculative passes, to show that the campaign would notice a missing one."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from unittest import mock


@dataclass(frozen=True)
class Mutant:
    target: str
    """Within hotpave."""
    mutate: Callable
    """From the real function to its replacement."""
    hint: str = ""
    """Programs without this text give the guard nothing to do, so no time goes to them."""

    def planted(self):
        target = f"hotpave.{self.target}"
        return mock.patch(target, self.mutate(resolve_name(target)))


def _true(value):
    return value.context.i1.constant(1)


def _skipped(_):
    return lambda *arguments: None


def _always_taken(replace_terminator):
    return lambda *arguments: (branch := replace_terminator(*arguments)).set_operand(0, _true(branch))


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
    "migrate: dirty flag": Mutant("rewrite.promotion._store_if_dirty", _skipped, "*io->fixed ^="),
    "specialize: values": Mutant("rewrite.substitution.replace_terminator", _always_taken, ")m)"),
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
    "cold-branch: rare case": Mutant(
        "passes.cold_branch._make_cold",
        lambda real: lambda steps, is_usual, *rest: real(steps, _true(is_usual), *rest),
        "dot > ",
    ),
    "predicate: idle accesses": Mutant(
        "rewrite.if_conversion._Conversion._guard",
        lambda real: lambda self, instruction, predicate: real(self, instruction, _true(predicate)),
        "io->writable)",
    ),
    "unroll: leftover iterations": Mutant("rewrite.guard.Guard.require", _skipped, "i < n; i++"),
    "recurrence: residues": Mutant(
        "passes.recurrence._unproved_starts", lambda _: lambda *arguments: [], ">= 241"
    ),
    "prefetch: page": Mutant(
        "passes.prefetch.readable_beside",
        lambda _: lambda builder, address, *rest: (address, None),
        "order[j]",
    ),
}


def _spin(*arguments):
    while True:
        pass


FAULTS = {
    "crash": Mutant("passes.driver.find", lambda _: lambda *arguments: os.abort()),
    "hang": Mutant("passes.driver.find", lambda _: _spin),
}
"""What the campaign has to survive."""


def pass_of(name):
    return name.partition(":")[0]
