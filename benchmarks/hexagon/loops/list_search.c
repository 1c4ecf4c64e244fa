/* Looks up keys in a linked list. */
#include "loop.h"

struct node {
    struct node *next;
    int key, value;
};

KERNEL struct node *kernel(struct node *node, int key) {
    while (node && node->key != key)
        node = node->next;
    return node;
}

static struct node nodes[64];

static unsigned run(void) {
    for (int at = 0; at < 64; at++)
        nodes[at] = (struct node){at < 63 ? &nodes[at + 1] : 0, next_random() & 63, at};
    unsigned sum = 0;
    for (int round = 0; round < 1500; round++) {
        struct node *found = kernel(nodes, next_random() & 63);
        sum = sum * 31 + (found ? found->value : -1);
    }
    return sum;
}
