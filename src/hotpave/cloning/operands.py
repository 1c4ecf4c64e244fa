"""The values that are passed to the user's hooks and selectors, and that a learned selector decides by."""

import re
from collections.abc import Sequence

from hotpave.cloning.places import Place
from hotpave.cloning.spec import RESULT
from hotpave.ir import Argument, Builder, Call, Function, Instruction, Type, Value, Variable
from hotpave.ir.debug import location
from hotpave.ir.marks import OUTLIVED
from hotpave.ir.variables import SourceVariable, visible_variables
from hotpave.model.errors import HotpaveError
from hotpave.passes.driver import unknown

_SCALARS = ("integer", "pointer", "float")


def at_place(builder: Builder, place: Place, name: str, *, is_entry: bool) -> Value:
    """`name` is `$result`, an argument's position such as `$1`, a variable, or `&` and a variable."""
    function = builder.function
    owner: Call | Function = place.call or function
    if name == RESULT:
        if place.result is None:
            raise HotpaveError(f"there is no {RESULT} at that place")
        return _promoted(builder, place.result, name, unsigned="zeroext" in owner.result_attributes)
    if name.startswith("$"):
        index = _position(owner, name)
        unsigned = "zeroext" in owner.parameter_attributes(index)
        return _promoted(builder, owner.arguments[index], name, unsigned=unsigned)
    variable = _variable(function, place, name.removeprefix("&"), is_entry)
    address, kind = _address(builder, variable.storage), _held_type(variable)
    if name.startswith("&") or kind is None or kind.kind not in _SCALARS:
        return address
    # The variable may have no value yet.
    return _promoted(
        builder, builder.freeze(builder.load(kind, address)), name, unsigned=variable.is_unsigned
    )


def at_dispatch(builder: Builder, parameters: Sequence[str], name: str) -> Value:
    """A dispatcher sees the function's parameters, which are named in `parameters`, and global variables."""
    function = builder.function
    if name in parameters or name.startswith("$"):
        argument = function.arguments[
            parameters.index(name) if name in parameters else _position(function, name)
        ]
        return _promoted(builder, argument, name, unsigned="zeroext" in argument.attributes)
    # Linking gives statics of the same name a numeric suffix.
    variables = [(re.sub(r"\.\d+$", "", each.name), each) for each in function.module.variables]
    found = [variable for plain, variable in variables if plain in (name, f"_ZL{len(name)}{name}")]
    if not found:
        raise unknown("parameter or global variable", name, [*parameters, *(plain for plain, _ in variables)])
    if len(found) > 1:
        raise HotpaveError(f"several files have a variable named '{name}'")
    address, kind = _address(builder, found[0]), found[0].value_type
    if kind.kind not in _SCALARS:
        return address
    load = builder.load(kind, address)
    # Another thread may be writing it, which the program itself did not have to allow for here.
    return _promoted(builder, builder.relaxed(load) if kind.size <= 8 else load, name, unsigned=False)


def c_type(kind: Type) -> str:
    """With the space, if any, that goes before a name."""
    names = {"ptr": "void *", "i32": "int ", "i64": "long ", "i128": "__int128 ", "half": "_Float16 "}
    return names.get(str(kind), f"{kind} " if str(kind) in ("float", "double") else "long double ")


def _position(owner: Call | Function, name: str) -> int:
    """The address for a result in memory is no argument in the source."""
    indices = [
        index for index in range(len(owner.arguments)) if "sret" not in owner.parameter_attributes(index)
    ]
    positions = {f"${position}": index for position, index in enumerate(indices, 1)}
    if name not in positions:
        raise HotpaveError(f"there is no argument {name} among {len(indices)}")
    return positions[name]


def _variable(function: Function, place: Place, name: str, is_entry: bool) -> SourceVariable:
    here = location(place.scope) if place.scope else None

    def is_declared(variable: SourceVariable) -> bool:
        if isinstance(variable.storage, Variable) or variable.is_parameter:
            return True
        return not is_entry and (here is None or variable.line <= here.line)

    visible = list(filter(is_declared, visible_variables(function, place.scope)))
    if not (variable := next((each for each in visible if each.name == name), None)):
        raise unknown("variable", name, dict.fromkeys(each.name for each in visible))
    return variable


def _held_type(variable: SourceVariable) -> Type | None:
    storage = variable.storage
    if isinstance(storage, Variable):
        return storage.value_type
    if isinstance(storage, Argument):
        return None
    if not isinstance(storage, Instruction) or storage.opcode != "alloca" or storage.operands[0].integer != 1:
        raise HotpaveError(
            f"'{variable.name}' has no fixed place, so it cannot be passed; pass a pointer to it"
        )
    return storage.allocated_type


def _address(builder: Builder, storage: Value) -> Value:
    if isinstance(storage, Variable) and storage.is_thread_local:
        return builder.intrinsic("threadlocal.address", [storage.type], storage)
    if isinstance(storage, Instruction):
        # A function's variables end their lives just before it returns, and so before its exit hooks.
        for user in storage.users:
            if isinstance(user, Call) and user.intrinsic.startswith("lifetime"):
                user.mark(OUTLIVED)
    return storage


def _promoted(builder: Builder, value: Value, name: str, *, unsigned: bool) -> Value:
    """As C passes it."""
    kind = value.type
    if kind.kind not in _SCALARS:
        raise HotpaveError(f"{name} is neither a number nor a pointer, so it cannot be passed")
    if kind.is_integer and kind.bits < 32:
        return builder.resize(value, kind.context.i32, signed=not unsigned and kind.bits > 1)
    return value
