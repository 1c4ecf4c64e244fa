"""A module on its way through LLVM's Hexagon back end, where any function can take another schedule."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from hotpave.schedule import packing
from hotpave.schedule.flow import Block, reverse_postorder
from hotpave.schedule.loops import guess_counts
from hotpave.schedule.model import Transformation
from hotpave.schedule.scheduler import Options, schedule_function
from hotpave.schedule.targets.hexagon import tools as hexagon
from hotpave.schedule.targets.hexagon.counts import EdgeProfile, with_block_labels
from hotpave.schedule.targets.hexagon.frames import add_frame, can_use_frame
from hotpave.schedule.targets.hexagon.machine import Hexagon
from hotpave.schedule.targets.hexagon.mir import FunctionText, ModuleText
from hotpave.schedule.targets.hexagon.reader import (
    BRANCH_REACH,
    NOT_CODE,
    TOO_LONG,
    ReadFunction,
    UnschedulableError,
    read_function,
)
from hotpave.schedule.targets.hexagon.writer import write_function

# We take over after register allocation, before any `.new` form or bundle, and hand back after the packetizer.
TAKE_OVER, HAND_BACK = "hexagon-nvj", "hexagon-cfi"

LEFT_TO_US = (
    "-disable-hexagon-hwloops",  # their hidden counter gives no predicate to pipeline under
    "-disable-ifcvt-simple",  # nothing could be predicated across a conditional return
    "-disable-ifcvt-simple-false",
)
# LLVM 22 joins accesses to neighbouring fields under the alias tag of the first alone. Its own scheduler, which
# runs before we take over, then reorders the joined access with one to the second field.
NO_WIDENING = ("-disable-load-widen", "-disable-store-widen")
GUESSED_MARGIN = 0.95


@dataclass(frozen=True)
class Scheduled:
    text: FunctionText
    estimate: float  # of its cycles, by the counts that it was scheduled for


class Program:
    def __init__(self, bitcode: bytes, flags: hexagon.Flags) -> None:
        self._bitcode, self._flags = bitcode, replace(flags, llc=(*NO_WIDENING, *flags.llc))

    def llvm_assembly(self) -> bytes:
        return hexagon.llc(self._bitcode, self._flags)

    @cached_property
    def by_llvm(self) -> ModuleText:
        return self._stopped_before(HAND_BACK)

    @cached_property
    def unscheduled(self) -> ModuleText:
        return self._stopped_before(TAKE_OVER, *LEFT_TO_US)

    def _stopped_before(self, name: str, *options: str) -> ModuleText:
        text = hexagon.llc(self._bitcode, self._flags, f"-stop-before={name}", *options)
        return ModuleText(text.decode(errors="surrogateescape"))

    def _resumed_at(self, name: str, text: str) -> bytes:
        return hexagon.llc(
            text.encode(errors="surrogateescape"), self._flags, "-x=mir", f"-start-before={name}"
        )

    @cached_property
    def names(self) -> list[str]:
        return [function.name for function in self.unscheduled.functions]

    def labelled_assembly(self) -> bytes:
        """Has the blocks that `read` gives, each with a label, in LLVM's packets."""
        module = self.unscheduled
        return with_block_labels(self._resumed_at(TAKE_OVER, module.with_functions(module.functions)))

    def read(self, number: int, profile: EdgeProfile | None) -> ReadFunction:
        read = read_function(self.unscheduled, self.unscheduled.functions[number])
        if profile:
            profile.apply(number, read.function, read.blocks)
        else:
            guess_counts(read.function.blocks())
        return read

    def schedule(self, number: int, profile: EdgeProfile | None, options: Options) -> Scheduled:
        """Without a profile, `options.effort` is that for the whole function."""
        read = self.read(number, profile)
        if profile is None:
            executed = sum(block.count * len(block.nodes) for block in read.function.blocks())
            options = replace(options, effort=options.effort / max(1.0, executed))
        wants_registers = profile and options.effort and Transformation.RENAMING in options.allowed
        if not (wants_registers and can_use_frame(read.function)):
            return self._schedule(number, read, options)
        framed = self.read(number, profile)
        framed.machine = Hexagon(add_frame(framed.function))
        halved = replace(options, effort=options.effort / 2)
        return min(
            (self._schedule(number, each, halved) for each in (read, framed)), key=lambda s: s.estimate
        )

    def _schedule(self, number: int, read: ReadFunction, options: Options) -> Scheduled:
        strips = schedule_function(read.machine, read.function, options)
        if sum(group.packet.size for strip in strips for group in strip.groups) > BRANCH_REACH:
            raise UnschedulableError(TOO_LONG)
        text = write_function(self.unscheduled.functions[number], strips, read.cases)
        return Scheduled(text, packing.cycles({strip.block: strip for strip in strips}))

    def seems_faster(self, number: int, ours: Scheduled) -> bool:
        """By guessed counts, which cannot be compared once hardware loops have changed the branches."""
        has_loops = "ENDLOOP" in self.by_llvm.functions[number].body
        return not has_loops and ours.estimate < GUESSED_MARGIN * self._guess_llvm_packets(number)

    def _guess_llvm_packets(self, number: int) -> float:
        """For one call of LLVM's version, by its own branch probabilities."""
        texts = self.by_llvm.functions[number].blocks()
        start, blocks = Block(), {text.number: Block() for text in texts}
        start.link(blocks[texts[0].number])
        for text in texts:
            for successor, odds in text.successors.items():
                blocks[text.number].link(blocks[successor], odds)
        guess_counts(reverse_postorder([start]))
        sizes = {text.number: sum(not line.startswith(NOT_CODE) for line in text.lines) for text in texts}
        return sum(block.count * sizes[number] for number, block in blocks.items())

    def assembly(self, schedules: Mapping[int, Scheduled]) -> bytes:
        """LLVM's schedule stands wherever there is none of ours."""
        module = self.by_llvm
        functions = [schedules[n].text if n in schedules else text for n, text in enumerate(module.functions)]
        return self._resumed_at(
            HAND_BACK, module.with_functions([each.without_liveness() for each in functions])
        )
