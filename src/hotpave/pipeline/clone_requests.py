"""Matches what a spec and the source ask for with the functions of the captured programs."""

from hotpave.build.base import spellings
from hotpave.build.cloned_program import ClonedProgram
from hotpave.capture.capture import Capture
from hotpave.ir import Function, Module
from hotpave.model.errors import HotpaveError
from hotpave.model.progress import Progress
from hotpave.model.spec import CloneSpec, HookSpec, Spec
from hotpave.versions.lookup import Directory, readable_name
from hotpave.versions.own_code import OwnCode
from hotpave.versions.specs import asked_in_source


class Requests:
    def __init__(self, capture: Capture, spec: Spec, progress: Progress) -> None:
        self._programs = [(program, Module.parse(program.bitcode)) for program in capture.programs]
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
        return any(each.name == name and not each.is_declaration for each in self._directory.named(name))

    def carry_out(self, own: OwnCode) -> list[ClonedProgram]:
        """For the programs that something is asked of."""
        made = []
        for program, module in self._programs:
            clones = {f: each for f, each in self._clones.items() if f.context is module.context}
            hooks = {f: each for f, each in self._hooks.items() if f.context is module.context}
            watched = [function for function in self._watched if function.context is module.context]
            if clones or hooks or watched:
                made.append(
                    ClonedProgram(program, module, self.spec, clones, hooks, watched, self._directory, own)
                )
        return made
