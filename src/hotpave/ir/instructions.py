"""Instructions. Accessors that suit only some opcodes check that, since LLVM would crash instead."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hotpave.ir.api import llvm, sized
from hotpave.ir.attributes import READS, WHOLE, WRITES, Attributes
from hotpave.ir.context import Context
from hotpave.ir.marks import SITE
from hotpave.ir.metadata import Node
from hotpave.ir.types import Type
from hotpave.ir.values import Global, HasAttributes, InlineAsm, User, Value

if TYPE_CHECKING:
    from hotpave.ir.function import Block, Function

OPCODES = {
    "ret": 1, "br": 2, "switch": 3, "indirectbr": 4, "invoke": 5, "unreachable": 7, "add": 8, "fadd": 9,
    "sub": 10, "fsub": 11, "mul": 12, "fmul": 13, "udiv": 14, "sdiv": 15, "fdiv": 16, "urem": 17, "srem": 18,
    "frem": 19, "shl": 20, "lshr": 21, "ashr": 22, "and": 23, "or": 24, "xor": 25, "alloca": 26, "load": 27,
    "store": 28, "getelementptr": 29, "trunc": 30, "zext": 31, "sext": 32, "fptoui": 33, "fptosi": 34,
    "uitofp": 35, "sitofp": 36, "fptrunc": 37, "fpext": 38, "ptrtoint": 39, "inttoptr": 40, "bitcast": 41,
    "icmp": 42, "fcmp": 43, "phi": 44, "call": 45, "select": 46, "va_arg": 49, "extractelement": 50,
    "insertelement": 51, "shufflevector": 52, "extractvalue": 53, "insertvalue": 54, "fence": 55,
    "cmpxchg": 56, "atomicrmw": 57, "resume": 58, "landingpad": 59, "addrspacecast": 60, "fneg": 66,
    "callbr": 67, "freeze": 68, "ptrtoaddr": 69,
}  # fmt: skip
_OPCODE_NAMES = {code: name for name, code in OPCODES.items()}
TERMINATORS = ("ret", "br", "switch", "indirectbr", "invoke", "unreachable", "resume", "callbr")
INTEGER_PREDICATES = ("eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle")
FLOAT_PREDICATES = (
    "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une",
    "true",
)  # fmt: skip
_FLAGS = {
    "nsw": ("NSW", ("add", "sub", "mul", "shl", "trunc")),
    "nuw": ("NUW", ("add", "sub", "mul", "shl", "trunc")),
    "exact": ("Exact", ("udiv", "sdiv", "lshr", "ashr")),
    "disjoint": ("IsDisjoint", ("or",)),
    "nneg": ("NNeg", ("zext", "uitofp")),
    "samesign": ("ICmpSameSign", ("icmp",)),
}
_FAST_MATH = ("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")
_VALUE_METADATA = ("range", "nonnull", "noundef", "align", "dereferenceable", "dereferenceable_or_null")
_VALUE_ATTRIBUTES = (*_VALUE_METADATA, "nofpclass")
_ALIAS_METADATA = ("tbaa", "tbaa.struct", "alias.scope", "noalias", "invariant.load", "llvm.access.group")


class Instruction(User):
    # Place

    @property
    def block(self) -> Block:
        return self.context.value(llvm.GetInstructionParent(self.handle))  # type: ignore[return-value]

    @property
    def function(self) -> Function:
        return self.block.function

    @property
    def next(self) -> Instruction:
        assert not self.is_terminator
        return self.context.value(llvm.GetNextInstruction(self.handle))  # type: ignore[return-value]

    @property
    def users(self) -> list[Instruction]:  # type: ignore[override]
        return super().users  # type: ignore[return-value]

    def erase(self) -> None:
        assert not llvm.GetFirstUse(self.handle), f"{self} is still used"
        llvm.InstructionEraseFromParent(self.handle)
        del self.context.values[self.handle]
        # Using it now is then an exception, where a dangling reference would crash LLVM.
        del self.handle

    def replace(self, other: Value) -> None:
        """Gives its uses to `other` and erases it."""
        self.replace_uses(other)
        self.erase()

    @property
    def is_erased(self) -> bool:
        return not hasattr(self, "handle")

    # Operands

    @property
    def inputs(self) -> list[Value]:
        """The operands, without a call's callee."""
        return self.arguments if isinstance(self, Call) else self.operands

    def set_operand(self, index: int, value: Value) -> None:
        llvm.SetOperand(self.handle, index, value.handle)

    def replace_operand(self, old: Value, new: Value) -> None:
        for index, operand in enumerate(self.operands):
            if operand is old:
                self.set_operand(index, new)

    @property
    def predicate(self) -> str:
        if self.opcode == "fcmp":
            return FLOAT_PREDICATES[llvm.GetFCmpPredicate(self.handle)]
        self._expect("icmp")
        return INTEGER_PREDICATES[llvm.GetICmpPredicate(self.handle) - 32]

    @property
    def indexed_type(self) -> Type:
        self._expect("getelementptr")
        return Type(llvm.GetGEPSourceElementType(self.handle), self.context)

    @property
    def allocated_type(self) -> Type:
        self._expect("alloca")
        return Type(llvm.GetAllocatedType(self.handle), self.context)

    # Loads and stores

    @property
    def address(self) -> Value:
        self._expect("load", "store")
        return self.context.value(llvm.GetOperand(self.handle, self.opcode == "store"))

    @address.setter
    def address(self, address: Value) -> None:
        self._expect("load", "store")
        self.set_operand(self.opcode == "store", address)

    @property
    def accessed_type(self) -> Type:
        self._expect("load", "store")
        return self.type if self.opcode == "load" else self.operands[0].type

    @property
    def is_plain_access(self) -> bool:
        """Whether it is a load or store that is neither volatile nor atomic, nor in another address space.

        A pointer such as `__seg_gs` is an offset from an unknown base, so no guard can compare it with others.
        """
        if self.opcode not in ("load", "store") or self.address.type != self.context.ptr:
            return False
        return not (llvm.GetVolatile(self.handle) or llvm.GetOrdering(self.handle))

    @property
    def alignment(self) -> int:
        self._expect("load", "store", "alloca")
        return llvm.GetAlignment(self.handle)

    @alignment.setter
    def alignment(self, alignment: int) -> None:
        self._expect("load", "store", "alloca")
        llvm.SetAlignment(self.handle, alignment)

    # Branches

    @property
    def is_terminator(self) -> bool:
        return self.opcode in TERMINATORS

    @property
    def successors(self) -> list[Block]:
        """In the order of the IR's text, with repeats. A switch's default comes first."""
        self._expect(*TERMINATORS)
        handle, value = self.handle, self.context.value
        count = llvm.GetNumSuccessors(handle)
        return [value(llvm.GetSuccessor(handle, index)) for index in range(count)]  # type: ignore[misc]

    def set_successor(self, index: int, block: Block) -> None:
        """Leaves phis alone; `rewrite.edges` keeps them right."""
        llvm.SetSuccessor(self.handle, index, block.handle)

    @property
    def condition(self) -> Value | None:
        """What a two-way branch, a switch or a select decides by."""
        decides = self.opcode in ("switch", "select") or (
            self.opcode == "br" and llvm.IsConditional(self.handle)
        )
        return self.context.value(llvm.GetOperand(self.handle, 0)) if decides else None

    @property
    def cases(self) -> list[tuple[Value, Block]]:
        self._expect("switch")
        return [
            (self.context.value(llvm.GetSwitchCaseValue(self.handle, index)), block)
            for index, block in enumerate(self.successors[1:], 1)
        ]

    @property
    def weights(self) -> list[int] | None:
        """One for each successor, or for each arm of a select."""
        node = self.metadata("prof")
        operands = node.operands if node else []
        if operands[:1] != ["branch_weights"]:
            return None
        return [weight for weight in operands if isinstance(weight, int)]

    def set_weights(self, weights: Sequence[float]) -> None:
        """Takes counts of any size, or probabilities."""
        largest = max(weights)
        fractions = any(isinstance(weight, float) for weight in weights)
        scale = (1 << 30) / largest if largest and (fractions or largest >= 1 << 32) else 1
        numbers = [self.context.i32.constant(round(weight * scale)) for weight in weights]
        self.set_metadata("prof", Node.of(self.context, ["branch_weights", *numbers]))

    # What LLVM has been promised

    def has(self, flag: str) -> bool:
        """Whether it carries a flag such as `nsw`, `inbounds` or `reassoc`."""
        if flag == "inbounds":
            return self.opcode == "getelementptr" and bool(llvm.IsInBounds(self.handle))
        if flag in _FAST_MATH:
            return bool(self.fast_math >> _FAST_MATH.index(flag) & 1)
        name, opcodes = _FLAGS[flag]
        return self.opcode in opcodes and bool(getattr(llvm, "Get" + name)(self.handle))

    def set_flag(self, flag: str, on: bool = True) -> None:
        name, opcodes = _FLAGS[flag]
        if self.opcode in opcodes:
            getattr(llvm, "Set" + name)(self.handle, on)

    @property
    def fast_math(self) -> int:
        return llvm.GetFastMathFlags(self.handle) if llvm.CanValueUseFastMathFlags(self.handle) else 0

    @fast_math.setter
    def fast_math(self, flags: int) -> None:
        if llvm.CanValueUseFastMathFlags(self.handle):
            llvm.SetFastMathFlags(self.handle, flags)

    def fast_math_without(self, flag: str) -> int:
        return self.fast_math & ~(1 << _FAST_MATH.index(flag))

    def drop_promises(self) -> None:
        """Drops all that may be untrue when it runs earlier, or on other operands, than the source said.

        `nnan` and `ninf` stay, since the C API can only add such flags. At worst they make the value poison,
        and speculated values are frozen before anything branches on them.
        """
        for flag in _FLAGS:
            self.set_flag(flag, False)
        if self.opcode == "getelementptr":
            llvm.GEPSetNoWrapFlags(self.handle, 0)
        for kind in _VALUE_METADATA:
            self.set_metadata(kind, None)

    def drop_alias_tags(self) -> None:
        for kind in _ALIAS_METADATA:
            self.set_metadata(kind, None)

    # Metadata

    def metadata(self, kind: str) -> Node | None:
        handle = llvm.GetMetadata(self.handle, self.context.metadata_kind(kind))
        return Node(handle, self.context) if handle else None

    def set_metadata(self, kind: str, node: Node | None) -> None:
        llvm.SetMetadata(self.handle, self.context.metadata_kind(kind), node.handle if node else 0)

    def mark(self, kind: str) -> None:
        """Attaches an empty node, such as `!unpredictable`."""
        self.set_metadata(kind, Node.of(self.context, []))

    @property
    def site(self) -> int | None:
        """Its number in the base, which copies inherit."""
        node = self.metadata(SITE)
        number = node.operands[0] if node else None
        return number if isinstance(number, int) else None

    @site.setter
    def site(self, site: int | None) -> None:
        node = None if site is None else Node.of(self.context, [self.context.i32.constant(site)])
        self.set_metadata(SITE, node)

    def _expect(self, *opcodes: str) -> None:
        assert self.opcode in opcodes, f"not one of {opcodes}: {self}"


class Phi(Instruction):
    @property
    def incoming(self) -> list[tuple[Value, Block]]:
        """One entry for each edge, so a switch may give a block several."""
        value, handle = self.context.value, self.handle
        return [
            (operand, value(llvm.GetIncomingBlock(handle, index)))  # type: ignore[misc]
            for index, operand in enumerate(self.operands)
        ]

    def value_from(self, block: Block) -> Value:
        return next(value for value, source in self.incoming if source is block)

    def add(self, value: Value, block: Block) -> None:
        assert value.type == self.type, f"{value!r} does not fit {self}"
        llvm.AddIncoming(self.handle, [value.handle], [block.handle], 1)

    def set_incoming(self, incoming: Sequence[tuple[Value, Block]]) -> None:
        """The C API cannot remove an entry, so this object moves on to a new phi."""
        builder, old, name = self.context.builder, self.handle, self.name
        site, fast_math = self.site, self.fast_math
        llvm.PositionBuilderBeforeInstrAndDbgRecords(builder, old)
        llvm.SetCurrentDebugLocation2(builder, llvm.InstructionGetDebugLoc(old))
        new = llvm.BuildPhi(builder, self.type.handle, b"")
        values, blocks = [v.handle for v, _ in incoming], [b.handle for _, b in incoming]
        llvm.AddIncoming(new, values, blocks, len(incoming))
        llvm.ReplaceAllUsesWith(old, new)
        self.erase()
        self.handle = new
        self.context.values[new] = self
        self.name, self.site, self.fast_math = name, site, fast_math


class Call(Instruction, HasAttributes):
    """A call, an invoke or a callbr."""

    @property
    def callee(self) -> Value:
        return self.context.value(llvm.GetCalledValue(self.handle))

    @callee.setter
    def callee(self, callee: Value) -> None:
        self.set_operand(llvm.GetNumOperands(self.handle) - 1, callee)

    @property
    def callee_name(self) -> str:
        """Empty for an indirect call or inline assembly."""
        return self.callee.name if isinstance(self.callee, Global) else ""

    @property
    def intrinsic(self) -> str:
        """Such as `memcpy` or `sadd.sat`: the name without `llvm.` and types. Empty for other calls."""
        from hotpave.ir.function import Function

        return self.callee.intrinsic if isinstance(self.callee, Function) else ""

    @property
    def operation(self) -> str:
        # The intrinsic that rounds a float must not be taken for the cast of the same name.
        return "llvm.trunc" if (name := self.intrinsic) == "trunc" else name

    @property
    def asm(self) -> InlineAsm | None:
        return self.callee if isinstance(self.callee, InlineAsm) else None

    def add_clobbers(self, registers: Sequence[str]) -> None:
        """Tells LLVM that the inline assembly that it calls also changes these registers."""
        asm = self.asm
        assert asm, f"not inline assembly: {self}"
        constraints = [each for each in asm.constraints.split(",") if each]
        constraints += [each for name in registers if (each := f"~{{{name}}}") not in constraints]
        changed = llvm.GetInlineAsm(
            self.signature.handle,
            *sized(asm.template),
            *sized(",".join(constraints)),
            asm.has_side_effects,
            llvm.GetInlineAsmNeedsAlignedStack(asm.handle),
            llvm.GetInlineAsmDialect(asm.handle),
            llvm.GetInlineAsmCanUnwind(asm.handle),
        )
        self.callee = self.context.value(changed)

    @property
    def calling_convention(self) -> int:
        return llvm.GetInstructionCallConv(self.handle)

    @property
    def signature(self) -> Type:
        return Type(llvm.GetCalledFunctionType(self.handle), self.context)

    @property
    def arguments(self) -> list[Value]:
        return self.operands[: llvm.GetNumArgOperands(self.handle)]

    def promises(self, attribute: str) -> bool:
        """Whether the call or its callee has the attribute."""
        return any(attribute in attributes for attributes in self._all_attributes())

    @property
    def memory(self) -> int:
        """What it may read and write, in the bits that `attributes` names."""
        effects = READS | WRITES
        for attributes in self._all_attributes():
            if (limit := attributes.number("memory")) is not None:
                effects &= limit
        return effects

    @property
    def must_be_tail(self) -> bool:
        return self.opcode == "call" and llvm.GetTailCallKind(self.handle) == 2

    def make_tail(self, *, must: bool) -> None:
        llvm.SetTailCallKind(self.handle, 2 if must else 1)

    def drop_promises(self) -> None:
        super().drop_promises()
        for index in range(len(self.arguments) + 1):
            Attributes(self, index).remove(*_VALUE_ATTRIBUTES)

    def _all_attributes(self) -> list[Attributes]:
        callee = self.callee
        return [self.attributes, *([Attributes(callee, WHOLE)] if llvm.IsAFunction(callee.handle) else [])]


def _instruction(context: Context, handle: int) -> Instruction:
    opcode = _OPCODE_NAMES.get(llvm.GetInstructionOpcode(handle), "other")
    kind = Phi if opcode == "phi" else Call if opcode in ("call", "invoke", "callbr") else Instruction
    instruction = kind(context, handle)
    instruction.opcode = opcode
    return instruction


Context.classes[24] = _instruction
