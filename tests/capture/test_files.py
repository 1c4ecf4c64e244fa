"""Programs that are given as source files."""

import shlex

import pytest

from hotpave.capture.capture import capture
from hotpave.capture.scratch import scratch_folder
from hotpave.model.errors import HotpaveError
from hotpave.model.program import Source
from hotpave.model.progress import Progress
from support.projects import Notes, captured, compile_program, ir_of, shell, state_of

MAIN = """#include <stdio.h>
int twice(int);
int main(void) { int answer = twice(21); printf("%d %s %s\\n", answer, __FILE__, __TIME__); }
"""
FILES = {"main.c": MAIN, "lib/twice.c": "int twice(int half) { return 2 * half; }\n"}


def test_two_captures_agree_and_leave_no_trace(project, tmp_path):
    root = project(FILES | {"data.s": ".data\n.globl one\none: .long 1\n"})
    before = state_of(root)
    results = []
    for name in ("first", "second"):
        (program,) = captured(root, tmp_path / name, files=(*FILES, "data.s"), cflags="-g").programs
        binary = compile_program(program, tmp_path / name / "binary")
        assert str(tmp_path / name).encode() not in ir_of(program).encode() + binary.read_bytes()
        results.append((ir_of(program), binary.read_bytes()))
    assert results[0] == results[1]
    assert shell(binary).startswith("42 main.c ")
    assert state_of(root) == before


def test_each_file_is_unoptimized_and_readable(project, tmp_path):
    text = ir_of(captured(project(FILES), tmp_path / "scratch", files=tuple(FILES)).programs[0])
    assert "define dso_local i32 @twice(i32 noundef %half)" in text
    assert "%answer = alloca" in text
    assert "!DILocation" in text and "!tbaa" in text and "optnone" not in text


@pytest.mark.parametrize(("cflags", "kept"), [("", False), ("-g", True), ("-g -g0", False), ("-g1", True)])
def test_debug_information_is_in_the_binary_only_if_asked_for(project, tmp_path, cflags, kept):
    (program,) = captured(project(FILES), tmp_path / "scratch", files=tuple(FILES), cflags=cflags).programs
    assert "!DILocation" in ir_of(program)
    assert (b".debug_line" in compile_program(program, tmp_path / "binary").read_bytes()) == kept


def test_flags_keep_their_meaning(project, tmp_path):
    source = Source(files=tuple(FILES), cflags="-Os -fwrapv -fno-strict-aliasing -fstack-protector-all")
    result = capture(source, project(FILES), tmp_path / "scratch", Progress(), extra_flags=("-g",))
    text = ir_of(result.programs[0])
    assert "optsize" in text and "sspreq" in text and "DILocalVariable" in text
    assert " nsw " not in text and "!tbaa" not in text


def test_no_optimization_anywhere_is_overruled_and_said(project, tmp_path):
    notes = Notes()
    result = captured(project(FILES), tmp_path / "scratch", notes, files=tuple(FILES), cflags="-O0")
    assert "optnone" not in ir_of(result.programs[0]) and "-O0" in notes.text


def test_c_and_cxx_together(project, tmp_path):
    main = """#include <cstdio>
    extern "C" int twice(int);
    int main() { try { throw twice(4); } catch (int value) { std::printf("%d", value); } }"""
    root = project({"main.cpp": main, "twice.c": "int twice(int class) { return 2 * class; }"})
    result = captured(root, tmp_path / "scratch", files=("main.cpp", "twice.c"), cflags="-std=c++17 -lm")
    assert shell(compile_program(result.programs[0], tmp_path / "binary")) == "8"


def test_sources_as_people_save_them(project, tmp_path):
    clean = b'#include <stdio.h>\n#define A \\\n "a"\n/* cafe */\nint main(void) { puts(A); }\n'
    forms = [
        clean,
        clean.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + clean,
        clean.replace(b"cafe", b"caf\xe9"),
    ]
    binaries = set()
    for number, form in enumerate(forms):
        result = captured(project({"-é $x.c": form}), tmp_path / str(number), files=("-é $x.c",))
        binaries.add(compile_program(result.programs[0], tmp_path / "binary").read_bytes())
        assert result.read_source("-é $x.c").split("\n")[::4] == clean.decode().split("\n")[::4]
    assert len(binaries) == 1
    assert result.read_source("missing.c") is None


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"files": ("gone.c",)}, "gone.c does not exist"),
        ({"files": ("broken.c",)}, r"broken.c does not compile:(.|\n)*undeclared"),
        ({"files": ("main.c",)}, "undefined symbol: twice"),
        ({"files": tuple(FILES), "cflags": "-lmissing"}, "unable to find library -lmissing"),
        ({"files": tuple(FILES), "cflags": "-fsanitize=address"}, "sanitizer"),
        ({"files": tuple(FILES), "cflags": "-D'A"}, "no closing quotation"),
        ({"files": tuple(FILES), "cflags": "-c"}, "links no program"),
        ({}, "either source files or --build"),
        ({"build": "make"}, "needs --binary"),
    ],
)
def test_bad_input_names_its_cause(project, tmp_path, source, message):
    root = project(FILES | {"broken.c": "int main(void) { return nothing; }"})
    with pytest.raises(HotpaveError, match=message):
        compile_program(captured(root, tmp_path / "scratch", **source).programs[0], tmp_path / "binary")


def test_the_scratch_folder_is_outside_the_project_and_goes_away(project, monkeypatch):
    root = project({"tmp/file": ""}, "project")
    monkeypatch.setenv("TMPDIR", str(root / "tmp"))
    with scratch_folder(Source(build="make", binaries=("a",)), root) as scratch:
        assert not scratch.is_relative_to(root)
        shell(f"cd {shlex.quote(str(scratch))} && mkdir -p a/b && chmod 500 a")
    assert not scratch.exists()


def test_only_abandoned_scratch_folders_are_swept(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    abandoned = tmp_path / "hotpave-run-killed"
    abandoned.mkdir()
    (abandoned / "in-use").touch()
    with (
        scratch_folder(Source(), tmp_path / "project") as first,
        scratch_folder(Source(), tmp_path / "project") as second,
    ):
        assert first.parent == tmp_path and first.exists() and second.exists()
        assert not abandoned.exists()
