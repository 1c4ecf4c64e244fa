import pytest

from hotpave.ir import Module
from hotpave.toolchain.compile import generate_code
from support.fences import apply_everywhere, compiled, levels
from support.forcing import force
from support.kernels.crc import kernel, program, program_of
from support.machines import Specimen

GZIP = {"bits": 32, "polynomial": 0xEDB88320, "reflected": True}
KERNELS = {
    "gzip": kernel("gzip", "bytes", **GZIP),
    "bitwise": kernel("bitwise", "bits", **GZIP, index="unsigned"),
    "ogg": kernel("ogg", "unrolled", 32, 0x04C11DB7, reflected=False, index="int"),
    # In half the calls the running sum lies among the bytes that are summed.
    "in_memory": kernel("in_memory", "bytes", **GZIP)
    .replace(
        "uint32_t crc = start;",
        "uint32_t own, *volatile chosen = start & 2 && n > 99 ? (void *)((size_t)p + 60 & -4) : &own;",
    )
    .replace("size_t i = 0;", "size_t i = 0; uint32_t *at = chosen; *at = start;")
    .replace("crc", "*at"),
    "flac": kernel("flac", "slices", 16, 0x8005, reflected=False),
    "xz": kernel("xz", "slices", 64, 0xC96C5795D7870F42, reflected=True),
}


def test_every_style_is_folded_and_reads_only_its_buffer(tmp_path):
    forced = force(tmp_path, program_of(KERNELS), "crc", "{bin} 1", level=levels()[-1])
    assert [name for name in KERNELS if "crc" not in forced.changes(name)] == []
    for seed in (2, 3, 4):
        forced.agrees(seed)


def test_a_table_that_may_change_is_checked_each_time(tmp_path):
    kernels = {
        "gzip": kernel("gzip", "bytes", **GZIP, changing=True),
        "sliced": kernel("sliced", "slices", 32, 0x04C11DB7, reflected=False, changing=True),
    }
    forced = force(tmp_path, program_of(kernels), "crc", "{bin} 1")
    standards = [each.parameters.get("standard") for name in kernels for each in forced.candidates(name)]
    assert (standards, forced.applied["crc"]) == (["crc-32", "crc-32/bzip2"], 2)
    for seed in (2, 3):
        forced.agrees(seed)


def test_random_checksums(tmp_path):
    forced = force(tmp_path, program(1), "crc", "{bin} 1")
    assert forced.applied["crc"] >= 2
    forced.agrees(2)


def test_aarch64(tmp_path):
    specimen = Specimen(tmp_path, program_of(KERNELS), "aarch64", flags=["-flto=thin"])
    module, outputs = Module.parse(specimen.code.bitcode), []
    for name in ("original", "folded"):
        if name == "folded":
            assert apply_everywhere(module, "crc")[1] == len(KERNELS)
        binary = specimen.link(name, generate_code(module.bitcode(), *specimen.code.llc_flags))
        outputs.append(specimen.run(binary, 2))
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (kernel("f", "bytes", **GZIP, spoiled=True), "constant, linear tables"),
        (kernel("f", "bytes", **GZIP, changing=True).replace("[8][256]", "[1][255]"), "constant, linear"),
        (kernel("f", "bytes", **GZIP).replace("; left;", "; left && p[i];"), None),
        (kernel("f", "bytes", **GZIP).replace("i += 1", "i += 2"), None),
    ],
    ids=["one wrong entry", "short table", "early exit", "gaps"],
)
def test_near_misses_are_left_alone(source, reason):
    findings, changed = apply_everywhere(
        compiled(f"#include <stdint.h>\n#include <stddef.h>\n{source}"), "crc"
    )
    assert not changed
    assert not reason or reason in findings["f"][0].obstacle
