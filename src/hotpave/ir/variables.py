"""The variables of the source, as full debug information describes them before any optimization."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from hotpave.ir.api import ffi, llvm, take_message
from hotpave.ir.debug import _DECLARE, _records
from hotpave.ir.function import Function
from hotpave.ir.instructions import Instruction
from hotpave.ir.metadata import Node
from hotpave.ir.values import Global, Value, Variable

# The places of operands in the nodes for variables, types and blocks.
_SCOPE, _NAME, _FILE, _TYPE, _BLOCK_PARENT = 0, 1, 2, 3, 1


@dataclass(frozen=True)
class SourceVariable:
    storage: Value
    node: Node

    @property
    def name(self) -> str:
        return str(self.node.operands[_NAME])

    @property
    def is_parameter(self) -> bool:
        return " arg: " in _text(self.node)

    @property
    def line(self) -> int:
        found = re.search(r" line: (\d+)", _text(self.node))
        return int(found[1]) if found else 0

    @property
    def is_unsigned(self) -> bool:
        kind = self.node.operands[_TYPE]
        while isinstance(kind, Node) and "!DIBasicType" not in _text(kind):
            kind = kind.operands[_TYPE]
        return isinstance(kind, Node) and bool(re.search(r"DW_ATE_(unsigned|boolean|UTF)", _text(kind)))


def visible_variables(function: Function, at: Instruction | None) -> list[SourceVariable]:
    """Innermost first, globals last. Without an instruction, those of the function's outermost block."""
    place = llvm.InstructionGetDebugLoc(at.handle) if at else 0
    innermost = llvm.DILocationGetScope(place) if place else llvm.GetSubprogram(function.handle)
    if not innermost:
        return []
    scopes = [_node(function, innermost)]
    while "!DILexicalBlock" in _text(scopes[-1]) and isinstance(
        parent := scopes[-1].operands[_BLOCK_PARENT], Node
    ):
        scopes.append(parent)
    statics = [each for variable in function.module.variables for each in _described(variable)]
    variables = [*_locals(function), *statics]
    inside = [each for scope in scopes for each in variables if each.node.operands[_SCOPE] == scope]
    outside = [each for each in statics if _is_at_file_level(each)]
    # Of several statics with one name, the function's own file has the right one.
    file = scopes[-1].operands[0]
    outside.sort(key=lambda each: (each.node.operands[_FILE] != file, _is_static(each)))
    return [*inside, *outside]


def _locals(function: Function) -> Iterator[SourceVariable]:
    for instruction in function.instructions:
        for record in _records(instruction):
            if llvm.DbgRecordGetKind(record) == _DECLARE and (
                storage := llvm.DbgVariableRecordGetValue(record, 0)
            ):
                node = _node(function, llvm.DbgVariableRecordGetVariable(record))
                yield SourceVariable(function.context.value(storage), node)


def _described(variable: Variable) -> list[SourceVariable]:
    count, wanted = ffi.new("size_t *"), variable.context.metadata_kind("dbg")
    entries = llvm.GlobalCopyAllMetadata(variable.handle, count)
    expressions = [
        _node(variable, llvm.ValueMetadataEntriesGetMetadata(entries, index))
        for index in range(count[0])
        if llvm.ValueMetadataEntriesGetKind(entries, index) == wanted
    ]
    llvm.DisposeValueMetadataEntries(entries)
    return [SourceVariable(variable, each.nodes[0]) for each in expressions if each.nodes[0].operands[_NAME]]


def _is_at_file_level(variable: SourceVariable) -> bool:
    scope = variable.node.operands[_SCOPE]
    return isinstance(scope, Node) and not re.search(r"!DI(Subprogram|LexicalBlock)", _text(scope))


def _is_static(variable: SourceVariable) -> bool:
    return "isLocal: true" in _text(variable.node)


def _node(owner: Global, metadata: int) -> Node:
    return Node(llvm.MetadataAsValue(owner.context.handle, metadata), owner.context)


def _text(node: Node) -> str:
    """The C API reads few of these nodes' fields."""
    return take_message(llvm.PrintValueToString(node.handle))
