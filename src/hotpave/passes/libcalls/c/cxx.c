/* Fast paths for functions that libstdc++ keeps out of line. They rest on layouts that its ABI fixes. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INLINE __attribute__((always_inline))
#define USUALLY(condition) __builtin_expect(!!(condition), 1)

/* The nodes of std::map and std::set. The header, which is end(), is red and the parent of the root. */
typedef struct Node {
    enum { RED, BLACK } colour;
    struct Node *parent, *left, *right;
} Node;

INLINE bool next_node(Node **result, Node *node) {
    if (node->right) {
        for (node = node->right; node->left;) node = node->left;
        *result = node;
        return true;
    }
    Node *above = node->parent;
    while (node == above->right) node = above, above = above->parent;
    *result = node->right == above ? node : above;
    return true;
}

INLINE bool previous_node(Node **result, Node *node) {
    if (node->colour == RED && node->parent->parent == node) {
        *result = node->right;
    } else if (node->left) {
        for (node = node->left; node->right;) node = node->right;
        *result = node;
    } else {
        while (node == node->parent->left) node = node->parent;
        *result = node->parent;
    }
    return true;
}

/* A std::type_info of the Itanium ABI. Only that of a class with one plain base has the field `base`. */
typedef struct Class {
    const void *const *kind;
    const char *name;
    const struct Class *base;
} Class;

enum { VTABLE_HEAD = 2 };
extern const void *const without_base[] __asm__("_ZTVN10__cxxabiv117__class_type_infoE");
extern const void *const with_one_base[] __asm__("_ZTVN10__cxxabiv120__si_class_type_infoE");

/* Two libraries may each have a type_info for one class. A star marks a class that is local to its file. */
static INLINE bool same_name(const char *one, const char *other) {
    for (one += *one == '*', other += *other == '*'; *one == *other; one++, other++)
        if (!*one) return true;
    return false;
}

/* Walks up from the object's class for as long as there is single inheritance. */
INLINE bool cast_down(void **result, void *object, const Class *from, const Class *to, ptrdiff_t from_in_to) {
    if (!object) return false;
    const void *const *vtable = *(const void *const **)object;
    const void *offset_to_top = vtable[-2];
    if (!USUALLY(!offset_to_top && !from_in_to)) return false;
    for (const Class *class = vtable[-1]; class != to; class = class->base) {
        if (!USUALLY(!same_name(class->name, to->name))) return false;
        if (class->kind != with_one_base + VTABLE_HEAD) {
            *result = NULL;
            return USUALLY(class->kind == without_base + VTABLE_HEAD);
        }
    }
    *result = object;
    return true;
}

/* std::hash of strings is MurmurHash64A. */
size_t library_hash(const void *, size_t, size_t) __asm__("_ZSt11_Hash_bytesPKvmm") __attribute__((nothrow));
static const uint64_t MULTIPLIER = 0xc6a4a7935bd1e995;

static INLINE uint64_t folded(uint64_t word) { return word ^ word >> 47; }

static INLINE uint64_t little_endian(const unsigned char *bytes, size_t count) {
    uint64_t word = 0;
    __builtin_memcpy(&word, bytes, count);
    return word;
}

/* The last length % 8 bytes, from loads that overlap. */
static INLINE uint64_t tail(const unsigned char *bytes, size_t length) {
    if (length >= 8) return little_endian(bytes + length - 8, 8) >> (-8 * length & 63);
    if (length >= 4) return little_endian(bytes, 4) | little_endian(bytes + length - 4, 4) << 8 * (length - 4);
    return bytes[0] | bytes[length / 2] << 8 * (length / 2) | bytes[length - 1] << 8 * (length - 1);
}

static INLINE uint64_t murmur(const unsigned char *bytes, size_t length, uint64_t seed) {
    uint64_t hash = seed ^ length * MULTIPLIER;
#pragma clang loop unroll(disable) vectorize(disable)
    for (size_t at = 0; length - at >= 8; at += 8)
        hash = (hash ^ folded(little_endian(bytes + at, 8) * MULTIPLIER) * MULTIPLIER) * MULTIPLIER;
    if (length % 8) hash = (hash ^ tail(bytes, length)) * MULTIPLIER;
    return folded(folded(hash) * MULTIPLIER);
}

/* libstdc++ reserves the right to change its hash, so the one that the program runs with is asked first. */
static enum { UNTRIED, AGREES, DIFFERS } verdict;

static __attribute__((noinline, cold)) void try_library(void) {
    unsigned char sample[300];
    bool agrees = true;
    for (size_t length = 0; length < sizeof sample; length += 1 + length / 8) {
        for (size_t at = 0; at < length; at++) sample[at] = 157 * at + length;
        agrees &= murmur(sample, length, length) == library_hash(sample, length, length);
    }
    __atomic_store_n(&verdict, agrees ? AGREES : DIFFERS, __ATOMIC_RELAXED);
}

INLINE bool hash_bytes(size_t *result, const unsigned char *bytes, size_t length, size_t seed) {
    if (USUALLY(__atomic_load_n(&verdict, __ATOMIC_RELAXED) == AGREES)) {
        *result = murmur(bytes, length, seed);
        return true;
    }
    if (__atomic_load_n(&verdict, __ATOMIC_RELAXED) == UNTRIED) try_library();
    return false;
}
