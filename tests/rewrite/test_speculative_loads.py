import re

import pytest

from hotpave.toolchain.compile import generate_code
from support.fences import apply_everywhere, compiled

TARGETS = ["--target=x86_64-linux-gnu", "--target=aarch64-linux-gnu"]
SCAN = "long f(char *a) { long i = 0; while (a[i] == 1) i++; return i; }"


@pytest.mark.parametrize("target", TARGETS)
def test_the_code_generator_knows_that_the_load_reads_memory(target):
    module = compiled(SCAN, target)
    assert apply_everywhere(module, "widen")[1] == 1
    machine_code = generate_code(module.bitcode(), "-stop-after=finalize-isel", "-filetype=asm").decode()
    assert re.search(r"INLINEASM .*mayload", machine_code)


@pytest.mark.parametrize(("flags", "mask"), [(TARGETS[:1], 4095), (TARGETS[1:], 15)])
def test_the_guard_keeps_to_the_granule(flags, mask):
    module = compiled(SCAN, *flags)
    apply_everywhere(module, "widen")
    assert [
        each.operands[1].integer for each in module.function("f").instructions if each.opcode == "and"
    ] == [mask]


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (("--target=riscv64-linux-gnu",), "only on x86-64 and AArch64"),
        ((TARGETS[0], "-mno-sse"), "may not use vector registers"),
        ((TARGETS[0], "-mno-implicit-float"), "may not use vector registers"),
        ((TARGETS[0], "-mlvi-hardening"), "hardened"),
        ((TARGETS[1], "-mspeculative-load-hardening"), "hardened"),
        ((TARGETS[1], "-mstrict-align"), "aligned"),
    ],
)
def test_other_targets_and_flags_that_forbid_such_loads_are_refused(flags, reason):
    findings, changed = apply_everywhere(compiled(SCAN, *flags), "widen")
    assert not changed
    assert reason in findings["f"][0].obstacle


@pytest.mark.parametrize("space", ["", "__seg_gs"])
@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("prefetch", "s += b[a[i]];"),
        ("migrate", "a[0] += b[i]; if (b[i] & 1) a[1] += 3; b[i] = 1;"),
    ],
)
def test_no_load_loses_its_segment(name, body, space):
    loop = f"long s = 0; for (long i = 0; i < n; i++) {{ {body} }} return s;"
    module = compiled(f"long f(int {space} *a, int *b, long n) {{ {loop} }}", TARGETS[0], "-fno-unroll-loops")
    apply_everywhere(module, name)
    assert any(call.asm for call in module.function("f").calls) != bool(space)
