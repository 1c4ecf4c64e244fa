import pytest

from hotpave.analysis.sites import assign_sites
from hotpave.ir import Module
from hotpave.model.profile import FunctionProfile
from hotpave.passes import driver
from hotpave.passes.libcalls import short_string
from hotpave.versions.levels import levels_of_this_machine
from support.fast_paths import obstacles, run_changed
from support.fences import compiled
from support.forcing import force
from support.kernels.short_string import KERNELS, checked_program, program
from support.machines import MACHINES, Specimen

WIDEST = levels_of_this_machine()[-1]


@pytest.mark.parametrize(
    ("machine", "size", "level"),
    [
        (MACHINES[0], 16, "baseline"),
        (MACHINES[0], 1, "baseline"),
        (MACHINES[0], 32, WIDEST),
        ("aarch64", 32, "baseline"),
    ],
)
def test_results_are_the_librarys_beside_unreadable_pages(tmp_path, machine, size, level):
    specimen = Specimen(tmp_path, checked_program(KERNELS), machine)
    assert run_changed(specimen, "short-string", {"bytes": size}, level) == list(KERNELS)


def test_random_calls_on_the_whole_road(tmp_path):
    forced = force(tmp_path, program(3), "short-string", "{bin} 1")
    assert forced.applied["short-string"] >= 2
    forced.agrees(2)


NEAR_MISSES = """
#include <string.h>
long any_set(char *s, char *set) { return strspn(s, set); }
long scattered(char *s) { return strcspn(s, "acegikmoqsuwy135"); }
int value(char *a, char *b) { return strcmp(a, b); }
int sign(char *a, char *b) { return strcmp(a, b) >= 0; }
int fixed(char *a, char *b) { return memcmp(a, b, 12); }
__attribute__((no_builtin("strlen"))) long exact(char *s) { return strlen(s); }
"""


def test_near_misses_say_why(tmp_path):
    module = Module.parse(Specimen(tmp_path, NEAR_MISSES, "aarch64").code.bitcode.read_bytes())
    assert obstacles(module, "short-string") == {
        "any_set": "its set of characters is no constant",
        "scattered": "its set of characters is too scattered",
        "value": "more than the sign of its result may be used",
        "sign": None,
        "exact": "the build has -fno-builtin for strlen",
    }


def test_only_the_sign_of_memcmp_is_the_same_in_every_glibc():
    source = "#include <string.h>\nint f(char *a, char *b, long n) { return memcmp(a, b, n) == -1; }"
    assert obstacles(compiled(source), "short-string") == {
        "f": "more than the sign of its result may be used"
    }


def test_calls_of_one_kind_make_one_change():
    source = "#include <string.h>\nlong f(char **s) { return strlen(s[0]) ^ strlen(s[1]) ^ strlen(s[2]); }"
    function = compiled(source).function("f")
    assign_sites(function)
    findings = driver.find(short_string.PASS, function, FunctionProfile())
    (change,) = driver.wherever_legal(short_string.PASS, findings)
    assert driver.apply(short_string.PASS, function, [change, change]) == 3


def test_memcmp_gets_no_branch_on_its_bytes():
    function = compiled(
        "#include <string.h>\nint f(char *a, char *b, long n) { return !memcmp(a, b, n); }"
    ).function("f")
    assign_sites(function)
    findings = driver.find(short_string.PASS, function, FunctionProfile())
    assert driver.apply(short_string.PASS, function, driver.wherever_legal(short_string.PASS, findings))
    pending = [block.terminator.condition for block in function.blocks if block.terminator.condition]
    while pending:
        value = pending.pop()
        assert value.opcode not in ("load", "call")
        pending += value.operands
