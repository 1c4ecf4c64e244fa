"""The loops of loops.py with inline assembly in them, and with callees that preserve vector registers."""

from random import Random

from fuzz import loops
from fuzz.cases import Case, File, can_run_avx2
from fuzz.idioms import WORDS

_X86 = r"""
#define SWAP(value) __asm__("bswapq %0" : "+r"(value))
#define BUMP(cell) __asm__("incb %0" : "+m"(*(u8 *)&(cell)) : : "cc")
#define BUMP_UNSEEN(cell) __asm__ volatile("incb (%0)" : : "r"(&(cell)) : "memory", "cc")
#define TICK(value) __asm__ volatile("incl %1; addl %1, %k0" : "+r"(value), "+m"(ticks) : : "cc")
#define SPIN(count) __asm__("1: shrq %0; cmpq $9, %0; ja 1b" : "+r"(count) : : "cc")
#define IF_ODD(value, label) __asm__ goto("testb $1, %b0; jnz %l1" : : "r"(value) : "cc" : label)
#define DOUBLE(value) __asm__("addsd %0, %0" : "+x"(value))
#if HAS_AVX
#define COPY "vmovdqu (%1), %%ymm0; vmovdqu %%ymm0, (%0); vzeroupper"
#else
#define COPY "movdqu (%1), %%xmm0; movdqu %%xmm0, (%0)"
#endif
static inline void copy_row(void *to, void *from) { __asm__ volatile(COPY : : "r"(to), "r"(from) : "xmm0", "memory"); }
"""
_AARCH64 = r"""
#define SWAP(value) __asm__("rev %0, %0" : "+r"(value))
#define BUMP(cell) __asm__("ldrb w9, %0; add w9, w9, 1; strb w9, %0" : "+Q"(*(u8 *)&(cell)) : : "x9")
#define BUMP_UNSEEN(cell) \
    __asm__ volatile("ldrb w9, [%0]; add w9, w9, 1; strb w9, [%0]" : : "r"(&(cell)) : "memory", "x9")
#define TICK(value) \
    __asm__ volatile("ldr w9, %1; add w9, w9, 1; str w9, %1; add %0, %0, x9" : "+r"(value), "+Q"(ticks) : : "x9")
#define SPIN(count) __asm__("1: lsr %0, %0, 1; cmp %0, 9; b.hi 1b" : "+r"(count) : : "cc")
#define IF_ODD(value, label) __asm__ goto("tbnz %0, 0, %l1" : : "r"(value) : : label)
#define DOUBLE(value) __asm__("fadd %d0, %d0, %d0" : "+w"(value))
static inline void copy_row(void *to, void *from) {
    __asm__ volatile("ldp q0, q1, [%1]; stp q0, q1, [%0]" : : "r"(to), "r"(from) : "v0", "v1", "memory");
}
"""
_ROWS = """
u32 rows[8][8], seeds[8][8] = {{1, 2, 3, 4, 5, 6, 7, 8}, {9, 8, 7, 6, 5, 4, 3, 2}};
__attribute__((preserve_all, noinline)) static void copy_preserving(void *to, void *from) { copy_row(to, from); }
"""
_STATEMENTS = [
    "{ u64 held = <value>; SWAP(held); <var> += held >> 40; }",
    "if (<even>) { u64 held = <steady>; SWAP(held); <var> ^= held >> 56; }",
    "if (<even>) BUMP(<cell:1>); <var> += <cell:1>;",
    "<cell:1> += (u64)x; if (<rare>) BUMP(<cell:1>);",
    "<var> += x * (1000003 / ((u64)<cell:1> | 1)); if (<rare>) BUMP_UNSEEN(<cell:1>);",
    "<cell:1> += (u64)x; out[i] = <cell:1>; if (<even>) BUMP_UNSEEN(<cell:1>);",
    "if (<even>) { u64 held = x; TICK(held); <var> += held; }",
    "{ u64 held = <value>; SPIN(held); <var> += held; }",
    "IF_ODD(x, odd@); <simple> odd@: <var> ^= i;",
    "if (<even>) DOUBLE(f); else f = (u8)x;",
]
# A wider clone would keep the factor in a vector register from one iteration to the next.
_WIDE = (
    "for (int j = 0; j < 8; j++) rows[i & 7][j] = seeds[i & 7][j] * (u32)k + 7;"
    " if (<rare>) <copy>(seeds[2 + (i & 3)], rows[x & 7]); <var> += rows[x & 7][6];"
)


def _loop(random):
    own = [_WIDE] if random.random() < 0.3 else random.sample(_STATEMENTS, random.choice([1, 1, 2]))
    statements = own + loops.some_statements(random, random.choice([0, 0, 1]))
    return loops.loop_around(random, statements, WORDS | {"copy": ["copy_row", "copy_preserving"]})


def case(seed, machine):
    prelude = f"#define HAS_AVX {int(can_run_avx2(machine))}{_X86}" if machine == "x86_64" else _AARCH64
    return Case((File("kernel.c", loops.kernel(Random(seed), _loop, prelude + _ROWS)),), "loops.c")
