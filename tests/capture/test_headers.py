"""Which differences between two compilers' views of a header keep their objects apart."""

from hotpave.capture.headers import disputed_headers
from support.projects import captured
from support.tools import need

HARMLESS = [
    ("int f(int) __attribute__((noinline));", "int f(int);"),
    ("static inline int f(int x) { return x + 1; }", "static __inline__ int f(int x) { return 1 + x; }"),
    ("int only_here(void);", "int only_there(void);"),
    ("struct s { char a[16]; };", "struct s { char a[0x10]; };"),
    ('_Static_assert(1, "one");', '_Static_assert(2, "two");'),
]
HARMFUL = [
    ("struct s { int a; long b; };", "struct s { long b; int a; };"),
    ("struct __attribute__((packed)) s { char a; int b; };", "struct s { char a; int b; };"),
    (
        "struct s { int a __attribute__((aligned(16))); };",
        "struct s { int a __attribute__((aligned(32))); };",
    ),
    ("typedef int count;", "typedef long count;"),
    ("typedef int (*hook)(int);", "typedef int (*hook)(double);"),
    ("float f(float);", "double f(double);"),
    ("extern int table[4];", "extern long table[4];"),
    ("enum e { A, B };", "enum e { A, X, B };"),
    ('#include "one.h"', '#include "other.h"'),
]


def test_only_declarations_that_differ_are_disputed(project, tmp_path):
    files = {"main.c": "int main(void) {}", "one.h": "typedef int word;", "other.h": "typedef long word;"}
    for number, (ours, theirs) in enumerate(HARMLESS + HARMFUL):
        files[f"{number}.h"] = (
            f"#include <stdio.h>\n#ifdef __clang__\n{ours}\n#else\n{theirs}\n#endif\nint last(FILE *);\n"
        )
        files[f"{number}.c"] = f'#include "{number}.h"\nint file{number};'
    result = captured(
        project(files), tmp_path / "scratch", build=f"{need('gcc')} *.c -o prog", binaries=("prog",)
    )
    disputed = {int(file.name[:-2]) for file in result.programs[0].files if file.disputed}
    assert disputed == set(range(len(HARMLESS), len(HARMLESS + HARMFUL)))


def test_the_members_of_a_final_class_are_compared():
    def seen(kind, body):
        text = f"struct s final {{ {kind} a; virtual int f() final {{ return {body}; }} }};"
        return f'# 1 "a.cc"\n# 1 "a.h" 1\n{text}\n'.encode()

    assert disputed_headers(seen("int", 1), seen("long", 1), "/p") == {"/p/a.h"}
    assert not disputed_headers(seen("int", 1), seen("int", 2), "/p")
