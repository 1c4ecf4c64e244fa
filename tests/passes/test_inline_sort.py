import re

import pytest

from support.fast_paths import obstacles, run_changed
from support.fences import compiled
from support.forcing import force
from support.kernels.inline_sort import COMPARATORS, checked_program
from support.machines import MACHINES, Specimen

KERNELS = {
    "ties": (12, COMPARATORS["ties"]),
    "by_address": (1, COMPARATORS["by_address"]),
    "inconsistent": (33, COMPARATORS["inconsistent"]),
    "logging": (32, COMPARATORS["logging"]),
}


@pytest.mark.parametrize(("machine", "merge"), [(MACHINES[0], "branch"), ("aarch64", "paired")])
def test_order_and_questions_are_the_librarys(tmp_path, machine, merge):
    specimen = Specimen(tmp_path, checked_program(KERNELS), machine)
    assert run_changed(specimen, "inline-sort", {"merge": merge}) == list(KERNELS)


def test_comparators_are_inlined_on_the_whole_road(tmp_path):
    kernels = {
        "overflowing": (4, "*(int *)a - *(int *)b"),
        "texts": (16, "strncmp((char *)a, (char *)b, 2 + *a % 4)"),
        "logging": (40, COMPARATORS["logging"]),
    }
    forced = force(tmp_path, checked_program(kernels), "inline-sort", "{bin} 1", cflags="-g")
    assert forced.applied["inline-sort"] == len(kernels)
    for name in ("overflowing", "logging"):
        assert not re.search(rf"(call|bl).*{name}_order", forced.assembly(name))
    forced.agrees(2, "large")


NEAR_MISSES = """
#include <stdlib.h>
int order(const void *, const void *);
void unknown(void *a, int (*order)(const void *, const void *)) { qsort(a, 9, 4, order); }
void any_size(void *a, long size) { qsort(a, 9, size, order); }
void declared(void *a) { qsort(a, 9, 4, order); }
"""


def test_near_misses_say_why():
    assert obstacles(compiled(NEAR_MISSES), "inline-sort") == {
        "unknown": "its comparator is not known",
        "any_size": "the size of its elements is no constant",
        "declared": None,
    }


def test_another_c_library_may_order_ties_otherwise():
    source = NEAR_MISSES.replace(
        "#include <stdlib.h>", "void qsort(void *, unsigned long, unsigned long, void *);"
    )
    found = obstacles(compiled(source, "--target=x86_64-linux-musl"), "inline-sort")
    assert found["declared"] == "only glibc's order of equal elements is known"
