"""Source locations and the debug records that say where variables live."""

from collections.abc import Callable, Iterator
from pathlib import PurePath

from hotpave.ir.api import llvm, read_sized, take_message
from hotpave.ir.function import Function
from hotpave.ir.instructions import Instruction
from hotpave.ir.values import Value
from hotpave.model.location import Location

_LABEL, _DECLARE = 0, 1


def location(instruction: Instruction) -> Location | None:
    """Where the instruction was written, which for inlined code is in the callee."""
    place = llvm.InstructionGetDebugLoc(instruction.handle)
    if not place or not (line := llvm.DILocationGetLine(place)):
        return None
    return _location(llvm.DILocationGetScope(place), line)


def credit_callers(function: Function, is_foreign: Callable[[str], bool]) -> None:
    """Places what was inlined from foreign files at the nearest call that stands in another file, if there is one."""
    for instruction in function.instructions:
        place = llvm.InstructionGetDebugLoc(instruction.handle)
        while place and is_foreign(_location(llvm.DILocationGetScope(place), 0).file):
            place = llvm.DILocationGetInlinedAt(place)
        if place:
            llvm.InstructionSetDebugLoc(instruction.handle, place)


def function_location(function: Function) -> Location | None:
    scope = llvm.GetSubprogram(function.handle)
    return _location(scope, llvm.DISubprogramGetLine(scope)) if scope else None


def _location(scope: int, line: int) -> Location:
    file = llvm.DIScopeGetFile(scope)
    folder = read_sized(llvm.DIFileGetDirectory, file, "unsigned")
    return Location(
        file=str(PurePath(folder, read_sized(llvm.DIFileGetFilename, file, "unsigned"))), line=line
    )


def copy_records(original: Instruction, copy: Instruction, translate: Callable[[Value], Value]) -> None:
    """Puts the records that stand before `original` before `copy`; LLVM's cloning leaves them behind."""
    records = [record for record in _records(original) if llvm.DbgRecordGetKind(record) != _LABEL]
    if not records:
        return
    context = original.context
    builder = llvm.CreateDIBuilder(context.module)
    for record in records:
        declares = llvm.DbgRecordGetKind(record) == _DECLARE
        expression = llvm.DbgVariableRecordGetExpression(record)
        handle = llvm.DbgVariableRecordGetValue(record, 0)
        if handle and "DIArgList" not in take_message(llvm.PrintDbgRecordToString(record)):
            value = translate(context.value(handle))
        else:
            # The C API cannot write a list of values. "Optimized out" is better than a stale value.
            value, declares = context.i64.poison, False
        insert = (
            llvm.DIBuilderInsertDeclareRecordBefore if declares else llvm.DIBuilderInsertDbgValueRecordBefore
        )
        variable, place = llvm.DbgVariableRecordGetVariable(record), llvm.DbgRecordGetDebugLoc(record)
        insert(builder, value.handle, variable, expression, place, copy.handle)
    llvm.DisposeDIBuilder(builder)


def _records(instruction: Instruction) -> Iterator[int]:
    record = llvm.GetFirstDbgRecord(instruction.handle)
    while record:
        yield record
        record = llvm.GetNextDbgRecord(record)
