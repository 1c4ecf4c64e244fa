"""Random records that are written field by field, and then read whole or copied, at times onto themselves."""

from support.kernels.specialize import whole_program

_WIDTHS = {1: "uint8_t", 2: "uint16_t", 4: "uint32_t", 8: "uint64_t"}
_READ_AS = {2: "uint16_t", 4: "float", 8: "uint64_t", 16: "unsigned __int128", 32: "lanes"}


def _kernel(name, rng):
    size = rng.choice([4, 6, 8, 12, 16, 16, 23, 32, 64])
    widths = [rng.choice([width for width in _WIDTHS if width < size]) for _ in range(rng.randint(1, 3))]
    stores = " ".join(
        f"{{ {_WIDTHS[width]} field = s; memcpy(to + {rng.randrange(size - width + 1)}, &field, {width}); }}"
        for width in widths
    )
    kind = _READ_AS[max(each for each in _READ_AS if each <= size)]
    return f"""
KERNEL uint64_t {name}(unsigned char *bytes, const uint8_t *places, long n, long apart) {{
    typedef uint32_t lanes __attribute__((vector_size(32)));
    uint64_t s = 1;
    for (long i = 0; i < n; i++) {{
        unsigned char *to = bytes + 100 + places[2 * i], *from = bytes + 100 + places[2 * i + 1];
        {stores}
        {kind} whole;
        memcpy(&whole, from, sizeof whole);
        memmove(from + apart, from, {size});
        whole += whole;
        memcpy(bytes, &whole, sizeof whole);
        s = s * 31 + bytes[i % sizeof whole] * {int(kind != "float")} + from[apart + i % {size}];
    }}
    return s;
}}
KERNEL void run_{name}(void) {{
    static unsigned char bytes[600];
    static uint8_t places[400];
    uint64_t sum = 0;
    for (int round = 0; round < 60; round++) {{
        for (int i = 0; i < 600; i++) bytes[i] = next();
        for (int i = 0; i < 400; i++) places[i] = training && i % 2 ? places[i - 1] : next() % 200;
        sum = sum * 31 + {name}(bytes, places, 200, training ? 64 : (long)(next() % 41) - 20);
        for (int i = 64; i < 600; i++) sum = sum * 3 + bytes[i];
    }}
    printf("{name} %llu\\n", (unsigned long long)sum);
}}
"""


def program(seed):
    return whole_program(seed, _kernel, 3)
