"""Guards to remove and faults to put back, to show that the campaign would notice.

A mutant's name begins with the pass that has to get the blame.
"""

import os
import shutil
import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from unittest import mock

import hotpave
from fuzz.programs import HOST, generate

_PACKAGE = Path(hotpave.__file__).parent


@dataclass(frozen=True)
class Mutant:
    """Replaces a function in the worker's process."""

    target: str
    """Within hotpave."""
    mutate: Callable
    """From the real function to its replacement."""
    hint: str = ""
    """Programs that lack one of its lines give the guard nothing to do, so no time goes to them."""
    source: str = "loops"
    machine: str = ""
    """The only one on which the guard matters, if any."""

    def on_path(self, folder):
        return nullcontext()

    def planted(self):
        target = f"hotpave.{self.target}"
        return mock.patch(target, self.mutate(resolve_name(target)))


@dataclass(frozen=True)
class Edit:
    """Changes a text in a copy of hotpave, from which the worker is started."""

    files: str
    """A pattern for the paths, of which exactly one has the text."""
    old: str
    new: str = ""
    hint: str = ""
    source: str = "loops"
    machine: str = ""

    @property
    def path(self):
        (path,) = (each for each in _PACKAGE.rglob(self.files) if self.old in each.read_text())
        return path

    def on_path(self, folder):
        copy = shutil.copytree(_PACKAGE, folder / "mutant" / "hotpave") / self.path.relative_to(_PACKAGE)
        copy.write_text(self.path.read_text().replace(self.old, self.new))
        return mock.patch.object(sys, "path", [str(folder / "mutant"), *sys.path])

    def planted(self):
        return nullcontext(self.path)


def _true(value):
    return value.context.i1.constant(1)


def _skipped(_):
    return lambda *arguments: None


def _none(_):
    return lambda *arguments: []


def _always_taken(replace_terminator):
    return lambda *arguments: (branch := replace_terminator(*arguments)).set_operand(0, _true(branch))


def _holds(_):
    return lambda builder, *rest: _true(builder)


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
    "stdio: end of the buffer": Edit(
        "streams.c", "&& stream->read_at < stream->read_end", "", "getc(f)", "stdio"
    ),
    "exact-math: large quotients": Edit(
        "math.c", "down <= __builtin_ctzll(significand_of(divisor))", "1", "fmod(", "exact_math"
    ),
    "exact-math: overflow": Edit("math.c", " && is_normal(exponent + power)", "", "ldexp(", "library"),
    "stdio: room in the buffer": Edit("glibc.h", " && size < (size_t)room", "", "fputs(", "stdio"),
    "stdio: line buffering": Edit("glibc.h", "LINE_BUFFERED | ERROR_SEEN", "ERROR_SEEN", "fputs(", "stdio"),
    "stdio: cut short": Edit("printing.c", " && (size_t)*length < text.capacity", "", "k % 60", "library"),
    "stdio: long numbers": Edit("readers.h", "count <= 19 && ", "", "strtod(", "library"),
    "stdio: rounding mode": Edit("glibc.h", " && __builtin_flt_rounds() == 1", "", "strtod(", "library"),
    "short-string: undecided": Edit(
        "libcalls/*.py", 'path.require(path.builder.icmp("ne", bits, 0))', "", source="short_string"
    ),
    "speculative-licm: changed variable": Edit(
        "speculative_licm/*.py", "valid.at_end(test), *unchanged", "valid.at_end(test)", "k += i;"
    ),
    "speculative-licm: errno": Edit(
        "speculative_licm/*.py", "if chain.watches_errno:", "if False:", "M(log)(x); if", "floating"
    ),
    "migrate: fixed branches": Edit(
        "migrate/*.py",
        'guard.require(builder.icmp("eq", builder.freeze(condition), outcome))',
        "pass",
        source="migrate",
    ),
    "migrate: other thread": Mutant(
        "passes.migrate.promotion._store_if_dirty", _skipped, "*cell += a[i], total", "threads"
    ),
    "predicate: other thread": Mutant(
        "passes.predicate.if_conversion._Conversion._guard",
        lambda real: lambda self, instruction, predicate: real(self, instruction, _true(predicate)),
        "if (mine[i]) {",
        "threads",
    ),
    "fuse-exits: wrapping index": Mutant("rewrite.speculative_loads.no_wrap_checks", _none, "b[(u8)(w + 2)]"),
    "widen: wrapping index": Mutant("rewrite.speculative_loads.no_wrap_checks", _none, "j++, left--"),
    "lockstep: ties": Edit(
        "lockstep/*.py",
        "values.abandon_if(values.any_active(builder.or_(one, other), self._mask))",
        "",
        "x > s",
        "lockstep",
    ),
    "lockstep: rare block": Edit("lockstep/*.py", "values.abandon_if(any_taken)", "pass", "observe(s)"),
    "predicate: preloading": Mutant(
        "passes.predicate.preloading.within_granule", _holds, "while (u < n && v < n)"
    ),
    "migrate: page": Edit("migrate/*.py", "self.guard.require(is_near)", "pass", source="migrate"),
    "short-move: wrapping index": Mutant(
        "passes.short_move.move_shortcuts.no_wrap_checks", _none, "left--; j++) out[j]"
    ),
    "crc: sum in the buffer": Mutant("rewrite.guard.Guard.disjoint", _skipped, "(*sum)", "crc"),
    "widen: overwritten input": Edit(
        "scan/*.py",
        "checks.append(apart(builder, self._span(output.store",
        "bool(apart(builder, self._span(output.store",
        "out[j] = a[j];",
    ),
    "inline-cxx: multiple inheritance": Edit(
        "cxx.c", "!offset_to_top && !from_in_to", "1", "dynamic_cast<", "inline_cxx"
    ),
    "short-string: letters of either case": Edit(
        "libcalls/*.py", "builder.and_(difference, ~_CASE_BIT)", "difference", "casecmp", "short_string"
    ),
    # Faults that hotpave once had.
    "predicate: libm sets errno": Edit(
        "predicate/*.py", "elif is_libm_call(instruction):", "elif False:", "if (v > 0) s", "floating"
    ),
    "cpu-clone: contract": Edit(
        "floats.py", 'each.has("contract")', "False", "-ffp-contract=fast", "floating", "x86_64"
    ),
    "cpu-clone: assembly": Edit(
        "registers.py", "call.add_clobbers(registers)", "pass", ") copy_row(seeds", "assembly", "x86_64"
    ),
    "cpu-clone: preserving callee": Edit(
        "registers.py", "return unusual or ", "return ", ") copy_preserving(seeds", "assembly", "x86_64"
    ),
    "lockstep: retyped by a store": Edit(
        "aliasing.py", 'later.opcode == "load" and ', "", "] = -1;", "memory"
    ),
    "vector-reduce: retyped after a load": Edit(
        "aliasing.py", 'later.opcode == "load" and ', "", "u32 before", "memory"
    ),
    "migrate: segment": Edit(
        "instructions.py",
        " or self.address.type != self.context.ptr",
        "",
        "/ (*cell | 1)",
        "memory",
        "x86_64",
    ),
    "recurrence: negation": Edit(
        "recurrence/*.py",
        "if not may_reassociate(link):",
        'if link.opcode != "fneg" and not may_reassociate(link):',
        "float T\nb[i]; t = -t; }",
        "floating",
    ),
    "lockstep: short trip": Edit("lockstep/*.py", "max(far, default=1)", "1", "- GAP)", "memory"),
    "short-string: heap tagging": Edit(
        "cpu.py", "_TAG_GRANULE if", "PAGE if", "__builtin_strlen", "memory", "aarch64"
    ),
    "stdio: inexact": Edit("readers.h", "tiny += 1;", "", "strtod(", "library"),
    "stdio: errno": Edit("scanning.c", "REQUIRE(peek(at, end) || !*format);", "", "%n ", "library"),
    "stdio: preloaded": Edit(
        "interposition.c", "return !all_are_own;", "return false;", "putc(next", "stdio"
    ),
    "stdio: libgcc": Edit(
        "readers.h", "divide(dividend, divisor)", "dividend / divisor", "strtod(", "library"
    ),
    "divide: libgcc": Edit("reciprocal.py", "if bits > 32:", "if False:", "% (k | 1)", "library"),
    "inline-sort: newer memcpy": Edit(
        "sort.c", " copy(", " __builtin_memcpy(", "qsort(", "library", "x86_64"
    ),
    "huge-pages: freed memory": Edit(
        "huge_pages.c",
        "mallopt(M_MMAP_THRESHOLD, FIRST_MMAP_THRESHOLD);",
        "",
        source="memory",
        machine="x86_64",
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


def suits(mutant, seed):
    text = generate(mutant.source, seed, mutant.machine or HOST).text
    return all(line in text for line in mutant.hint.splitlines())
