"""Compiles the clones that a user asked for, each in a module of its own, from the unoptimized program."""

from collections.abc import Sequence
from dataclasses import dataclass

from hotpave.analysis.cpu import features
from hotpave.build.extraction import borrow, extract, is_replaceable
from hotpave.cloning.family import Clone, Family, changes_vector_passing
from hotpave.cloning.hooks import tell_number
from hotpave.ir import Function, Module
from hotpave.model.errors import HotpaveError, ToolError
from hotpave.rewrite.floats import lower_multiply_adds
from hotpave.toolchain.compile import generate_code, optimize
from hotpave.toolchain.parallel import in_parallel
from hotpave.versions.levels import change_features
from hotpave.versions.movable import imported_versions, moving_obstacle
from hotpave.versions.registers import clobber_registers

# Under its own name, a local that becomes a hidden global could capture a reference from other code.
# The link takes the suffix off again.
_SHARED = ".llvm.clones"
# The first of these inlines what must be, whatever the user's passes are.
_FINISH = "default<O0>,elim-avail-extern,globaldce,strip-dead-prototypes"
_SIZE_ATTRIBUTES = {"Os": ("optsize",), "Oz": ("optsize", "minsize"), "O0": ("noinline", "optnone")}


@dataclass(frozen=True)
class CompiledClones:
    objects: tuple[bytes, ...]
    uses: dict[str, str]
    """For each symbol of the program that they use, the name that they know it by."""


def compile_clones(
    module: Module, families: Sequence[Family], codegen_flags: Sequence[str]
) -> CompiledClones:
    """`module` holds the families' bodies, and stubs in their places."""
    whole = module.bitcode()
    locals_ = {each.name for each in module.globals if each.is_local}
    locals_ |= {family.symbol for family in families if family.linkage in ("internal", "private")}
    renamed = locals_ - _named_in_assembly(module)
    stubs = {family.symbol for family in families}
    sources = {family.index: _with_callees(module, whole, family, stubs) for family in families}

    def compile_clone(job: tuple[Family, Clone]) -> tuple[bytes, dict[str, str]]:
        family, clone = job
        try:
            optimized = _optimized(sources[family.index], family, clone)
            uses = {}
            for symbol in optimized.globals:
                if symbol.is_declaration:
                    name = symbol.name
                    symbol.name = uses[name] = name + _SHARED if name in renamed else name
                    if name in locals_:
                        symbol.hide()
            optimized.function(family.body).name = clone.symbol
            flags = (*codegen_flags, *clone.flags.llc_options)
            return generate_code(optimized.bitcode(), *flags, level=clone.flags.codegen_level), uses
        except ToolError as error:
            raise HotpaveError(f"{family.name} does not compile with '{clone.options}': {error}") from None

    made = in_parallel(compile_clone, [(family, clone) for family in families for clone in family.clones])
    uses = {name: known for _, each in made for name, known in each.items()}
    return CompiledClones(tuple(code for code, _ in made), uses)


def share(module: Module, families: Sequence[Family], compiled: CompiledClones) -> None:
    """Makes the module the rest of the program: without the bodies, and with what the clones use kept for them."""
    for family in families:
        module.function(family.body).linkage = "internal"
    for symbol in module.globals:
        if symbol.name not in compiled.uses:
            continue
        if symbol.is_local:
            symbol.name = compiled.uses[symbol.name]
            symbol.hide()
        elif symbol.linkage.startswith("linkonce"):
            symbol.linkage = symbol.linkage.replace("linkonce", "weak")


def _named_in_assembly(module: Module) -> set[str]:
    """A static that assembly names must be marked as used, or the compiler would be free to drop it."""
    lists = (module.find_variable(name) for name in ("llvm.used", "llvm.compiler.used"))
    return {each.name for used in lists if used and used.initializer for each in used.initializer.operands}


def _with_callees(program: Module, whole: bytes, family: Family, stubs: set[str]) -> bytes:
    """The body, and all that it may inline or fold. The one copy of those that has an address stays with the rest."""
    module = extract(whole, [family.body], family.label_tables, "--recursive")
    module.asm = imported_versions(program)
    for function in module.definitions:
        if function.name in stubs:
            function.entry.erase()
        elif function.name != family.body:
            if _stays_a_call(program.function(function.name)):
                function.attributes.add("noinline")
            borrow(function)
    # What a helper leaves open must not be fused by a clone whose original could not have.
    lower_multiply_adds(module, inlined="fma" not in features(module.function(family.body)))
    module.run_passes("globaldce,strip-dead-debug-info")
    return module.bitcode()


def _stays_a_call(function: Function) -> bool:
    if "alwaysinline" in function.attributes or function.linkage == "available_externally":
        return False
    return is_replaceable(function) or bool(moving_obstacle(function))


def _optimized(source: bytes, family: Family, clone: Clone) -> Module:
    module, flags, target = Module.parse(source), clone.flags, clone.target
    tell_number(module, clone.number)
    body = module.function(family.body)
    body.alignment = max(flags.alignment, family.alignment)
    changes = [*(f"+{name}" for name in target.added), *(f"-{name}" for name in target.removed)]
    clobber_registers(body, target.added)
    # The callees are here only to be inlined, which LLVM does only between functions that are alike.
    for function in module.definitions:
        # Named by hand, instcombine would abort wherever a second run could do more.
        function.attributes.add("instcombine-no-verify-fixpoint", "")
        if changes_vector_passing(function, target):
            continue
        change_features(function, changes)
        for name, value in (target.attributes | flags.attributes).items():
            function.attributes.add(name, value)
        if not flags.inlines and "alwaysinline" not in function.attributes:
            function.attributes.add("noinline")
    for name in _SIZE_ATTRIBUTES.get(flags.level, ()) if not flags.passes else ():
        body.attributes.add(name)
    optimized = Module.parse(optimize(module.bitcode(), flags.pipeline, *flags.llvm_options))
    optimized.run_passes(_FINISH)
    if not (kept := optimized.find_function(family.body)) or kept.is_local:
        raise HotpaveError(f"the passes of '{clone.options}' remove {family.name}")
    return optimized
