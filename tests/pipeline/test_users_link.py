"""The result is linked as the user's build links, and the original is delivered where nothing is better."""

import json
import re

import pytest

from hotpave.capture.interface import breach
from hotpave.measure.race import Race
from hotpave.model.errors import HotpaveError
from hotpave.model.progress import Progress
from hotpave.model.settings import Settings
from hotpave.pipeline.apply import apply
from hotpave.pipeline.optimize import optimize
from hotpave.pipeline.steps import verify
from hotpave.report.summary import summary
from support.commands import output_of
from support.projects import captured, shell, state_of, write_tree
from support.tools import need, x86_only

FILES = {
    "main.c": """#include <stdio.h>
        #include <stdlib.h>
        long value(long);
        int main(int argc, char **argv) { printf("%ld\\n", value(atol(argv[1]))); }""",
    "value.c": "long value(long n) { long x = 1; while (n--) x = x * 33 % 1021; return x; }",
}


@pytest.fixture(autouse=True)
def users_compiler():
    need("gcc")


def forced(root, command, binary="prog", **options):
    options = {"build": command, "binary": binary, "train": "{bin} 1000", "force": "unroll"} | options
    return optimize(Settings.of({"output": root.parent / "out" / "fast"} | options), root, Progress())


def dynamic(binary):
    return re.findall(r"\((NEEDED|RUNPATH|RPATH|SONAME)\) +(.*)", shell(f"readelf -d {binary}"))


@pytest.mark.parametrize(
    "line",
    [
        "gcc -O2 *.c -Wl,--as-needed -lm -lresolv",
        "gcc -O2 *.c -Wl,--no-as-needed -lresolv",
        "LD_RUN_PATH=/opt/one:/opt/two gcc -O2 *.c",
        "gcc -O2 *.c -Wl,--disable-new-dtags,-rpath,/opt/one,-z,now",
        "gcc -O2 *.c -fuse-ld=bfd -Wl,-Map=map,--reduce-memory-overheads,--sort-common,-O1",
    ],
)
def test_the_loader_is_told_the_same(tmp_path, line):
    root = write_tree(tmp_path / "project", FILES)
    (fast,) = forced(root, f"{line} -o prog").outputs
    shell(f"{line} -o prog", root)
    assert sorted(dynamic(fast)) == sorted(dynamic(root / "prog"))
    assert output_of(fast, 7) == output_of(root / "prog", 7)


def test_a_library_that_gnu_ld_links_from_its_own_folders(tmp_path):
    command = "gcc -O2 -fPIC -c value.c && ld -shared value.o -o libv.so -lc"
    command += " && gcc main.c -L. -lv '-Wl,-rpath,$ORIGIN' -o prog"
    result = forced(write_tree(tmp_path / "project", FILES), command)
    assert result.applied["unroll"] and output_of(result.outputs[0], 2) == "68\n"


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("-Wl,--no-as-needed -lresolv", "needs the library libresolv"),
        ("-Wl,-soname,other", "has the soname other"),
        ("-Wl,-rpath,/other", "looks for libraries in /other"),
        ("-Wl,-z,norelro", "lacks RELRO"),
        ("-Wl,-z,execstack", "lacks a stack that cannot be executed"),
        ("-fvisibility=hidden", "does not export value"),
        ("-DEXTRA=missing", "leaves missing unresolved"),
        ("-DEXTRA=gettid", "needs symbols of the version GLIBC_2.30"),
    ],
)
def test_each_way_to_break_the_interface_is_named(tmp_path, flags, problem):
    root = write_tree(
        tmp_path / "project", {"value.c": "long EXTRA(void); long value(void) { return EXTRA(); }"}
    )
    line = "gcc -w -O2 -shared -fPIC -DEXTRA=getpid value.c"
    (program,) = captured(root, tmp_path / "scratch", build=f"{line} -o v.so", binaries=("v.so",)).programs
    shell(f"{line} {flags} -o ../other.so", root)
    assert breach(program, program.original) is None
    assert problem in breach(program, tmp_path / "other.so")


@x86_only
def test_a_file_that_would_need_a_newer_library_stays_as_built(tmp_path):
    files = FILES | {
        "more.c": "long gettid(void); long more(void) {\n#ifdef __clang__\ngettid();\n#endif\nreturn 0; }"
    }
    files["value.c"] = "long more(void), getpid(void);" + files["value.c"].replace(
        "x;", "x + more() * getpid();"
    )
    command = "gcc -w -O2 -shared -fPIC value.c more.c -o v.so && gcc main.c ./v.so -o prog"
    result = forced(write_tree(tmp_path / "project", files), command, "v.so", train="./prog 1000")
    assert list(result.as_built) == ["more.c"] and "GLIBC_2.30" in result.as_built["more.c"]
    assert result.applied["unroll"] and b"GLIBC_2.30" not in result.outputs[0].read_bytes()


def test_the_compilers_own_ways_with_classes_change_no_export(tmp_path):
    value = """struct Shape { Shape(long); virtual ~Shape(); virtual long area() = 0; long side; };
        struct Square : Shape { using Shape::Shape; long area() override; };
        Shape::Shape(long n) : side(n) {} Shape::~Shape() {} long Square::area() { return side * side; }
        extern "C" long value(long n) { return Square(n).area(); }"""
    root = write_tree(tmp_path / "project", {"main.c": FILES["main.c"], "value.cc": value})
    result = forced(root, "gcc -O2 -rdynamic main.c value.cc -lstdc++ -o prog")
    assert not result.as_built and "Square::area" in shell(f"nm -DC {result.outputs[0]}")


def test_the_original_is_delivered_if_no_file_survives(tmp_path):
    main = '#include <stdio.h>\nint main(void) { printf("%d\\n", __GNUC__); }'
    root = write_tree(tmp_path / "project", {"main.c": main})
    shell("gcc -O2 main.c -o prog", root)
    original = (root / "prog").read_bytes()
    result = forced(root, "gcc -O2 main.c -o prog", install=True)
    assert result.written == "original" and not result.applied
    assert (root / "prog").read_bytes() == result.outputs[0].read_bytes() == original
    assert "this is the original" in summary(result) and "Left as built: main.c: with clang's" in summary(
        result
    )
    assert apply(result.recipe, tmp_path / "again", Progress()).outputs[0].read_bytes() == original


@pytest.mark.parametrize(
    ("ours", "winner"), [([0.9] * 6, "hotpave"), ([0.9, 1.05] * 3, "original"), ([1.005] * 6, "original")]
)
def test_only_a_gain_beyond_the_noise_replaces_the_original(tmp_path, monkeypatch, ours, winner):
    def race(runner, contenders, workloads, rounds):
        jitter = [1 + number / 1e4 for number in range(6)]
        return Race({"hotpave": [ours], "original": [jitter]}, {})

    monkeypatch.setattr(verify, "race", race)
    root = write_tree(tmp_path / "project", FILES)
    result = forced(root, "gcc -O2 *.c -o prog", force=(), budget=0, train="{bin} 30000000")
    assert result.written == winner and json.loads(result.recipe.read_text()).get("road", "hotpave") == winner
    assert ("Nothing was faster than the original" in summary(result)) == (winner == "original")


def test_a_compiler_that_a_preset_names_by_its_path(tmp_path):
    need("cmake")
    preset = {"name": "r", "binaryDir": "${sourceDir}/b", "cacheVariables": {"CMAKE_C_COMPILER": need("gcc")}}
    files = {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.21)\nproject(p C)\nadd_executable(prog main.c value.c)",
        "CMakePresets.json": json.dumps({"version": 3, "configurePresets": [preset]}),
    }
    root = write_tree(tmp_path / "project", FILES | files)
    result = forced(root, "cmake --preset r && cmake --build b", "b/prog")
    assert result.applied["unroll"] and not result.as_built


def test_a_neighbouring_folder_gets_only_what_the_users_own_make_would_leave(tmp_path):
    write_tree(tmp_path / "lib", {"value.c": FILES["value.c"], "Makefile": "libv.a: value.o ; ar rc $@ $^"})
    root = write_tree(tmp_path / "app", {"main.c": FILES["main.c"]})
    command = "make -C ../lib CC=gcc && gcc main.c ../lib/libv.a -o prog"
    result = forced(root, command)
    assert result.applied["unroll"] and "--tree ../lib" in result.notes[0]
    assert shell(f"{command} && ./prog 2", root).endswith("68\n")


def test_workloads_on_source_files_run_in_a_copy(tmp_path):
    root = write_tree(tmp_path / "project", FILES | {"data": "1000"})
    before = state_of(root)
    options = {"sources": tuple(FILES), "train": "{bin} $(cat d*a) && rm d*a && touch new", "force": "unroll"}
    assert optimize(Settings.of(options | {"output": tmp_path / "fast"}), root, Progress()).verified
    assert state_of(root) == before


@x86_only
def test_a_program_without_the_c_library_is_refused_with_the_cause(tmp_path):
    start = 'void _start(void) { __asm__ volatile("syscall" :: "a"(60), "D"(0)); }'
    root = write_tree(tmp_path / "project", {"main.c": start})
    with pytest.raises(HotpaveError, match="profiling needs the C library"):
        forced(root, "gcc -O2 -nostdlib -static main.c -o prog")


def test_a_debugger_finds_the_class_of_an_object(tmp_path):
    source = """#include <cstdio>
        struct Base { virtual unsigned get(unsigned) = 0; };
        struct Derived : Base { unsigned k = 31; unsigned get(unsigned x) override; };
        unsigned Derived::get(unsigned x) { return x * k; }
        __attribute__((noinline)) void look(Base *b) { asm volatile("" :: "r"(b) : "memory"); }
        int main(int argc, char **) {
            Derived d; look(&d); while (argc < 99) argc = d.get(argc); printf("%d", argc); }"""
    root = write_tree(tmp_path / "project", {"a.cc": source})
    options = {
        "sources": "a.cc",
        "cflags": "-g",
        "train": "{bin}",
        "force": "peel",
        "output": tmp_path / "fast",
    }
    optimize(Settings.of(options), root, Progress())
    commands = ("set print object on", "break look", "run", "print *b", "info source")
    printed = output_of(need("gdb"), "-q", "-batch", *(f"-ex={each}" for each in commands), tmp_path / "fast")
    assert "(Derived) {" in printed and "Current source file is a.cc" in printed


LIBRARY = FILES | {
    "value.c": """long modulus(void); static long calls;
        __attribute__((noinline)) static long step(long x, long m) { return calls++, x * 33 % m; }
        long value(long n) { long x = 1, m = modulus(); while (n--) x = step(x, m); return x + !calls; }""",
    "modulus.c": "long modulus(void) { return 1021; }",
    "unused.c": "long missing(void); long unused(void) { return missing(); }",
}
ARCHIVE = "gcc -O2 -fPIC -c value.c modulus.c unused.c && ar rc libv.a *.o && gcc -O2 main.c -L. -lv -o prog"


def test_a_static_library_is_trained_through_a_program_and_links_with_gnu_ld(tmp_path):
    root = write_tree(tmp_path / "project", LIBRARY)
    result = forced(root, ARCHIVE, "libv.a", force="all", output=tmp_path / "libfast.a")
    assert result.verified and result.applied["unroll"] and result.outputs == (tmp_path / "libfast.a",)
    assert {"value.o", "modulus.o", "unused.o"} <= set(shell("ar t libfast.a", tmp_path).split())
    assert ".llvm." not in shell("nm libfast.a", tmp_path)
    (tmp_path / "own.c").write_text("long modulus(void) { return 100; }")
    for extra, printed in {"": "68\n", "own.c": "89\n"}.items():
        assert (
            shell(f"gcc -fuse-ld=bfd project/main.c {extra} -L. -lfast -o user && ./user 2", tmp_path)
            == printed
        )
    shell("gcc -shared -Wl,-z,defs,-u,value libfast.a -o user.so", tmp_path)
    assert (
        apply(result.recipe, tmp_path / "again.a", Progress()).outputs[0].read_bytes()
        == result.outputs[0].read_bytes()
    )


def test_a_static_library_that_several_programs_link_needs_one_named(tmp_path):
    root, command = write_tree(tmp_path / "project", LIBRARY), f"{ARCHIVE} && gcc main.c libv.a -o other"
    with pytest.raises(HotpaveError, match="Name one of other, prog with a further --binary"):
        forced(root, command, "libv.a")
    shell(command, root)
    result = forced(root, command, ["libv.a", "other"], output=None, install=True)
    assert result.outputs == (root / "libv.a",) and b"clang version" in (root / "libv.a").read_bytes()


def test_a_linker_script_that_chooses_sections_by_their_file_is_refused(tmp_path):
    script = "SECTIONS { .own : { *%s(.text*) } } INSERT AFTER .text;"
    root = write_tree(
        tmp_path / "project", FILES | {"a.ld": script % "value.o", "b.ld": script % "crtbegin.o"}
    )
    command = "gcc -O2 -c value.c && gcc -O2 main.c value.o -o prog -Wl,-T,"
    with pytest.raises(HotpaveError, match=r"a.ld chooses sections by the file name \*value.o"):
        forced(root, command + "a.ld")
    assert forced(root, command + "b.ld").verified


@x86_only
def test_data_that_the_linker_embeds(tmp_path):
    value = "extern char _binary_data_start[]; long value(long n) { return _binary_data_start[n % 3]; }"
    root = write_tree(tmp_path / "project", FILES | {"value.c": value, "data": "abc"})
    result = forced(root, "gcc -O2 *.c -Wl,-b,binary,data,-b,elf64-x86-64 -o prog")
    assert not result.as_built and output_of(result.outputs[0], 2) == "99\n"


@x86_only
def test_two_static_libraries_may_both_have_versions_of_an_inline_function(tmp_path):
    value = """__attribute__((noinline)) inline long spin(long n) {
            long x = 1; while (n--) x = x * 33 % 1021; return x; }
        extern "C" long value(long n) { return spin(n); }"""
    root = write_tree(tmp_path / "project", {"main.c": FILES["main.c"], "value.cc": value})
    command = "g++ -O2 -c value.cc && ar rc libv.a value.o && gcc main.c libv.a -o prog"
    assert forced(root, command, "libv.a", force="cpu-clone", output=tmp_path / "one.a").applied["cpu-clone"]
    renamed = (
        f"--redefine-sym={name}=other{name}"
        for name in shell("nm -gj one.a", tmp_path).split()
        if name.startswith("value")
    )
    shell(f"objcopy {' '.join(dict.fromkeys(renamed))} one.a other.a", tmp_path)
    assert shell("gcc project/main.c -u othervalue one.a other.a -o user && ./user 2", tmp_path) == "68\n"
