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


def test_a_recursion_and_a_small_thread_have_room(tmp_path):
    source = f"""
    #include <limits.h>
    #include <pthread.h>
    #include <stdint.h>
    #include <stdio.h>
    #include <stdlib.h>
    {kernel("page", "bytes", **GZIP).replace("noinline", "always_inline")}
    {KERNELS["xz"]}
    _Alignas(4096) uint8_t data[20000], *volatile aligned = data;
    __attribute__((noinline)) uint64_t walk(uint64_t sum, int depth) {{
        sum = page(__builtin_assume_aligned(aligned, 4096), 4000, sum);
        return depth ? walk(sum, depth - 1) / 3 + sum : sum;
    }}
    void *work(void *sum) {{
        volatile char used[4096];
        used[(size_t)sum % 4096] = 1;
        return (void *)(xz(data, sizeof data, (size_t)sum) + used[(size_t)sum % 4096]);
    }}
    int main(int argc, char **argv) {{
        for (int i = 0; i < sizeof data; i++) data[i] = rand();
        void *sum = (void *)walk(1, atoi(argv[1]));
        for (int i = 0; i < 20; i++) sum = work(sum);
        pthread_attr_t small;
        pthread_t thread;
        pthread_attr_init(&small), pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
        if (argc > 2) pthread_create(&thread, &small, work, sum), pthread_join(thread, &sum);
        printf("%p", sum);
    }}
    """
    forced = force(tmp_path, source, "crc", "{bin} 50", level=levels()[-1])
    assert all("crc" in forced.changes(name) for name in ("walk", "xz"))
    forced.agrees(1, "thread")
    forced.agrees(8000)


def test_aarch64(tmp_path):
    specimen = Specimen(tmp_path, program_of(KERNELS), "aarch64", flags=["-flto=thin"])
    module, outputs = Module.parse(specimen.code.bitcode.read_bytes()), []
    for name in ("original", "folded"):
        if name == "folded":
            assert apply_everywhere(module, "crc")[1] == len(KERNELS)
        binary = specimen.link(name, generate_code(module.bitcode(), *specimen.code.llc_flags))
        outputs.append(specimen.run(binary, 2))
    assert outputs[0] == outputs[1]


def test_vector_registers_may_be_forbidden():
    source = f"#include <stdint.h>\n#include <stddef.h>\n{KERNELS['gzip']}"
    assert apply_everywhere(compiled(source), "crc")[1] == 1
    assert apply_everywhere(compiled(source, "-mno-implicit-float"), "crc")[1] == 0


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
