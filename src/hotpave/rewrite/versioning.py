"""Gives a loop a second version behind a guard.

                       guard
    entry             /     \\
      |      =>   fast      original
    loop          loop        loop
      |               \\     /
    exits              exits

A pass changes the fast loop as its bet allows, and the original keeps the program right when the bet is lost.
"""

from dataclasses import dataclass

from hotpave.analysis.loops import Loop, Loops
from hotpave.ir import Builder, Instruction, Value
from hotpave.rewrite.cloning import Cloner, Copy, cloning_obstacle
from hotpave.rewrite.edges import ensure_preheader, replace_terminator, split_edge
from hotpave.rewrite.preheaders import can_have_preheader

# Code that seems never to run is optimized for size, which would make a lost bet dearer than it need be.
_LEAST_ODDS = 0.03


@dataclass(frozen=True)
class Versions:
    """The two versions of a loop and the guard's branch. Each loop's only entry is a preheader of its own."""

    branch: Instruction
    fast: Loop
    original: Loop
    copy: Copy

    @property
    def builder(self) -> Builder:
        """Writes the guard's code, which runs whenever the loop is reached."""
        return Builder(self.branch)

    def take_fast_if(self, condition: Value, probability: float = 1.0) -> None:
        # The guard may use values that the original would not have, and those may be poison.
        self.branch.set_operand(0, self.builder.freeze(condition))
        odds = min(max(probability, _LEAST_ODDS), 1 - _LEAST_ODDS)
        self.branch.set_weights([float(odds), 1.0 - odds])


def versioning_obstacle(loop: Loop) -> str | None:
    if not can_have_preheader(loop):
        return "the loop is entered by a computed goto or an exception"
    return cloning_obstacle(loop.blocks)


def version_loop(loop: Loop, suffix: str) -> Versions:
    """Gives a loop a fast version: a plain copy, which is not entered until `take_fast_if` is called."""
    loop = ensure_preheader(loop)
    (guard,) = loop.entries
    preheader = split_edge(guard, loop.header, f"{loop.header.name}.enter")
    cloner = Cloner(loop.function)
    copy = cloner.clone([preheader, *loop.blocks], suffix)
    never = guard.context.i1.zero
    branch = replace_terminator(
        guard, lambda builder: builder.branch(never, copy.blocks[preheader], preheader)
    )
    cloner.finish()
    loops = Loops(loop.function)
    return Versions(branch, loops.headed_by(copy.blocks[loop.header]), loops.headed_by(loop.header), copy)
