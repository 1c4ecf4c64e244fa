"""Random CRCs: any width, polynomial and bit order, taken a bit, a byte or several bytes at a time."""

import random

STYLES = ("bits", "bytes", "unrolled", "slices")

_DRIVER = r"""
__attribute__((optnone, noinline)) int main(int argc, char **argv) {
    enum { ROOM = 1 << 16 };
    uint64_t seed = atoi(argv[1]), state = seed;
    uint8_t *data = (uint8_t *)mmap(0, 3 * ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + ROOM;
    mprotect(data, ROOM, PROT_READ | PROT_WRITE);
    for (int i = 0; i < ROOM; i++) data[i] = (state = state * 6364136223846793005ULL + 1442695040888963407ULL) >> 56;
    for (int round = 0; round < 60; round++) {
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        size_t length = seed == 1 ? 20000 : (state >> 33) % (round % 3 ? 3000 : 20000);
        const uint8_t *start = round % 2 ? data : data + ROOM - length;
        for (int k = 0; kernels[k]; k++) printf("%llx\n", (unsigned long long)kernels[k](start, length, state));
    }
}
"""


def _tables(bits, polynomial, reflected):
    """For a byte that 0 to 7 zeros follow."""

    def after_byte(crc):
        for _ in range(8):
            out, crc = (crc & 1, crc >> 1) if reflected else (crc >> bits - 1, crc << 1 & (1 << bits) - 1)
            crc ^= out * polynomial
        return crc

    tables = [[after_byte(byte if reflected else byte << bits - 8) for byte in range(256)]]
    while len(tables) < 8:
        tables.append(list(map(after_byte, tables[-1])))
    return tables


def kernel(
    name,
    style,
    bits,
    polynomial,
    *,
    reflected,
    spoiled=False,
    changing=False,
    index="size_t",
    in_memory=False,
):
    """`uint64_t name(const uint8_t *p, size_t n, uint64_t start)`. A spoiled table has one wrong entry.

    A changing one is a variable, and has such an entry in some calls. A sum `in_memory` sometimes lies in the buffer.
    """
    kind, tables = f"uint{bits}_t", _tables(bits, polynomial, reflected)
    tables[0][201] ^= spoiled
    rows = ", ".join("{" + ", ".join(f"{entry}U" for entry in table) + "}" for table in tables)

    def byte(at):
        if reflected:
            return f"crc = table[0][(crc ^ p[{at}]) & 255] ^ (uint64_t)crc >> 8;"
        return f"crc = table[0][crc >> {bits - 8} ^ p[{at}]] ^ crc << 8;"

    if reflected:
        by_bits = (
            f"crc ^= p[i]; for (int k = 0; k < 8; k++) crc = crc >> 1 ^ ({polynomial}U & -({kind})(crc & 1));"
        )
    else:
        step = f"crc >> {bits - 1} ? crc << 1 ^ {polynomial}U : crc << 1"
        by_bits = f"crc ^= ({kind})p[i] << {bits - 8}; for (int k = 0; k < 8; k++) crc = {step};"
    own = [f"(uint8_t)(crc >> {8 * k if reflected else bits - 8 - 8 * k})" for k in range(bits // 8)] + [
        "0"
    ] * 8
    size, body = {
        "bits": (1, by_bits),
        "bytes": (1, byte("i")),
        "unrolled": (3, " ".join(byte(f"i + {k}") for k in range(3))),
        "slices": (
            8,
            "crc = " + " ^ ".join(f"table[{7 - k}][p[i + {k}] ^ {own[k]}]" for k in range(8)) + ";",
        ),
    }[style]
    declared = f"{kind} crc = start;"
    if in_memory:
        declared = (
            f"static {kind} own, *volatile place; {kind} *sum;"
            f" place = start % 3 || n < 40 ? &own : ({kind} *)((uintptr_t)p + n - 20 & -8); *(sum = place) = start;"
        )
        body = body.replace("crc", "(*sum)")
    return f"""__attribute__((noinline)) uint64_t {name}(const uint8_t *p, size_t n, uint64_t start) {{
    static {"" if changing else "const"} {kind} table[8][256] = {{{rows}}};
    {"if (start % 4 == 1) table[0][77] ^= 1;" if changing else ""}
    {declared}
    {index} i = 0;
    for (size_t left = n / {size}; left; left--, i += {size}) {{ {body} }}
    return {"*sum" if in_memory else "crc"} + i;
}}"""


def program_of(kernels):
    """The C text for kernels by their names."""
    headers = [f"#include <{name}.h>" for name in ("stdint", "stdio", "stdlib", "sys/mman")]
    listed = f"uint64_t (*kernels[])(const uint8_t *, size_t, uint64_t) = {{{', '.join(kernels)}, 0}};"
    return "\n".join([*headers, *kernels.values(), listed, _DRIVER])


def program(seed, count=3):
    rng, kernels = random.Random(seed), {}
    for name in (f"kernel{i}" for i in range(count)):
        bits, reflected = rng.choice([8, 16, 32, 32, 64]), rng.random() < 0.5
        polynomial = rng.getrandbits(bits) | (1 << bits - 1 if reflected else 1)
        if changing := rng.random() < 0.3:
            bits, polynomial, reflected = rng.choice([(32, 0xEDB88320, True), (32, 0x04C11DB7, False)])
        options = {
            "changing": changing,
            "spoiled": rng.random() < 0.15,
            "index": rng.choice(["size_t", "int", "unsigned"]),
            "in_memory": rng.random() < 0.2,
        }
        kernels[name] = kernel(name, rng.choice(STYLES), bits, polynomial, reflected=reflected, **options)
    return program_of(kernels)
