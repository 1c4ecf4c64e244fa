"""Writes the dispatcher of a family of clones, and the C table that it reads."""

from hotpave.cloning.family import Family
from hotpave.cloning.features import as_c
from hotpave.cloning.operands import at_dispatch
from hotpave.cloning.own_code import OwnCode
from hotpave.ir import Block, Builder, Function, Module, Value
from hotpave.versions import adaptive
from hotpave.versions.dispatch import declare_clone, jump_to, start_dispatcher

# The words of `struct clones` in runtime/clones.h.
_WIDEST, _USABLE_COUNT, _USABLE, _BY_NUMBER = range(4)

_TABLE = """
extern void {externs};
struct clones {table} = {{
    {first}, {count_at_first}, (void *[{count}]){{{usable}}}, (void *[]){{{by_number}}},
    {count}, (const struct clone[]){{{all}}}, {has_spare}
}};
__attribute__((constructor(2))) static void start_{table}(void) {{ hotpave_find_usable(&{table}); }}
"""


def open_dispatcher(module: Module, family: Family) -> Block:
    dispatcher = module.function(family.symbol)
    dispatcher.entry.erase()
    dispatcher.alignment = family.alignment
    dispatcher.attributes.remove("presplitcoroutine")
    if dispatcher.value_type.is_variadic:
        dispatcher.attributes.add("noinline")
    return start_dispatcher(dispatcher, family.linkage)


def select(block: Block, family: Family, own: OwnCode) -> None:
    """Ends the block with any selector but a learned one."""
    builder, spec = Builder(block), family.spec
    context = builder.context
    if spec.select == "adaptive":
        adaptive.adapt(block, len(family.clones), lambda inner: _usable(inner, family))
    elif spec.select == "fixed":
        jump_to(block, numbered(builder, family, spec.use))
    elif spec.select == "cpu":
        jump_to(block, builder.load(context.ptr, _field(builder, family, _WIDEST), 8))
    elif spec.own_selector:
        given = [(name, at_dispatch(builder, family.parameters, name)) for name in spec.arguments or ()]
        count = context.i32.constant(len(spec.clones))
        number = own.call(builder, spec.own_selector, context.i32, family.name, count, given)
        jump_to(block, _ask(builder, "hotpave_numbered", table(block.function, family), number))
    else:
        jump_to(
            block, _ask(builder, f"hotpave_{spec.select.replace('-', '_')}", table(block.function, family))
        )


def numbered(builder: Builder, family: Family, number: int) -> Value:
    """That clone, or another where the CPU cannot run it."""
    clone, pointer = family.clones[number], builder.context.ptr
    if not clone.target.added:
        return declare_clone(builder.function, clone.symbol)
    by_number = builder.load(pointer, _field(builder, family, _BY_NUMBER), 8)
    return builder.load(pointer, builder.offset(by_number, number, pointer), 8)


def table(dispatcher: Function, family: Family) -> Value:
    return dispatcher.module.runtime_variable(family.table, dispatcher.context.i64.array(_BY_NUMBER + 1))


def tables_as_c(families: list[Family], x86: bool) -> str:
    head = '#include "clones.h"\n#pragma clang diagnostic ignored "-Wprio-ctor-dtor"\n'
    return head + "".join(_table_as_c(family, x86) for family in families)


def _table_as_c(family: Family, x86: bool) -> str:
    clones = family.clones
    names = [clone.symbol.replace(".", "_") for clone in clones]
    plain = [names[clone.number] for clone in clones if not clone.target.added]
    return _TABLE.format(
        externs=", ".join(f'{names[clone.number]}(void) __asm__("{clone.symbol}")' for clone in clones),
        table=family.table,
        first=plain[0],
        count_at_first=len(plain),
        count=len(clones),
        usable=", ".join(plain),
        by_number=", ".join(plain[0] if clone.target.added else names[clone.number] for clone in clones),
        all=", ".join(f"{{{names[clone.number]}, {as_c(clone.target.added, x86)}}}" for clone in clones),
        has_spare=len(clones) - len(family.spec.clones),
    )


def _usable(builder: Builder, family: Family) -> tuple[Value, Value]:
    context = builder.context
    return (
        builder.load(context.ptr, _field(builder, family, _USABLE), 8),
        builder.load(context.i64, _field(builder, family, _USABLE_COUNT), 8),
    )


def _field(builder: Builder, family: Family, index: int) -> Value:
    return builder.offset(table(builder.function, family), index, builder.context.i64)


def _ask(builder: Builder, name: str, *arguments: Value) -> Value:
    signature = builder.context.ptr.function(*(argument.type for argument in arguments))
    return builder.call(builder.function.module.runtime_function(name, signature), *arguments)
