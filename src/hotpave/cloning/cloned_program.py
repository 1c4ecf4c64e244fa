"""One program with the clones, hooks and monitor that a spec asks for."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from hotpave.build.finishing import link_finished
from hotpave.build.merging import Merged
from hotpave.cloning import learned, selectors
from hotpave.cloning.clones import CompiledClones, compile_clones, share
from hotpave.cloning.family import Family, plan_clones, release, take_out
from hotpave.cloning.hooks import Watch, add_hooks
from hotpave.cloning.lookup import Directory, readable_name
from hotpave.cloning.own_code import OwnCode
from hotpave.cloning.spec import CloneSpec, HookSpec, Spec
from hotpave.ir import Block, Function, Module
from hotpave.model.errors import HotpaveError, PassError
from hotpave.model.program import ADDED
from hotpave.rewrite.error_number import keep_libm_calls_guarded
from hotpave.rewrite.floats import lower_multiply_adds
from hotpave.toolchain import run
from hotpave.toolchain.compile import as_file, c_string, compile_c, generate_code, optimize, runtime_object
from hotpave.toolchain.link import by_file
from hotpave.toolchain.symbols import symbols_of

Learned = Callable[[Block, Family], None]
"""Ends the dispatcher of a family whose selector is learned."""


class ClonedProgram:
    def __init__(
        self,
        merged: Merged,
        spec: Spec,
        clones: Mapping[Function, CloneSpec],
        hooks: Mapping[Function, Sequence[HookSpec]],
        watched: Sequence[Function],
        directory: Directory,
        own: OwnCode,
    ) -> None:
        """The functions are in the merged module, which this goes on to change."""
        module = self._module = merged.module
        self.program, self._merged, self._spec, self._own = merged.program, merged, spec, own
        lower_multiply_adds(module, inlined=False)
        keep_libm_calls_guarded(module)
        plans = {
            function: plan_clones(function, each, i) for i, (function, each) in enumerate(clones.items())
        }
        self._rows: list[tuple[str, str, str]] = []
        self._watched, self.hooks = len(watched), 0
        for function in dict.fromkeys([*watched, *hooks]):
            watch = None
            if function in watched:
                watch, name = Watch(watched.index(function), len(self._rows)), readable_name(function)
                rows = [(name, str(clone.number), clone.options) for clone in plans.get(function, ())]
                self._rows += rows or [(name, "-", "")]
            own_hooks = hooks.get(function, ())
            self.hooks += add_hooks(function, own_hooks, watch, directory, own, cloned=function in clones)
        for function in clones:
            release(function)
        waiting = [(function.name, clones[function], plan) for function, plan in plans.items()]
        _verify(module)
        module.run_passes("name-anon-globals,always-inline")
        self.families = [
            take_out(module.function(symbol), each, index, plan)
            for index, (symbol, each, plan) in enumerate(waiting)
        ]
        self._bitcode = module.bitcode()
        # Written once now, so that what is wrong with a selector is found before anything is compiled.
        self.features: dict[int, list[learned.Feature]] = {}
        self._with_dispatchers(self._find_features)

    def _find_features(self, block: Block, family: Family) -> None:
        self.features[family.index] = learned.features_of(block, family, self._spec.events)

    @cached_property
    def _compiled(self) -> CompiledClones:
        return compile_clones(self._module, self.families, self.program.codegen_flags)

    def build(
        self, end_learned: Learned, objects: Sequence[bytes], libraries: Sequence[str], output: Path
    ) -> None:
        rest = self._with_dispatchers(end_learned)
        share(rest, self.families, self._compiled)
        _verify(rest)
        optimized = optimize(rest.bitcode(), "globaldce,default<O3>")
        code = [generate_code(optimized, *self.program.codegen_flags), *self._compiled.objects]
        added = ((ADDED, each) for each in (*self._runtime(), *objects))
        made = by_file(self.program, [*((self._merged.file, each) for each in dict.fromkeys(code)), *added])
        arguments = [*libraries, *(["-lpapi"] if self._counts_events else [])]
        link_finished(self.program, {**self._merged.others, **made}, output, arguments)

    def name_clones(self, binary: Path) -> dict[str, str]:
        """Gives the clones the names that the user chose. After the link, no reference can mistake them."""
        if not self.families:
            return {}
        taken, names = symbols_of(binary, "--defined-only").defined, dict[str, str]()
        for family in self.families:
            stem, suffix = family.symbol.partition(".")[0], family.spec.suffix
            # A demangler takes what follows a dot for a clone's name.
            stem += "." + suffix.lstrip(".") if stem.startswith("_Z") else suffix
            while any(f"{stem}{clone.number}" in taken for clone in family.clones):
                stem += "_"
            names |= {clone.symbol: f"{stem}{clone.number}" for clone in family.clones}
            taken.update(names.values())
        if any(symbol in taken for symbol in names):
            pairs = "".join(f"{old} {new}\n" for old, new in names.items()).encode(errors="surrogateescape")
            run("llvm-objcopy", f"--redefine-syms={as_file(pairs, binary.parent, '.names')}", binary)
        return names

    def _with_dispatchers(self, end_learned: Learned) -> Module:
        module = Module.parse(self._bitcode)
        for family in self.families:
            block = selectors.open_dispatcher(module, family)
            try:
                if family.spec.select == "learned":
                    end_learned(block, family)
                else:
                    selectors.select(block, family, self._own)
            except HotpaveError as error:
                raise HotpaveError(f"the selector of {family.name}: {error}") from None
        return module

    @property
    def _counts_events(self) -> bool:
        return bool(
            self._spec.events and (self._rows or any(family.spec.counters for family in self.families))
        )

    def _runtime(self) -> list[bytes]:
        events = self._spec.events if self._counts_events else []
        defines: dict[str, str | int] = {"HOTPAVE_EVENTS": len(events)}
        objects, selects = [], {family.spec.select for family in self.families}
        if self.families:
            tables = selectors.tables_as_c(self.families, self._module.is_x86)
            objects += [compile_c(tables), runtime_object("selectors.c")]
        if "adaptive" in selects:
            objects.append(runtime_object("adaptive.c"))
        if "learned" in selects:
            objects.append(runtime_object("learned.c", defines | {"HOTPAVE_SAMPLES": learned.SAMPLES}))
        if events:
            names = f"const char *const hotpave_event_names[] = {{{', '.join(map(_literal, events))}}};"
            objects.append(compile_c(f'#include "events.c"\n{names}\n', defines))
        if self._rows:
            assert self._spec.monitor
            rows = ", ".join("{" + ", ".join(map(_literal, row)) + "}" for row in self._rows)
            source = f'#include "monitor.c"\nstruct row hotpave_rows[] = {{{rows}}};\n'
            source += f"const char hotpave_monitor_output[] = {_literal(self._spec.monitor.output)};\n"
            sizes = {"HOTPAVE_ROWS": len(self._rows), "HOTPAVE_FUNCTIONS": self._watched}
            objects.append(compile_c(source, defines | sizes))
        return objects


def _literal(text: str) -> str:
    return c_string(text) if text else '""'


def _verify(module: Module) -> None:
    if problem := module.problem():
        raise PassError(f"cloning broke the program: {problem[:1000]}")
