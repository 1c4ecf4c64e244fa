"""Where in a function a hook is called. The function is still as clang wrote it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from hotpave.ir import Block, Call, Function, Instruction, Value
from hotpave.ir.debug import function_location, location
from hotpave.ir.unwinding import resume_all_exceptions
from hotpave.model.location import Location
from hotpave.rewrite.edges import can_redirect, split_block, split_edge


@dataclass(frozen=True)
class Place:
    before: Instruction
    scope: Instruction | None = None
    """Whose variables the hook sees. None stands for the function's outermost block."""
    call: Call | None = None
    result: Value | None = None


def entry(function: Function) -> list[Place]:
    """Behind the stores that give the parameters their places, which have no line."""
    block = function.entry
    located = (each for each in block if location(each))
    unlocated = (each for each in block if each.opcode not in ("alloca", "store"))
    return [Place(next(located, None) or next(unlocated))]


def exits(function: Function) -> list[Place]:
    """Returns, exceptions, and calls such as `exit` and `longjmp`."""
    resume_all_exceptions(function, split_block)
    kind = function.value_type.result
    nothing = None if kind.kind == "void" else kind.zero
    catches_jumps = any(call.promises("returns_twice") for call in function.calls)
    places = []
    for instruction in function.instructions:
        if isinstance(instruction, Call):
            ends = instruction.promises("noreturn") and instruction.opcode == "call"
            stays = catches_jumps and "longjmp" in instruction.callee_name
            if instruction.must_be_tail or (ends and not stays):
                places.append(Place(instruction, result=nothing))
        elif instruction.opcode == "resume":
            places.append(Place(instruction, result=nothing))
        elif instruction.opcode == "ret" and not _ends_in_tail_call(instruction.block):
            places.append(Place(instruction, result=next(iter(instruction.operands), None)))
    return places


def at_calls(function: Function, callees: Collection[Value], name: str, *, after: bool) -> list[Place]:
    """Clang turns calls such as `memcpy` into intrinsics of the same name."""

    def is_chosen(call: Call) -> bool:
        return call.callee in callees or name in (call.callee_name, call.intrinsic)

    places = []
    for call in filter(is_chosen, function.calls):
        if not after:
            places.append(Place(call, call, call))
        elif not call.must_be_tail:
            result = None if call.type.kind == "void" else call
            following = _on_edge(call.block, call.successors[0]) if call.is_terminator else call.next
            places.append(Place(following, call, call, result))
    return places


def at_line(function: Function, line: int, *, after: bool) -> list[Place]:
    """A line spans from its first instruction to its last, so that of a `for` or a `while` spans the loop."""
    home = function_location(function)
    wanted = home and Location(file=home.file, line=line)
    normal = _reached_normally(function)
    on_line = [each for each in function.instructions if wanted and location(each) == wanted]
    on_line = [each for each in on_line if each.block in normal] or on_line
    if not on_line:
        return []
    first = on_line[0]
    if not after:
        return [Place(_insertable(first), first)]
    last = next((each for each in reversed(on_line) if not _only_tidies(each)), on_line[-1])
    return [Place(before, first) for before in _leaving(first, last, normal)]


def _leaving(first: Instruction, last: Instruction, normal: Collection[Block]) -> Iterator[Instruction]:
    blocks = first.function.blocks
    span = blocks[blocks.index(first.block) : blocks.index(last.block) + 1]
    for block in span:
        if (block in normal) != (first.block in normal):
            continue
        if block.terminator.opcode == "ret" and (block is not last.block or last.is_terminator):
            yield next(
                (each for each in block if isinstance(each, Call) and each.must_be_tail), block.terminator
            )
        elif block is last.block and not last.is_terminator:
            if not (isinstance(last, Call) and last.must_be_tail):
                yield _insertable(last.next)
        else:
            outside = [each for each in block.successors if each not in span and can_redirect(block, each)]
            yield from (_on_edge(block, target) for target in outside)


def _only_tidies(instruction: Instruction) -> bool:
    """Clang gives such instructions the line of whatever it wrote last."""
    if isinstance(instruction, Call):
        return instruction.intrinsic.startswith("lifetime")
    jumps = instruction.opcode == "br" and instruction.condition is None
    return jumps and not instruction.metadata("llvm.loop")


def _reached_normally(function: Function) -> set[Block]:
    reached, pending = {function.entry}, [function.entry]
    while pending:
        new = [each for each in pending.pop().successors if each not in reached and not each.is_landing_pad]
        reached.update(new)
        pending += new
    return reached


def _on_edge(source: Block, target: Block) -> Instruction:
    return split_edge(source, target, "hooked").terminator


def _insertable(instruction: Instruction) -> Instruction:
    return instruction.block.start if instruction.opcode in ("phi", "landingpad") else instruction


def _ends_in_tail_call(block: Block) -> bool:
    return any(isinstance(each, Call) and each.must_be_tail for each in block)
