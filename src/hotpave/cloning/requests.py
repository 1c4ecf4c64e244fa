"""Matches what a spec and the source ask for with the functions of the captured programs."""

from collections.abc import Iterator

from hotpave.build.base import spelled, spellings
from hotpave.build.inline_functions import make_private, needing_copies
from hotpave.build.merging import Merged, merge
from hotpave.capture.capture import Capture
from hotpave.cloning.cloned_program import ClonedProgram
from hotpave.cloning.lookup import Directory, readable_name, with_shorter
from hotpave.cloning.own_code import OwnCode
from hotpave.cloning.spec import CloneSpec, HookSpec, Spec
from hotpave.cloning.specs import asked_in_source
from hotpave.ir import Function, Module
from hotpave.model.errors import HotpaveError
from hotpave.model.program import File, Program
from hotpave.model.progress import Progress
from hotpave.passes.driver import unknown
from hotpave.toolchain.compile import as_file


def _named_in(spec: Spec) -> list[str]:
    watched = spec.monitor.functions if spec.monitor else ()
    return [*(each.function for each in spec.clone), *(each.function for each in spec.hook), *watched]


def _concerned(program: Program, capture: Capture, spec: Spec, names: dict[str, set[str]]) -> Iterator[File]:
    """The files that ask for a clone, or define a function that is asked for."""
    wanted, asking = {*_named_in(spec), *spec.own_functions}, set[str]()
    for file in program.taken.values():
        assert file.bitcode
        asked = asked_in_source(Module.parse(file.bitcode.read_bytes()), capture.read_source, lambda _: None)
        wanted.update(name for each in asked.values() for name in (each.function, each.select))
        asking.update([file.name] if asked else ())
    for file in program.taken.values():
        if file.name in asking or (
            file.survey and any(wanted & names[name] for name in file.survey.functions)
        ):
            yield file


def _merged(program: Program, files: list[File]) -> Merged:
    """All other files stay as built, except those whose constructors would otherwise change places with these."""
    constructing = [file for file in program.taken.values() if file.survey and file.survey.has_constructors]
    places = [number for number, file in enumerate(constructing) if file in files]
    between = constructing[places[0] : places[-1]] if places else []
    private, modules = needing_copies(program), {}
    for file in (file for file in program.taken.values() if file in files or file in between):
        assert file.bitcode
        module = Module.parse(file.bitcode.read_bytes())
        make_private(module, private[file.name])
        modules[file.name] = as_file(module.bitcode(), program.store, ".bc")
    return merge(program, modules)


def _refuse_missing(capture: Capture, spec: Spec, names: dict[str, set[str]]) -> None:
    files = [file for program in capture.programs for file in program.files]
    holders = {
        name: file for file in files for symbol in _functions_of(file) for name in names.get(symbol, ())
    }
    taken = {
        name for file in files if not file.kept for symbol in _functions_of(file) for name in names[symbol]
    }
    for name in (name for name in _named_in(spec) if name not in taken):
        if name not in holders:
            raise unknown("function", name, sorted(taken))
        raise HotpaveError(
            f"{name} is in {holders[name].name}, which has to stay as built: {holders[name].kept}"
        )


def _functions_of(file: File) -> set[str]:
    return set(file.survey.functions if file.survey else file.defines)


class Requests:
    def __init__(self, capture: Capture, spec: Spec, progress: Progress) -> None:
        symbols = {
            name for program in capture.programs for file in program.files for name in _functions_of(file)
        }
        names = {symbol: with_shorter(own) for symbol, own in spelled(symbols).items()}
        _refuse_missing(capture, spec, names)
        self._defined = {
            name for program in capture.programs for file in program.files for name in file.defines
        }
        concerned = {program: list(_concerned(program, capture, spec, names)) for program in capture.programs}
        merged = [_merged(program, files) for program, files in concerned.items() if files]
        self._programs = [(each, each.module) for each in merged]
        self._directory = Directory(spellings(f for _, module in self._programs for f in module.functions))
        self._clones: dict[Function, CloneSpec] = {}
        for _, module in self._programs:
            self._clones |= asked_in_source(module, capture.read_source, progress.note)
        listed: dict[Function, CloneSpec] = {}
        for each in spec.clone:
            for function in self._directory.find(each.function, each.file):
                if listed.setdefault(function, each) is not each:
                    raise HotpaveError(
                        f"the spec clones {readable_name(function)} twice; list all its options once"
                    )
        self._clones |= listed
        self.spec = spec.model_copy(update={"clone": tuple(self._clones.values())})
        """With the source's requests too."""
        self._hooks: dict[Function, list[HookSpec]] = {}
        for hook in spec.hook:
            for function in self._directory.find(hook.function, hook.file):
                self._hooks.setdefault(function, []).append(hook)
        named = [
            f for name in (spec.monitor.functions if spec.monitor else ()) for f in self._directory.find(name)
        ]
        self._watched = list(dict.fromkeys([*self._clones, *named])) if spec.monitor else []
        if not (self._clones or self._hooks or self._watched):
            raise HotpaveError(
                "nothing is asked for: give a --spec with [[clone]] or [[hook]], or mark a function"
            )

    def defines(self, name: str) -> bool:
        here = (each for each in self._directory.named(name) if not each.is_declaration)
        return name in self._defined or any(each.name == name for each in here)

    def carry_out(self, own: OwnCode) -> list[ClonedProgram]:
        """For the programs that something is asked of."""
        made = []
        for merged, module in self._programs:
            clones = {f: each for f, each in self._clones.items() if f.context is module.context}
            hooks = {f: each for f, each in self._hooks.items() if f.context is module.context}
            watched = [function for function in self._watched if function.context is module.context]
            if clones or hooks or watched:
                made.append(ClonedProgram(merged, self.spec, clones, hooks, watched, self._directory, own))
        return made
