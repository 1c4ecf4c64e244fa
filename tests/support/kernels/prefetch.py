"""Random walks over linked nodes and index arrays. With seeds other than 1, both end at an unreadable page."""

from random import Random

_PROGRAM = r"""
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
typedef %(index)s index_t;
struct node { uint64_t key; char padding[%(padding)d]; struct node *next[2]; };
enum { N = 500 };

__attribute__((noinline)) uint64_t walk(struct node *node, uint64_t sum) {
    while (node->key) {
        sum = sum * 31 + node->key;
        %(step)s
    }
    return sum;
}
__attribute__((noinline)) uint64_t gather(uint64_t *table, const index_t *indices, long n, uint64_t size) {
    uint64_t sum = 0;
    %(loop)s sum = sum * 3 + %(use)s;
    return sum;
}
__attribute__((noinline)) uint64_t visit(struct node **nodes) {
    uint64_t sum = 0;
    for (; *nodes; nodes++) sum = sum * 5 + (*nodes)->key;
    return sum;
}

/* Zeroed bytes that have an unreadable page just before or just after them. */
static void *fenced(long size, int at_end) {
    long page = sysconf(_SC_PAGESIZE), room = (size / page + 1) * page;
    char *start = (char *)mmap(0, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
    mprotect(start, room, PROT_READ | PROT_WRITE);
    return at_end ? start + room - size : start;
}

int main(int argc, char **argv) {
    int seed = atoi(argv[1]);
    srand(seed);
    struct node *nodes = calloc(N, sizeof *nodes), **pointers = fenced((N + 1) * sizeof *pointers, seed != 1);
    struct node *last = fenced(sizeof(uint64_t), seed != 1); /* It has a key, but no room for links. */
    uint64_t *table = calloc(N + 1, sizeof *table);
    index_t *indices = fenced(N * sizeof *indices, seed %% 2 == 0);
    for (int i = 0; i < N; i++) {
        nodes[i].key = table[i] = 1 + rand() / 2, indices[i] = rand() %% N, pointers[i] = nodes + rand() %% N;
        for (int k = 0; k < 2; k++) nodes[i].next[k] = i + 4 < N ? nodes + i + 1 + rand() %% 3 : last;
    }
    for (volatile long n = N, round = 0; round < 4; round++)
        printf("%%lu %%lu %%lu\n", walk(nodes, round), gather(table, indices, n, n), visit(pointers));
}
"""
_STEPS = (
    "node = node->next[sum >> 9 & 1];",
    "node = sum % 5 < 2 ? node->next[0] : node->next[1];",
    "if (sum % 3) node = node->next[0], sum += 7; else node->key++, node = node->next[1];",
)
_LOOPS = (
    "for (long i = 0; i < n; i++)",
    "for (int i = n - 1; i >= 0; i--)",
    "for (long i = 1; i < n; i += 2)",
)
_USES = ("table[indices[i]]++", "table[indices[i] ? indices[i] - 1 : size]")


def program(seed):
    random = Random(seed)
    return _PROGRAM % {
        "index": random.choice(("int32_t", "uint32_t", "uint64_t")),
        "padding": random.choice((8, 56, 200)),
        "step": _STEPS[seed % len(_STEPS)],
        "loop": random.choice(_LOOPS),
        "use": random.choice(_USES),
    }
