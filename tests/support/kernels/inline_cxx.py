"""Random edits of strings, which may overlap themselves, with hashes, walks over a set and casts in between."""

import random

LANGUAGE = "c++"

_TEXTS = [
    "t.data() + at, t.size() - at",
    "t.data(), at",
    "(char *)0, n >> 40",
    '"abcdefghijklmnopqrstuvwxyz0123456789", n % 36',
]
_STEPS = [
    "s.append({text});",
    "s.assign({text});",
    "s = t;",
    "s.replace(n % (s.size() + 1), n % {small}, {text});",
    "s.insert(n % 2 ? 0 : s.size(), {text});",
    "try {{ s.append(t.data(), n % 64 ? at : -1); }} catch (...) {{ sum++; }}",
    'sum += !s.compare("{word}");',
    "sum += std::_Hash_bytes({text}, n);",
    "sum += *++place;",
    "sum += *--place;",
    "if (auto *found = dynamic_cast<{type} *>(object)) sum += 1 + ((char *)found - (char *)object);",
]
_FRAME = r"""
#include <cstdio>
#include <cstdlib>
#include <set>
#include <string>
using std::string;
#define PLAIN __attribute__((optnone, noinline))
struct Root { virtual ~Root() {} };
struct Middle : Root {};
struct Leaf : Middle {};
struct Other { virtual ~Other() {} long field; };
struct Second : Other, Leaf {};
struct Shared : virtual Middle { long field; };
struct Below : Shared {};
struct Sibling : Root {};
struct Twice : Sibling, Middle {};
struct Hidden : private Leaf { Root *root() { return this; } };

extern "C" __attribute__((noinline)) size_t kernel(string &s, const string &t, std::set<int>::iterator place,
                                                   Root *object, size_t n) {
    size_t sum = 0, at;
    STEPS
    return sum;
}

PLAIN int main(int argc, char **argv) {
    srand(atoi(argv[1]));
    Root *objects[] = {new Root, new Middle, new Leaf, new Second, new Shared, new Below, new Sibling,
                       (Sibling *)new Twice, (Middle *)new Twice, (new Hidden)->root(), nullptr};
    std::set<int> numbers = {-4, -3, -2, -1, 500, 501, 502, 503};
    for (int round = 0; round < 40; round++) {
        auto place = numbers.insert(rand() % 500).first;
        size_t sum = 0;
        for (int turn = 0; turn < 60; turn++) {
            string texts[2];
            for (string &text : texts) {
                text.resize(rand() % (rand() % 2 ? 5 : 50), 'a');
                if (rand() % 2) text[rand() % (text.size() + 1) / 2] = text.empty() ? 0 : rand();
                if (rand() % 2) text.reserve(rand() % 80);
            }
            sum = sum * 31 + kernel(texts[0], texts[rand() % 4 > 0], place, objects[rand() % 11], rand());
            sum += std::_Hash_bytes(texts[0].c_str(), texts[0].size() + 1, texts[0].capacity());
        }
        printf("%zx\n", sum);
    }
}
"""


def program(seed):
    rng = random.Random(seed)
    steps = (
        step.format(
            text=rng.choice(_TEXTS),
            small=rng.choice([1, 4, 99]),
            word=rng.choice(["", "a", "aaa", "aba", "a" * 17]),
            type=rng.choice(["Middle", "Leaf", "Other", "Shared", "Sibling", "Twice"]),
        )
        for step in rng.choices(_STEPS, k=4)
    )
    return _FRAME.replace("STEPS", "\n    ".join(f"at = n % (t.size() + 1); {step}" for step in steps))
