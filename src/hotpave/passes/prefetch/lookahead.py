"""Finds addresses that a loop will need later and that no hardware prefetcher can guess."""

from collections.abc import Iterator
from typing import NamedTuple

from hotpave.analysis.aliasing import objects
from hotpave.analysis.cfg import closure
from hotpave.analysis.cpu import protection_granule
from hotpave.analysis.cursors import largest_value
from hotpave.analysis.effects import alternatives, is_speculatable
from hotpave.analysis.footprints import footprints, reach
from hotpave.analysis.induction import Induction
from hotpave.analysis.linear import Linear, Term, linear
from hotpave.analysis.loops import Loop
from hotpave.ir import Instruction, Phi, Value, Variable

_MOST_LINKS = 4
_LONGEST_SLICE = 16
_LARGEST_STRIDE = 64
_CACHED_BYTES = 1 << 19
"""The size of a table that is taken to stay in the second-level cache."""
_LINE = 64


class PointerChain(NamedTuple):
    """A walk in which each iteration visits a node, and goes on to the one that a link in it points to."""

    node: Value
    first_use: Instruction
    links: list[int]
    """The offsets of the links that it may follow."""


class Indirection(NamedTuple):
    """An access such as `table[f(index[i])]`."""

    target: Instruction
    strides: dict[Instruction, int]
    """The loads of the indices, with the bytes that each advances in an iteration."""
    computation: list[Instruction]
    """The instructions that lead from the indices to the address, operands first."""
    carried: dict[Value, Instruction]
    """Phis that hold the index that the iteration before has loaded."""

    @property
    def place(self) -> Instruction:
        """Where the indices have all been loaded."""
        return next((load.next for load in self.carried.values()), self.target)


def pointer_chains(loop: Loop) -> Iterator[PointerChain]:
    granule = protection_granule(loop.function)
    for node in loop.header.phis:
        if not node.type.is_pointer:
            continue
        own = Linear({Term(node): 1})
        nexts = [each for value, source in node.incoming if source in loop for each in _choices(value, loop)]
        loads = [
            each for each in nexts if isinstance(each, Instruction) and each in loop and each.is_plain_access
        ]
        offsets = {(form - own).number for load in loads for form in _forms(linear(load.address), loop)}
        links = sorted(offset for offset in offsets if offset is not None)
        if not 0 < len(links) <= _MOST_LINKS or links[-1] - links[0] + node.type.size > granule:
            continue
        # Where LLVM has rotated the loop, a node is first used by the exit test of the iteration before.
        arriving = dict.fromkeys(value for value, source in node.incoming if source in loop)
        for pointer in (node, *arriving):
            if first_use := next((each for each in _uses(pointer, loop) if each not in loads), None):
                yield PointerChain(pointer, first_use, links)
                break


def _uses(pointer: Value, loop: Loop) -> Iterator[Instruction]:
    """The accesses to a node's fields that every iteration makes."""
    for block in filter(loop.runs_every_iteration, loop.own_blocks):
        for each in block:
            if each.is_plain_access and linear(each.address).terms == {Term(pointer): 1}:
                yield each


def _is_choice(value: Value, loop: Loop) -> bool:
    merges = isinstance(value, Phi) and value.block is not loop.header
    return value in loop and (merges or value.opcode == "select")


def _choices(value: Value, loop: Loop) -> list[Value]:
    """The values that an iteration's phis and selects may pass on as this one."""
    reached = closure([value], lambda each: alternatives(each) if _is_choice(each, loop) else ())
    return [each for each in reached if not _is_choice(each, loop)]


def _forms(form: Linear, loop: Loop) -> list[Linear]:
    """What an address may be, as in `left ? &n->left : &n->right` and `&n->child[left]`."""
    for term, factor in form.terms.items():
        if (largest := largest_value(term)) is not None and largest < _MOST_LINKS:
            parts = [Linear(constant=index) for index in range(largest + 1)]
        elif _is_choice(term.value, loop):
            parts = [linear(each, signed=term.signed) for each in _choices(term.value, loop)]
        else:
            continue
        return [form - Linear({term: factor}) + part * factor for part in parts]
    return [form]


def indirections(loop: Loop) -> list[Indirection]:
    """The loop's indirect accesses: one for each cache line of a table that may be large."""
    induction = Induction(loop, assume=True)
    found: dict[Linear, Indirection] = {}
    for target in (each for block in loop.own_blocks for each in block if each.is_plain_access):
        form = linear(target.address)
        line = Linear(form.terms, form.constant // _LINE)
        if line not in found and not _is_small(target, induction):
            indirection = Indirection(target, {}, [], {})
            if _trace(target.address, indirection, induction) and _is_useful(indirection, loop):
                found[line] = indirection
    return list(found.values())


def _is_small(target: Instruction, induction: Induction) -> bool:
    reached = reach(footprints(target)[0], induction, counted=True)
    return (reached is not None and reached.size <= _CACHED_BYTES) or all(
        each.opcode == "alloca"
        or (isinstance(each, Variable) and 0 < each.value_type.stride <= _CACHED_BYTES)
        for each in objects(target.address)
    )


def _is_useful(indirection: Indirection, loop: Loop) -> bool:
    """Whether the indices have the bits to reach more lines than the cache holds, and are known in one place."""
    steps, place = indirection.computation, indirection.place
    inputs = [
        each
        for step in steps
        for each in step.operands
        if each not in steps and each not in indirection.carried
    ]
    is_wide = sum(index.type.bits for index in indirection.strides) > 16
    return is_wide and all(loop.cfg.is_available(each, place) for each in (*inputs, *indirection.strides))


def _trace(value: Value, found: Indirection, induction: Induction, depth: int = 0) -> bool:
    """Adds the value's computation, and says whether it can be done for a later iteration."""
    if not isinstance(value, Instruction) or value not in induction.loop or value in found.computation:
        return True
    if isinstance(value, Phi) and value.block is induction.loop.header and len(induction.loop.latches) == 1:
        load = value.value_from(induction.loop.latches[0])
        if not isinstance(load, Instruction) or load.opcode != "load":
            return False
        found.carried[value] = load
        return _trace(load, found, induction, depth) and load in found.strides
    if value.opcode == "load" and value.is_plain_access:
        address = induction.affine(value.address)
        if not address or address.stride is None or abs(address.stride) > _LARGEST_STRIDE:
            return False
        if address.stride:
            found.strides[value] = address.stride
        return value.type.is_pointer or (value.type.is_integer and value.type.bits in (8, 16, 32, 64))
    if depth > _LONGEST_SLICE or not is_speculatable(value):
        return False
    if not all(_trace(each, found, induction, depth + 1) for each in value.operands):
        return False
    found.computation.append(value)
    return len(found.computation) <= _LONGEST_SLICE
