"""Hand-written builds: what they may do, and what may not happen to the user's tree."""

import platform

import pytest

from hotpave.model.errors import HotpaveError
from support.projects import (
    Notes,
    captured,
    compile_all,
    compile_program,
    ir_of,
    needs_mounts,
    output_of,
    shell,
    state_of,
)
from support.tools import need, x86_only

MAIN = '#include <stdio.h>\nint value(void);\nint main(void) { printf("%d\\n", value()); }\n'
FILES = {"main.c": MAIN, "value.c": "int value(void) { return 7; }\n"}


@pytest.fixture
def build(project, tmp_path):
    """Captures a build of `prog`, and returns its IR and what the replayed program prints.

    Afterwards, `build.kept` has the files that stay as built.
    """

    def run(command, files=(), progress=None):
        root = project(FILES | dict(files))
        result = captured(root, tmp_path / "scratch", progress, build=command, binaries=("prog",))
        run.kept = {file.name: file.kept for file in result.programs[0].files if file.kept}
        binaries = compile_all(result, tmp_path / "out")
        return ir_of(result.programs[0]), output_of(result, binaries, "./prog", tmp_path)

    return run


def test_a_built_tree_is_built_again_and_left_alone(project, tmp_path, either_way):
    makefile = "prog: main.o value.o\n\t/usr/bin/gcc -o $@ $^\n%.o: %.c\n\tgcc -g -O2 -c $<\n"
    root = project(FILES | {"Makefile": makefile})
    shell("make", root)
    before = state_of(root)
    results = []
    for name in ("first", "second"):
        command = f"make && rm main.c && touch '{root}/new'"
        result = captured(root, tmp_path / name, build=command, binaries=("prog",))
        (program,) = result.programs
        binary = compile_all(result, tmp_path / name / "out")["prog"].read_bytes()
        assert "define dso_local i32 @value" in ir_of(program)
        assert str(root).encode() in binary and str(tmp_path / name).encode() not in binary
        results.append((ir_of(program), binary))
    assert results[0] == results[1]
    assert state_of(root) == before


def test_gcc_flags_warnings_as_errors_ccache_and_response_files(build):
    need("ccache")
    options = "-Wall -Werror -Wno-unused -Wno-implicit -Wno-builtin-declaration-mismatch -Wlogical-op"
    options += " -fipa-pta -fno-tree-loop-im -flto=auto -ffat-lto-objects '-DN=3 + 4'"
    old = "value() { int unused; if ((N == 0)) return 0; return abs(N); }"
    command = "ccache gcc @options -c value.c && echo value.o > inputs && gcc main.c -Wl,@inputs -o prog"
    text, output = build(command, {"options": options, "value.c": old})
    assert output == "7\n" and "define dso_local i32 @value" in text


@pytest.mark.parametrize("flag", ["-fsso-struct=big-endian", "-specs=own.specs", "-ffloat-store", "-fno-lto"])
def test_a_file_whose_flag_has_a_meaning_stays_as_built(build, flag):
    assert build(f"gcc {flag} -c value.c && gcc main.c value.o -o prog", {"own.specs": ""})[1] == "7\n"
    assert list(build.kept) == ["value.c"] and flag.partition("=")[2] in build.kept["value.c"]


@x86_only
def test_gccs_spellings_of_tuning_flags(build):
    flags = "-falign-functions=32:25:16 -mtune=intel -Wa,-mbranches-within-32B-boundaries --param max-unroll-times=2"
    assert build(f"gcc -O2 {flags} main.c value.c -o prog")[1] == "7\n" and not build.kept


def test_with_gccs_lto_a_file_can_still_stay_as_built(build):
    nested = "int value(void) { int inner(void) { return 7; } return inner(); }"
    assert build("gcc -O2 -flto -c *.c && gcc -O2 -flto *.o -o prog", {"value.c": nested})[1] == "7\n"
    assert list(build.kept) == ["value.c"] and "clang does not compile it" in build.kept["value.c"]


def test_flags_in_cc_are_kept(build, monkeypatch):
    monkeypatch.setenv("CC", "ccache /usr/bin/gcc -DN=9")
    assert build("$CC main.c value.c -o prog", {"value.c": "int value(void) { return N; }"})[1] == "9\n"


@pytest.mark.parametrize(
    ("attribute", "reason"),
    [('symver("value@@V1")', "attribute symver"), ('optimize("wrapv")', "about wrapv")],
)
def test_a_file_whose_attribute_has_a_meaning_stays_as_built(build, attribute, reason):
    files = {
        "value.c": f"__attribute__(({attribute})) int other(void) {{ return 7; }}",
        "plain.c": FILES["value.c"],
    }
    files["value.c"] = files["value.c"].replace("value@@", "more@")
    assert build("gcc -w main.c value.c plain.c -o prog", files)[1] == "7\n"
    assert list(build.kept) == ["value.c"] and reason in build.kept["value.c"]


@pytest.mark.parametrize("archive", ["ar rc", "ar rcT"])
def test_archives_that_mix_assembly_and_c(build, archive):
    files = {
        "value.c": "extern int seven; int extra; int value(void) { return seven + extra; }",
        "a/a long name for data.S": ".data\n.globl seven\nseven: .long 7\n",
        "a/value.c": "extern int extra; __attribute__((constructor)) static void f(void) { extra = 10; }",
    }
    command = f"""cc -c value.c && cd a && cc -c *.S value.c && {archive} libx.a a*.o ../value.o value.o &&
        ranlib libx.a && cd .. && cc main.c -L"$PWD/a" -Wl,--whole-archive -lx -Wl,--no-whole-archive -o prog"""
    text, output = build(command.replace("ar rc ", "ar qc "), files)
    assert output == "17\n" and "define dso_local i32 @value" in text


@pytest.mark.parametrize("linker", ["ld -r", "cc -r -nostdlib"])
def test_a_partial_link_is_taken_apart(build, linker):
    text, output = build(f"cc -c main.c value.c && {linker} main.o value.o -o all.o && cc all.o -o prog")
    assert output == "7\n" and "define dso_local i32 @value" in text


def test_objcopy_keeps_its_effect_and_the_object_is_named(build):
    command = (
        "cc -Dvalue=old -c value.c && objcopy --redefine-sym old=value value.o && cc main.c value.o -o prog"
    )
    assert build(command)[1] == "7\n"
    assert list(build.kept) == ["value.o"]


def test_a_tool_of_the_build_makes_a_source(project, tmp_path, either_way):
    tool = '#include <stdio.h>\nint main(void) { puts("int value(void) { return 8; }"); }'
    root = project({"main.c": MAIN, "tool.c": tool})
    command = "$CC tool.c -o tool && ./tool > made.c && $CC main.c made.c -o a && cp a prog && strip prog"
    result = captured(root, tmp_path / "scratch", build=command, binaries=("prog",))
    binary = compile_all(result, tmp_path / "out")["prog"]
    assert shell(binary) == "8\n" and b".symtab" not in binary.read_bytes()
    assert "return 8" in result.read_source(root / "made.c") and "return 8" in result.read_source("made.c")


@x86_only
def test_flags_of_one_file_stay_with_it(build):
    files = {"wide.c": "__attribute__((used)) int wide(void) { return 1; }"}
    text, _ = build("cc -O0 -c value.c && cc -mavx2 -c wide.c && cc -O2 main.c value.o wide.o -o prog", files)
    groups = [line for line in text.splitlines() if line.startswith("attributes") and "uwtable" in line]
    assert sorted(("optnone" in line, "+avx2" in line) for line in groups) == [(0, 0), (0, 1), (1, 0)]


def test_a_build_with_no_optimization_at_all_is_optimized(build):
    notes = Notes()
    text, _ = build("mkdir once && cc -O0 main.c value.c -o prog", progress=notes)
    assert "optnone" not in text and "-O0" in notes.text


def test_a_program_that_links_only_when_optimized(project, tmp_path):
    inline = "inline int seven(void) { return 7; }\nint value(void) { return seven(); }"
    root = project(FILES | {"value.c": inline})
    result = captured(root, tmp_path / "scratch", build="cc -O2 *.c -o prog && ./prog", binaries=("prog",))
    assert shell(compile_all(result, tmp_path / "out", "default<O2>")["prog"]) == "7\n"


def test_feature_checks_see_a_plain_compiler(build):
    files = {"conftest.c": 'void f(void) { __asm__("no_such_instruction"); }'}
    assert build("! cc -c conftest.c && cc -S value.c && cc main.c value.s -o prog", files)[1] == "7\n"


def test_static_links_weak_symbols_asm_labels_and_wrap(build):
    files = {
        "weak.c": "__attribute__((weak)) int value(void) { return 0; }",
        "value.c": """int label(void) __asm__("other.name"); int label(void) { return 5; }
            extern int absent(void) __attribute__((weak)); int getpid(void);
            int __wrap_getpid(void) { return 2; }
            int value(void) { return absent ? 0 : label() + getpid(); }""",
    }
    assert build("cc -static -Wl,--wrap=getpid weak.c main.c value.c -o prog", files)[1] == "7\n"


def test_a_plugin_calls_back_into_the_program(build, tmp_path):
    files = {
        "value.c": """#include <dlfcn.h>
            int host(void) { return 6; }
            int value(void) { return ((int (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "plugin"))(); }""",
        "plugin.c": "int host(void); int plugin(void) { return host() + 1; }",
    }
    assert (
        build("cc -shared -fPIC plugin.c -o plugin.so && cc -rdynamic main.c value.c -o prog", files)[1]
        == "7\n"
    )
    assert (tmp_path / "out" / "plugin.so").exists()


def test_names_that_only_inline_assembly_uses(project, tmp_path):
    store = (
        "movl $7, seven(%%rip)"
        if platform.machine() == "x86_64"
        else "adrp x0, seven; mov w1, 7; str w1, [x0, :lo12:seven]"
    )
    call = "call" if platform.machine() == "x86_64" else "b"
    value = f"""int seven; void unseen(void) {{}}
        __attribute__((used)) void never(void) {{ __asm__("{call} unseen"); }}
        int value(void) {{ __asm__ volatile("{store}" ::: "memory", "0", "1"); return seven; }}"""
    root = project(FILES | {"value.c": value.replace('"0", "1"', '"cc"' if call == "call" else '"x0", "x1"')})
    for number, source in enumerate([{"files": tuple(FILES)}, {"build": "cc *.c -o p", "binaries": ("p",)}]):
        (program,) = captured(root, tmp_path / str(number), **source).programs
        assert shell(compile_program(program, tmp_path / "binary", "default<O2>")) == "7\n"


def test_other_programs_of_the_build_do_not_count(build, tmp_path):
    other = "cc -g -fsanitize=undefined main.c value.c -o other"
    assert build(f"{other} && cc main.c value.c -o prog")[1] == "7\n"
    assert b".debug_line" not in (tmp_path / "out" / "prog").read_bytes()


def interface(library):
    symbols = shell(f"nm -D --defined-only --with-symbol-versions '{library}'").splitlines()
    names = {line.split(maxsplit=1)[1] for line in symbols if " A " not in line}
    return names, [
        line.split()[-1] for line in shell(f"readelf -d '{library}'").splitlines() if "SONAME" in line
    ]


def test_a_library_keeps_its_interface_and_is_optimized_with_its_program(project, tmp_path, either_way):
    library = """int old(void) { return 1; } int new(void) { return 7; } int inner(void) { return 0; }
        __asm__(".symver old,value@V1"); __asm__(".symver new,value@@V2");
        int table[4]; __thread int own; __attribute__((weak)) void hook(void) {} int helper(void);
        __attribute__((visibility("hidden"))) int secret(void) { return helper(); }"""
    script = "V1 { global: value; table; own; hook; missing; local: *; }; V2 { global: value; } V1;"
    root = project(FILES | {"value.c": library, "map": script, "helper.c": "int helper(void) { return 0; }"})
    command = """cc -fPIC -c helper.c && ar rc libh.a helper.o && mkdir -p lib &&
        cc -shared -fPIC value.c libh.a -Wl,-soname,libv.so.1,--version-script=map -o v &&
        mv v lib/libv.so.1.0 && ln -sf libv.so.1.0 lib/libv.so.1 && ln -sf libv.so.1 lib/libv.so &&
        cc main.c -Llib -lv -Wl,-rpath,"$PWD/lib" -o prog"""
    result = captured(root, tmp_path / "scratch", build=command, binaries=("prog",))
    assert [(p.name, p.is_library) for p in result.programs] == [("prog", False), ("lib/libv.so.1.0", True)]
    binaries = compile_all(result, tmp_path / "out", "default<O2>")
    assert output_of(result, binaries, "./prog", tmp_path) == "7\n"
    assert f"[{root}/lib]" in shell(f"readelf -d {binaries['prog']}")
    shell(command, root)
    assert interface(binaries["lib/libv.so.1.0"]) == interface(root / "lib/libv.so.1.0")


def test_an_excluded_archive_stays_unexported(project, tmp_path):
    files = {
        "user.c": "int value(void); int user(void) { return value(); }",
        "table.s": ".data\n.quad value\n",
    }
    command = """cc -fPIC -c value.c && ar rc libv.a value.o &&
        cc -shared -fPIC user.c table.s libv.a -Wl,--exclude-libs,ALL -o user.so"""
    result = captured(project(FILES | files), tmp_path / "scratch", build=command, binaries=("user.so",))
    assert interface(compile_all(result, tmp_path / "out")["user.so"])[0] == {"T user"}


def test_a_library_without_soname_is_asked_for_by_its_path(project, tmp_path):
    needs_mounts(tmp_path)
    root = project(FILES)
    command = 'cc -shared -fPIC value.c -o v.so && cc main.c "$PWD/v.so" -o prog'
    result = captured(root, tmp_path / "scratch", build=command, binaries=("prog",))
    binaries = compile_all(result, tmp_path / "out")
    assert f"[{root}/v.so]" in shell(f"readelf -d {binaries['prog']}")
    assert output_of(result, binaries, "./prog", tmp_path) == "7\n"


def test_a_build_folder_outside_the_project(project, tmp_path, either_way):
    root = project(FILES, "source")
    project({"seven.h": ""}, "neighbour")
    command = "cd ../build && cc -include ../neighbour/seven.h ../source/*.c -o prog"
    source = {"build": command, "binaries": ("../build/prog",)}
    with pytest.raises(HotpaveError, match="--tree"):
        captured(root, tmp_path / "refused", **source)
    result = captured(root, tmp_path / "scratch", trees=("../build",), **source)
    assert output_of(result, compile_all(result, tmp_path / "out"), "../build/prog", tmp_path) == "7\n"
    del result
    assert not (tmp_path / "build").exists()


def test_absolute_links_do_not_lead_out_of_the_copy(project, tmp_path, either_way):
    root = project(FILES | {"real/file": ""})
    (root / "bin").symlink_to(root / "real")
    before = state_of(root)
    result = captured(root, tmp_path / "scratch", build="cc *.c -o bin/prog", binaries=("bin/prog",))
    assert output_of(result, compile_all(result, tmp_path / "out"), "real/prog", tmp_path) == "7\n"
    assert state_of(root) == before


EMBEDS_ITS_PATH = {
    "build": """cc -DHERE="\\"$PWD\\"" here.c -o prog""",
    "binaries": ("prog",),
}
HERE = {"here.c": "#include <stdio.h>\nint main(void) { puts(HERE); }"}


def test_the_build_sees_the_trees_own_path(project, tmp_path):
    needs_mounts(tmp_path)
    root = project(HERE)
    result = captured(root, tmp_path / "scratch", **EMBEDS_ITS_PATH)
    assert shell(compile_all(result, tmp_path / "out")["prog"]) == f"{root}\n"


def test_without_mounts_paths_are_refused_with_the_way_out(project, tmp_path, monkeypatch):
    monkeypatch.setenv("HOTPAVE_NO_MOUNTS", "1")
    root = project(HERE, "project")
    with pytest.raises(HotpaveError, match=r"writes its own folder's path into prog.*user namespaces"):
        captured(root, tmp_path / "first", **EMBEDS_ITS_PATH)
    with pytest.raises(HotpaveError, match="writes its own folder's path into prog"):
        command = (
            'cc -shared -xc /dev/null -o v.so && cc -DHERE=0 here.c -Wl,--no-as-needed "$PWD/v.so" -o prog'
        )
        captured(root, tmp_path / "library", build=command, binaries=("prog",))
    (root / "Makefile").write_text(f"all:\n\trm {root}/here.c\n")
    with pytest.raises(HotpaveError, match=r"Makefile names the path.*user namespaces"):
        captured(root, tmp_path / "second", build="make", binaries=("prog",))
    assert (root / "here.c").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("seq 100; echo no rule >&2; exit 2", r"failed with status 2:(.|\n)*100\n +no rule"),
        ("cc -Dvalue=+ -c main.c; seq 100; exit 2", r"error: expected(.|\n)*\.\.\.(.|\n)*100"),
        ("cc *.c -o other", "did not make prog. It made other"),
        ("cc -c value.c && ar rc prog value.o", "static library, which is trained through one program"),
        ("cp /bin/sh prog", "did not see the build link prog"),
        ("cc -fsanitize=address *.c -o prog", "sanitizer"),
        ("cc *.c -o prog && cat main.c >> prog", "adds data to prog after linking"),
    ],
)
def test_bad_builds_name_their_cause(build, command, message):
    with pytest.raises(HotpaveError, match=message):
        build(command)
