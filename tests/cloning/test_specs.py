"""What is wrong with a spec is said by name."""

import re

import pytest

from hotpave.cloning.flags import _SWITCHES, parse_flags
from hotpave.cloning.specs import load_spec
from hotpave.model.errors import HotpaveError
from hotpave.toolchain.compile import generate_code, optimize
from support.cloning import cloned
from support.tools import x86_only

SPEC = '# größe\nmonitor = true\n[[clone]]\nfunction = "f"\noptions = [\n  "-O3",\n  "-Os",\n]\n'


def loaded(folder, content):
    (folder / "spec.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_spec(folder / "spec.toml")


def test_line_ends_and_a_byte_order_mark_make_no_difference(tmp_path):
    assert loaded(tmp_path, "\ufeff" + SPEC.replace("\n", "\r\n")) == loaded(tmp_path, SPEC)
    assert loaded(tmp_path, SPEC).clone[0].clones == ("-O3", "-Os")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SPEC + "sufix = 'x'", "'sufix'; did you mean suffix"),
        (SPEC.replace("[[clone]]", "[[clones]]"), "'clones'; did you mean clone"),
        ("[monitor]\nevent = []", "'event'; did you mean events"),
        (SPEC + "select = 'round-robbin'", "did you mean round-robin"),
        (SPEC + "select = 'fixed'\nuse = 2", "from 0 to 1"),
        (SPEC + "copies = 1000000000", "1 to 1000 clones"),
        (SPEC + "suffix = 'a b'", "suffix"),
        (SPEC + "counters = ['time']", 'go with select = "learned"'),
        ("[[hook]]\nfunction = 'f'\ncall = 'h'\nat = 'start'", "'start' is no place"),
        ("[[clone]]\noptions = []", "function: Field required"),
        ("clone = 3", "clone"),
        ("[[clone]", "line 1"),
        (b"\xff\xfe\x00", "spec.toml"),
    ],
)
def test_a_bad_spec(tmp_path, content, message):
    with pytest.raises(HotpaveError, match=message):
        loaded(tmp_path, content)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("-fomit-frame-pointer -fno-omit-frame-pointer", "frame pointers"),
        ("-fno-asynchronous-unwind-tables -fno-exceptions", "unwind tables"),
        ("-fpcc-struct-return -fshort-enums -m32 -mno-sse2 -mabi=ms -march=armv8-a+nofp", "ABI"),
        ("-fstrict-aliasing -fno-strict-aliasing -ffast-math -Ofast -ffp-contract=fast -fwrapv", "meaning"),
        ("-fno-stack-protector", "hardening"),
        ("-mllvm=-frame-pointer=none -mllvm=-fp-contract=fast -mllvm=-mattr=+avx2", "not known to only tune"),
    ],
)
def test_a_flag_that_changes_more_than_speed_is_refused_by_name(flags, reason):
    for flag in flags.split():
        with pytest.raises(HotpaveError, match=f"{re.escape(flag.removeprefix('-mllvm='))}.*{reason}"):
            parse_flags(f"-O2 {flag}")


def test_the_last_of_two_flags_counts():
    flags = parse_flags(
        "-O1 -fno-unroll-loops -O2 -funroll-loops -mllvm -unroll-count=2 -mllvm -unroll-count=4"
    )
    assert (flags.pipeline, flags.llvm_options) == ("default<O2>", ["-unroll-count=4"])


FILES = {
    "a.c": "typedef float wide __attribute__((vector_size(32)));\nwide spread(float x) { return (wide){x}; }\n"
    "static int edges(int x) { return x; }\nvoid *caller(void) { return __builtin_return_address(0); }\n"
    "int other(void);\nint main(void) { return edges(other()) + spread(0)[0] + !caller(); }\n",
    "b.c": "static int edges(void) { return 0; }\nint other(void) { return edges(); }\n",
}


@pytest.mark.parametrize(
    ("clone", "message"),
    [
        ("function = 'main'", "main cannot be cloned"),
        ("function = 'edgse'", "no function named 'edgse'; did you mean edges"),
        ("function = 'edges'", r"may be any of edges in .*a\.c, edges in .*b\.c"),
        ("function = 'caller'", "inspects its own stack frame"),
        ("function = 'other'\noptions = '-fno-unrol-loops'", "did you mean -fno-unroll-loops"),
        ("function = 'other'\noptions = '-march=nothing'", "cannot have -march=nothing"),
        ("function = 'other'\noptions = '-passes=nothing'", "cannot have the pass 'nothing'"),
        ("function = 'other'\noptions = '-passes=gvn<nothing>'", "(?s)other does not compile.*nothing"),
        ("function = 'other'\nselect = 'adaptiv'", "no selector named 'adaptiv'; did you mean adaptive"),
        ("function = 'other'\nselect = 'learned'", "needs workloads"),
        pytest.param("function = 'spread'\noptions = '-mavx2'", "would change the ABI", marks=x86_only),
    ],
)
def test_a_clone_that_cannot_be_made(tmp_path, clone, message):
    with pytest.raises(HotpaveError, match=message):
        cloned(tmp_path, FILES, f"[[clone]]\n{clone}\n")
    assert not (tmp_path / "prog").exists()


@pytest.mark.parametrize("prefix", ["-f", "-fno-"])
def test_llvm_knows_the_options_behind_every_switch(prefix):
    flags = parse_flags(" ".join(["-falign-loops=32", *(prefix + name for name in _SWITCHES)]))
    bitcode = optimize(b"define void @f() { ret void }", flags.pipeline, *flags.llvm_options)
    assert generate_code(bitcode, *flags.llc_options)
