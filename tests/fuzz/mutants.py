"""Guards to remove from the speculative passes, to show that the campaign would notice a missing one."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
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
    source: str = "loops"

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


def _in_c(file, guard, hint, source):
    """Takes a piece of text out of a copy of the runtime."""

    def mutate(runtime):
        copy = Path(shutil.copytree(runtime, Path(os.environ["HOTPAVE_CACHE"], "mutant"), dirs_exist_ok=True))
        text = (runtime / file).read_text()
        assert guard in text
        (copy / file).write_text(text.replace(guard, ""))
        return copy

    return Mutant("toolchain.runtime_ir.RUNTIME", mutate, hint, source)


MUTANTS = {
    "speculative-licm: rare paths": Mutant(
        "passes.speculative_licm.speculative_licm.cache_chain",
        lambda real: lambda chain, *rest: real(replace(chain, spoilers=[]), *rest),
        "+= x * (",
    ),
    "speculative-licm: overlap": Mutant("rewrite.guard.Guard.disjoint", _skipped, "= x + ("),
    "migrate: overlap in advance": Mutant("rewrite.guard.Guard.disjoint", _skipped, "s->a +="),
    "migrate: overlap at each access": Mutant(
        "passes.migrate.overlap_tests.OverlapTests._arm", _skipped, "out[s->index++]"
    ),
    "migrate: dirty flag": Mutant("passes.migrate.promotion._store_if_dirty", _skipped, "*io->fixed ^="),
    "specialize: values": Mutant("passes.specialize.substitution.replace_terminator", _always_taken, ")m)"),
    "narrow: saturation": Mutant("passes.lockstep.vector_loops._stays_inside", _holds, "dot > "),
    "vector-reduce: short loops": Mutant("rewrite.guard.Guard.require", _skipped, "*--down"),
    "divide: changed divisor": Mutant(
        "passes.divide.divide._branch",
        lambda real: lambda block, condition, *rest: real(block, _true(condition), *rest),
        "% (m | 1)",
    ),
    "widen: page": Mutant("rewrite.speculative_loads.within_granule", _holds, "while (z[j] &&"),
    "short-move: overlap": Mutant(
        "passes.short_move.move_shortcuts._overlap_checks", lambda _: lambda *arguments: [], "*to++ = *from++"
    ),
    "fuse-exits: page": Mutant("rewrite.speculative_loads.within_granule", _holds, "z[i + 3]"),
    "cold-branch: rare case": Mutant(
        "passes.cold_branch._make_cold",
        lambda real: lambda steps, is_usual, *rest: real(steps, _true(is_usual), *rest),
        "dot > ",
    ),
    "predicate: idle accesses": Mutant(
        "passes.predicate.if_conversion._Conversion._guard",
        lambda real: lambda self, instruction, predicate: real(self, instruction, _true(predicate)),
        "io->writable)",
    ),
    "unroll: leftover iterations": Mutant("rewrite.guard.Guard.require", _skipped, "i < n; i++"),
    "recurrence: residues": Mutant(
        "passes.recurrence.recurrence._unproved_starts", lambda _: lambda *arguments: [], ">= 241"
    ),
    "prefetch: page": Mutant(
        "passes.prefetch.prefetch.readable_beside",
        lambda _: lambda builder, address, *rest: (address, None),
        "order[j]",
    ),
    "widen: counter in memory": Mutant("passes.scan.guards.apart", _holds, "s->b = j"),
    "lockstep: stores held back": Mutant(
        "passes.lockstep.lane_accesses.LaneAccesses.test", _skipped, source="lockstep"
    ),
    "widen: cursor in memory": Mutant("passes.scan.cell_forwarding.stops_short", _holds, "out[s->d++]"),
    "crc: changed table": Mutant("passes.crc.folding._holds", _holds, source="crc"),
    "crc: short input": Mutant("rewrite.guard.Guard.require", _skipped, source="crc"),
    "short-string: page": Mutant(
        "passes.libcalls.short_strings.within_granule", _holds, source="short_string"
    ),
    "inline-cxx: strings": Mutant(
        "passes.libcalls.shortcuts.Shortcut.require", _skipped, "s.append", "inline_cxx"
    ),
    "stdio: end of the buffer": _in_c(
        "streams.c", "&& stream->read_at < stream->read_end", "getc(f)", "stdio"
    ),
    "exact-math: large quotients": _in_c(
        "math.c",
        "if (!USUALLY(down <= __builtin_ctzll(significand_of(divisor)))) return false;",
        "fmod(",
        "exact_math",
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
