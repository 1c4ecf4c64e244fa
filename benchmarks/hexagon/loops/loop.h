/* What the loops share: a start without a C library, seeded numbers, and a checksum on stdout.
   The first argument is the seed. Each program defines `run`, and the loop to be measured as `kernel`. */

#define KERNEL __attribute__((noinline))

static unsigned state;

static inline unsigned next_random(void) {
    state = state * 1664525u + 1013904223u;
    return state >> 8;
}

static unsigned run(void);

#ifdef __hexagon__
static long system_call(long number, long first, long second, long third) {
    register long r6 __asm__("r6") = number, r0 __asm__("r0") = first;
    register long r1 __asm__("r1") = second, r2 __asm__("r2") = third;
    __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r6), "r"(r1), "r"(r2) : "memory");
    return r0;
}

__asm__(".text\n.globl _start\n_start:\n r0 = r29\n call start\n");

void start(char **stack) {
    for (const char *digit = (long)stack[0] > 1 ? stack[2] : "1"; *digit; digit++)
        state = state * 10 + (*digit - '0');
    unsigned sum = run();
    static char line[9];
    for (int at = 0; at < 8; at++)
        line[at] = "0123456789abcdef"[sum >> (28 - 4 * at) & 15];
    line[8] = '\n';
    system_call(64, 1, (long)line, 9);
    system_call(94, 0, 0, 0);
}
#else
/* On the host it only has to leave a profile for LLVM. */
int atoi(const char *);

int main(int count, char **arguments) {
    state = count > 1 ? atoi(arguments[1]) : 1;
    volatile unsigned sum = run();
    return 0 * sum;
}
#endif
