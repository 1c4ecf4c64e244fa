"""Describes a program's ordinary build as capturing it would, but without the cost of watching the build."""

import re
from dataclasses import replace
from types import SimpleNamespace

from hotpave.capture.frontend import with_bitcode
from hotpave.capture.interface import interface_of
from hotpave.capture.survey import survey
from hotpave.ir import Module
from hotpave.model.program import File, Link, Program
from hotpave.toolchain.compile import as_file
from hotpave.toolchain.symbols import symbols_of_each

NAME = "program"
_MOST_KERNELS = 2


def captured(case, machine, random):
    """The harness is one of the link's other inputs, like a library that comes without source."""
    original, objects = machine.build(case, "ordinary")
    symbols, folder = symbols_of_each(objects), machine.folder
    files = []
    for source, built, own in zip(case.files, objects, symbols, strict=True):
        file = File(
            source.name, source.name.replace(".", "_"), built, frozenset(own.defined), frozenset(own.needed)
        )
        workspace = SimpleNamespace(mirror=folder / "nowhere")
        file = with_bitcode(file, _compilation(source, machine), workspace, folder, ())
        assert not file.kept, file.kept
        files.append(file if case.harness else _thinned_out(file, random))
    before, after = machine.link_line(case)
    return Program(
        name=NAME,
        files=tuple(files),
        link=Link(folder, (*before, *range(len(files)), *after, "--threads=1")),
        original=original,
        store=folder,
        triple=files[0].survey.triple,
        codegen_flags=("-relocation-model=pic",),
        is_library=case.is_library,
        interface=interface_of(original, files),
    )


def _compilation(source, machine):
    return SimpleNamespace(
        source=source.name,
        folder=machine.folder,
        language="c++" if source.is_cxx else "c",
        given=source.flags,
        flags=("-w", *source.flags),
        complaints="",
        ours=lambda: machine.clang(*source.flags, "-E", source.name),
        theirs=lambda: None,
    )


def _thinned_out(file, random):
    """Of many numbered kernels, a few stay for hotpave. The rest and their drivers compile in no time."""
    module = Module.parse(file.bitcode.read_bytes())
    numbered = [
        each for each in module.definitions if "noinline" in each.attributes and re.search(r"\d$", each.name)
    ]
    kernels = [each for each in numbered if not each.name.startswith("run")]
    if len(kernels) <= _MOST_KERNELS:
        return file
    chosen = random.sample(kernels, _MOST_KERNELS)
    for function in (each for each in numbered if each not in chosen):
        function.attributes.add("optnone")
    bitcode = as_file(module.bitcode(), file.bitcode.parent, ".bc")
    return replace(file, bitcode=bitcode, survey=survey(bitcode))
