"""Each build system: captured in a tree that is already built, then installed from it."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from hotpave.capture.install import install
from hotpave.model.errors import HotpaveError
from support.projects import captured, compile_all, needs_mounts, output_of, shell, state_of
from support.tools import need

FILES = {
    "main.c": '#include <stdio.h>\nint value(void);\nint main(void) { printf("%d\\n", value()); }\n',
    # The user's own build uses GCC, so the number tells which binary runs.
    "value.c": "#ifdef __clang__\n#define N 7\n#else\n#define N 1\n#endif\nint value(void) { return N; }\n",
}
CMAKE = """cmake_minimum_required(VERSION 3.16)
project(sample C)
add_library(value SHARED value.c)
set_target_properties(value PROPERTIES VERSION 1.2 SOVERSION 1)
add_executable(prog main.c)
target_link_libraries(prog value)
install(TARGETS prog value LIBRARY DESTINATION lib)
"""
MESON = """project('sample', 'c', default_options: ['libdir=lib', 'werror=true'])
value = shared_library('value', 'value.c', version: '1.2', install: true)
executable('prog', 'main.c', link_with: value, install: true)
"""
LIBTOOL = """PREFIX = $(abspath ../prefix)
prog: main.lo libvalue.la ; libtool --tag=CC --mode=link gcc -o $@ $^
libvalue.la: value.lo libbase.la ; libtool --tag=CC --mode=link gcc -o $@ $^ -rpath $(PREFIX)/lib
libbase.la: base.lo ; libtool --tag=CC --mode=link gcc -o $@ $^ -rpath $(PREFIX)/lib
%.lo: %.c ; libtool --tag=CC --mode=compile gcc -shared -c $<
install: prog
\tmkdir -p $(PREFIX)/lib $(PREFIX)/bin
\tlibtool --mode=install install libbase.la libvalue.la $(PREFIX)/lib
\tlibtool --mode=install install prog $(PREFIX)/bin
"""
SYSTEMS = {
    "cmake": ("cmake -B b -DCMAKE_INSTALL_PREFIX=../prefix", "make -C b", "b/prog", "make -C b install"),
    "ninja": (
        "cmake -B b -GNinja -DCMAKE_INSTALL_PREFIX=../prefix",
        "ninja -C b",
        "b/prog",
        "ninja -C b install",
    ),
    "meson": ("meson setup b --prefix $PWD/../prefix", "ninja -C b", "b/prog", "meson install -C b"),
    "libtool": ("true", "make", "prog", "make install"),
}
EVERYTHING = FILES | {
    "CMakeLists.txt": CMAKE,
    "meson.build": MESON,
    "Makefile": LIBTOOL,
    "base.c": "int base;",
}


@pytest.fixture(autouse=True)
def users_compiler(monkeypatch):
    monkeypatch.setenv("CC", need("gcc"))


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_result_survives_installation(project, tmp_path, system):
    need(system)
    needs_mounts(tmp_path)
    configure, build, binary, installation = SYSTEMS[system]
    root = project(EVERYTHING, "project")
    shell(f"{configure} && {build}", root)
    before = state_of(root)
    result = captured(root, tmp_path / "scratch", build=build, binaries=(binary,))
    assert state_of(root) == before
    assert "libvalue.so" in result.programs[1].name
    binaries = compile_all(result, tmp_path / "out")
    assert output_of(result, binaries, f"{build} >/dev/null; ./{binary}", tmp_path) == "7\n"
    assert not result.workspace.replaced()
    assert shell(f"./{binary}", root) == "1\n"

    install(result, root, binaries)
    shell(installation, root)
    assert shell("LD_LIBRARY_PATH=lib bin/prog", tmp_path / "prefix") == "7\n"
    for file in ("bin/prog", "lib/libvalue.so"):
        assert b"Linker: " in (tmp_path / "prefix" / file).read_bytes()
        assert str(root) not in shell(f"readelf -d {file}", tmp_path / "prefix")


@pytest.mark.parametrize("system", ["ninja", "meson", "libtool"])
def test_a_fresh_tree_without_mounts(project, tmp_path, monkeypatch, system):
    need(system)
    monkeypatch.setenv("HOTPAVE_NO_MOUNTS", "1")
    configure, build, binary, _ = SYSTEMS[system]
    root = project(EVERYTHING, "project")
    result = captured(root, tmp_path / "scratch", build=f"{configure} && {build}", binaries=(binary,))
    binaries = compile_all(result, tmp_path / "out")
    assert output_of(result, binaries, f"./{binary}", tmp_path) == "7\n"
    assert not any(str(tmp_path / "scratch").encode() in path.read_bytes() for path in binaries.values())
    with pytest.raises(HotpaveError, match="run your build first"):
        install(result, root, binaries)


def test_a_libtool_script_that_links_its_own_twin_runs_the_candidate(project, tmp_path, either_way):
    """So libtool behaves where LD_LIBRARY_PATH does not come before a program's search path."""
    libtool = Path(need("libtool")).read_text("latin-1")
    for name, value in {"fast_install": "yes", "shlibpath_overrides_runpath": "no"}.items():
        libtool = re.sub(rf"(?m)^{name}=.*", f"{name}={value}", libtool)
    root = project(
        EVERYTHING | {"libtool": libtool, "Makefile": LIBTOOL.replace("libtool", "./libtool")}, "p"
    )
    result = captured(root, tmp_path / "scratch", build="make && grep lt- prog", binaries=("prog",))
    binaries = compile_all(result, tmp_path / "out")
    assert output_of(result, binaries, "./prog", tmp_path) == "7\n"
    assert output_of(result, {"prog": Path(need("echo"))}, "./prog candidate", tmp_path) == "candidate\n"


def test_a_python_extension_gets_into_the_wheel(project, tmp_path, either_way):
    setup = "from setuptools import *\nsetup(name='sample', ext_modules=[Extension('value', ['value.c'])])"
    root = project(FILES | {"setup.py": setup})
    python = shlex.quote(sys.executable)
    build = f"{python} setup.py build_ext --inplace"
    shell(build, root)
    name = next(root.glob("value.*.so")).name
    result = captured(root, tmp_path / "scratch", build=build, binaries=(name,))
    install(result, root, compile_all(result, tmp_path / "out"))
    shell(f"{python} -m pip wheel --no-build-isolation --no-index --wheel-dir .. .", root)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    assert (
        shell(f"""{python} -c 'import ctypes; print(ctypes.CDLL("site/{name}").value())'""", tmp_path)
        == "7\n"
    )
