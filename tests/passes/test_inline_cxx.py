from hotpave.toolchain import clang
from support.fast_paths import run_changed
from support.forcing import force
from support.machines import Specimen

# Each kernel has an unoptimized twin, which calls the library.
PROGRAM = r"""
#include <cstdio>
#include <cstdlib>
#include <set>
#include <string>
using std::string;
#define PLAIN __attribute__((optnone, noinline))
#define KERNEL(name, parameters, ...) \
    extern "C" __attribute__((noinline)) long name parameters { __VA_ARGS__ } \
    PLAIN long name##_twin parameters { __VA_ARGS__ }
#define CHECK(condition) if (!(condition)) return printf("wrong: %s\n", #condition), 1

struct Root { virtual ~Root() {} };
struct Middle : Root {};
struct Leaf : Middle {};
struct Sibling : Root {};
struct Other { virtual ~Other() {} long field; };
struct Second : Other, Leaf {};
struct First : Leaf, Other {};
struct Twice : Sibling, Middle {};
struct Shared : virtual Middle { long field; };
struct Hidden : private Middle { Root *root() { return this; } };
namespace { struct Local : Middle {}; }
#define PLACE(type) (dynamic_cast<type *>(p) ? (char *)dynamic_cast<type *>(p) - (char *)p + 1 : 0)
#define NODE(iterator) (iterator)._M_node

KERNEL(append, (string &s, const string &t, size_t at),
       try { s.append(t.data() + at, t.size() - at); } catch (...) { return 1; } return 0;)
KERNEL(assign, (string &s, const string &t, size_t), s = t; return 0;)
KERNEL(replace, (string &s, const string &t, size_t at),
       s.replace(at % (s.size() + 1), at % 2 ? 3 : 99, t.data() + at, t.size() - at); return 0;)
KERNEL(equals, (string &s, const string &, size_t),
       return !s.compare("aba") + 2 * !s.compare("") + 4 * !s.compare("aaaaaaaaaaaaaaaaa");)
KERNEL(hash, (string &, const string &t, size_t at), return std::_Hash_bytes(t.data() + at, t.size() - at, at);)
KERNEL(forwards, (const std::_Rb_tree_node_base *node), return (long)std::_Rb_tree_increment(node);)
KERNEL(backwards, (const std::_Rb_tree_node_base *node), return (long)std::_Rb_tree_decrement(node);)
KERNEL(cast, (Root *p), return PLACE(Middle) + 100 * PLACE(Leaf) + 10000 * PLACE(Other)
       + 1000000 * PLACE(Local) + 100000000 * PLACE(Hidden);)

PLAIN static string text() {
    string made(rand() % (rand() % 2 ? 5 : 50), 'a');
    for (char &each : made) each = rand() % 8 ? 'a' : "b\xff"[rand() % 3];
    if (rand() % 2) made.reserve(rand() % 80);
    return made;
}

PLAIN int main(int argc, char **argv) {
    using Edit = long (*)(string &, const string &, size_t);
    Edit edits[][2] = {{append, append_twin}, {assign, assign_twin}, {replace, replace_twin},
                       {equals, equals_twin}, {hash, hash_twin}};
    int seed = atoi(argv[1]);
    for (int round = 0; round < 20000; round++) {
        srand(seed * 20000 + round);
        string ours = text();
        srand(seed * 20000 + round);
        string theirs = text(), other = text();
        bool itself = rand() % 4 == 0;
        size_t at = rand() % ((itself ? ours : other).size() + 1);
        Edit *edit = edits[round % 5];
        CHECK(edit[0](ours, itself ? ours : other, at) == edit[1](theirs, itself ? theirs : other, at));
        CHECK(ours == theirs && !ours.c_str()[ours.size()] && ours.capacity() == theirs.capacity());
    }
    std::set<int> numbers;
    for (int round = 0; round < 200; round++) {
        numbers.insert(rand() % 300);
        for (auto each = numbers.begin(); each != numbers.end();) {
            CHECK(forwards(NODE(each)) == forwards_twin(NODE(each)));
            ++each;
            CHECK(backwards(NODE(each)) == backwards_twin(NODE(each)));
        }
    }
    Root *objects[] = {new Root, new Middle, new Leaf, new Sibling, new Second, new First, (Sibling *)new Twice,
                       (Middle *)new Twice, new Shared, (new Hidden)->root(), new Local, nullptr};
    for (Root *each : objects) {
        CHECK(cast(each) == cast_twin(each));
        printf("%ld\n", cast(each));
    }
}
"""
KERNELS = ["append", "assign", "replace", "equals", "hash", "forwards", "backwards", "cast"]


def test_results_are_the_librarys(tmp_path):
    forced = force(tmp_path, PROGRAM, "inline-cxx", "{bin} 1", cflags="-g", suffix=".cpp")
    assert [name for name in KERNELS if not forced.changes(name)] == []
    forced.agrees(2)


def test_aarch64(tmp_path):
    assert set(run_changed(Specimen(tmp_path, PROGRAM, "aarch64", cxx=True), "inline-cxx")) >= set(KERNELS)


ANOTHER_HASH = r"""
#include <cstdio>
#include <bits/hash_bytes.h>
#ifdef LIBRARY
size_t std::_Hash_bytes(const void *, size_t length, size_t) { return length; }
#else
__attribute__((noinline)) size_t hash(size_t length) { return std::_Hash_bytes("abcdefghijk", length, 0); }
int main() { for (int i = 0; i < 9; i++) if (hash(i) != i) return 1; puts("same"); }
#endif
"""


def test_a_library_with_another_hash_keeps_its_own(tmp_path):
    specimen = Specimen(tmp_path, ANOTHER_HASH, cxx=True)
    source = tmp_path / "library.cpp"
    source.write_text(ANOTHER_HASH)
    specimen.clang("-DLIBRARY", "-c", source, "-o", tmp_path / "library.o", cxx=True)
    assert run_changed(specimen, "inline-cxx", linked=[tmp_path / "library.o"])


# The library has type_infos of its own for these classes.
TWO_COPIES = r"""
#include <cstdio>
#include <string>
struct Root { virtual ~Root() {} };
struct Middle : Root {};
struct Leaf : Middle {};
#ifdef LIBRARY
__attribute__((visibility("default"))) Root *foreign(int kind) { return kind ? new Leaf : new Root; }
#else
#define KERNEL extern "C" __attribute__((noinline))
Root *foreign(int kind);
KERNEL int kind_of(Root *p) { return !!dynamic_cast<Middle *>(p) + !!dynamic_cast<Leaf *>(p); }
KERNEL size_t hash_bytes(std::string &s) { return std::hash<std::string>()(s += s); }
struct Unfinished : Middle { int kind; Unfinished() : kind(kind_of(this)) {} };
struct Virtual : virtual Unfinished { int later; Virtual() : later(kind_of(this)) {} };
struct Whole : Leaf, Virtual {};
int main() {
    for (int i = 0; i < 200; i++) {
        std::string text(i % 40, 'a');
        Whole whole;
        printf("%d %d %d %zx\n", kind_of(foreign(i % 2)), whole.kind, whole.later, hash_bytes(text));
    }
}
#endif
"""


def test_duplicated_type_infos_unfinished_objects_and_a_name_of_the_runtime(tmp_path):
    source, library = tmp_path / "library.cpp", tmp_path / "libforeign.so"
    source.write_text(TWO_COPIES)
    clang("-DLIBRARY", "-shared", "-fPIC", "-fvisibility=hidden", source, "-o", library, cxx=True)
    forced = force(tmp_path, TWO_COPIES, "inline-cxx", cflags=f"-w {library}", suffix=".cpp")
    assert forced.changes("kind_of") and forced.changes("hash_bytes")
    assert forced.agrees().splitlines()[1].startswith("2 1 1 ")
