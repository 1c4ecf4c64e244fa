/* The harness of the kernels that loops.py writes.
 *
 * Seed 1 is tame: long runs, small and steady values, nothing overlapping. With other seeds every such bet is
 * lost now and then. Arrays touch pages that cannot be read, and what must not be written is read-only. */
#include <setjmp.h>
#include <unwind.h>

#include "harness.h"

enum { ROOM = 1400, STATE = 48, RARE = 7, NODES = 64 };

struct node { struct node *next, *other; u64 value; };
struct io { char *cursor; long n; void *state; struct node *list; u64 *optional, *fixed, writable; uint32_t *order; };

/* The widths of the kernel's elements, whether it lets unlike types overlap, and what training passes to it. */
extern const struct { long a, b, out, z, loose, k, m, n, odds; } shape;
u64 kernel(void *a, void *b, void *out, void *y, void *z, void *s, void *t, struct io *io, long n, u64 k, u64 m);
u64 globals(void);

static jmp_buf landing;

static void put(char *array, long index, long width, u64 value) { memcpy(array + index * width, &value, width); }

static void fill(char *array, long count, long width) {
    int style = training ? 0 : next() % 7;
    u64 same = awkward();
    for (long i = 0; i < count; i++) {
        u64 value = next();
        if (style < 3) value = value % (style ? 16 : shape.odds) ? 8 + (value >> 20) % 110 : RARE;
        put(array, i, width, style == 3 ? awkward() : style == 4 ? same : style == 5 ? value % 9 : value);
    }
}

/* Sees the state as it is in memory, and changes it. */
void observe(void *seen) {
    absorb(seen, STATE);
    sum += globals();
    for (int i = 0; i < STATE; i += 8) ((unsigned char *)seen)[i] += sum >> i & 3;
}

static _Unwind_Reason_Code stop(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                struct _Unwind_Exception *exception, struct _Unwind_Context *context, void *unused) {
    if (actions & _UA_END_OF_STACK) longjmp(landing, 1);
    return _URC_NO_REASON;
}

/* May leave the kernel as an exception would, through its cleanups. */
void escape(u64 value) {
    static struct _Unwind_Exception exception;
    if (!training && value % 4 == 0) _Unwind_ForcedUnwind(&exception, stop, 0);
}

/* Under C's rules on types, only one thing at a time overlaps `out`, and only if its type may. */
static int overlaps(int its_turn, int compatible) {
    return shape.loose ? now_and_then(3) : its_turn && (compatible || shape.out == 1) && now_and_then(1);
}

static char *near(char *place, long width) {
    long distance = next() % 2 ? next() % 9 - 4 : next() % 128 - 64;
    return place + (next() % 4 ? distance : distance * 2 + 128) * width;
}

static struct node *list(long n) {
    long count = 1 + n % NODES;
    struct node *nodes = (struct node *)fenced(4, count, sizeof *nodes);
    for (long i = 0; i < count; i++) {
        long later = i + 1 + next() % 3;
        nodes[i] = (struct node){i + 1 < count ? nodes + i + 1 : 0, later < count ? nodes + later : 0, next() % 200};
    }
    return nodes;
}

/* y and z end in their only zero, and are equal for a while. */
static void strings(char **y, char **z, long n) {
    long width = shape.z, other = now_and_then(3) ? next() % (n + 1) : n;
    *y = fenced(1, other + 1, width), *z = fenced(2, n + 1, width);
    for (long i = 0; i < n; i++) {
        u64 value = next() % 300 ? 8 + next() % 110 : training ? RARE : awkward() | 1;
        put(*z, i, width, value);
        if (i < other) put(*y, i, width, next() % 150 ? value : value ^ 2 | 1);
    }
    put(*y, other, width, 0), put(*z, n, width, 0);
}

static void one_round(int round) {
    static u64 arena[2 * ROOM], table[ROOM], states[2][STATE / 8], optional;
    long n = training ? shape.n + (shape.n % 2 ? next() % shape.n : 0) : round < 40 ? round : next() % 290;
    if (now_and_then(8)) n = shape.n;
    char *out = (char *)(arena + 256), *a = fenced(0, n, shape.a), *b = (char *)table, *y, *z;
    char *s = (char *)states[0], *t = now_and_then(4) ? s : (char *)states[1];
    if (round % 16 == 0) fill((char *)arena, sizeof arena / shape.out, shape.out), fill(b, ROOM, shape.b);
    int overlapping = next() % 3;
    if (overlaps(overlapping == 0, shape.a == 1 || shape.a == shape.out)) a = near(out, shape.a);
    if (overlaps(overlapping == 1, shape.b == 1 || shape.b == shape.out)) b = near(out, shape.b);
    fill(a, n, shape.a);
    if (overlaps(overlapping == 2, 0)) s = near(out, 8);
    for (int i = 0; i < STATE / 8; i++)
        put(s, i, 8, now_and_then(2) ? awkward() : 3 + 2 * i), put(t, i, 8, now_and_then(2) ? awkward() : 9 + i);
    strings(&y, &z, n);
    u64 writable = !now_and_then(2);
    struct io io = {now_and_then(3) ? near(out, shape.out) : out + 600 * shape.out, n, s, list(n),
                    now_and_then(2) ? 0 : &optional, writable ? &optional : (u64 *)area(5), writable,
                    (uint32_t *)fenced(3, n, 4)};
    for (long i = 0; i < n; i++) io.order[i] = next() % 1000;
    u64 k = now_and_then(2) ? awkward() : shape.k, m = now_and_then(2) ? awkward() : shape.m ? shape.m : 3 + next() % 999;
    errno = 0;
    if (!setjmp(landing)) {
        u64 result = kernel(a, b, out, y, z, s, t, &io, n, k, m);
        sum += result;
    }
    sum += globals() + optional + (io.cursor - out) + io.n + errno;
    absorb(arena, sizeof arena), absorb(states, sizeof states);
}

int main(int argc, char **argv) {
    mprotect(area(5), PAGE, PROT_READ);
    run_rounds(argv[1]);
}
