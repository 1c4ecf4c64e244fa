from hotpave.analysis.sites import fingerprint, fingerprints
from hotpave.pipeline.steps.inputs import read_module

SOURCE = r"""
#include <stdio.h>
#include <stdexcept>
struct Pair { int first; char text[9]; };
__attribute__((noinline)) static int choose(Pair *pair, int n) {
    switch (n) { case 1: puts("}\ndefine x"); break; case 7: throw std::range_error("n"); case 9: pair++; }
    return pair->first;
}
int caught(Pair *pair, int n) { try { return choose(pair, n); } catch (...) { asm("nop\n}" ::: "memory"); return 0; } }
"""


def test_a_module_has_the_fingerprints_of_its_functions(tmp_path):
    (tmp_path / "a.cpp").write_text(SOURCE)
    (tmp_path / "a.ll").write_text("define void @bare() {\n  ret void\n}\n")
    for module in (read_module(tmp_path / "a.cpp", "-g", plain=True), read_module(tmp_path / "a.ll")):
        assert module.definitions
        assert fingerprints(module) == {each.name: fingerprint(each) for each in module.definitions}
