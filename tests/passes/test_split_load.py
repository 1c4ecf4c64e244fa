import re

import pytest

from hotpave.analysis.secrecy import is_secret, mark_secrets
from hotpave.analysis.sites import assign_sites
from hotpave.model.recipe import Change
from hotpave.passes import driver, split_load
from support.fences import compiled
from support.forcing import force
from support.kernels.split_load import program
from support.tools import x86_only

SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
#define KERNEL __attribute__((noinline))
typedef struct { union { double number; char text[8]; }; char more[7], tag; } Value;
typedef struct { short kind; double number; } Cell;

KERNEL void set(Value *v, double x) { v->number = x; v->tag = 3; }
KERNEL void copy(Value *to, const Value *from) { *to = *from; }
KERNEL void copy_old(Value *to, const Value *from) { *to = *from; }
KERNEL void copy_volatile(volatile Value *to, const volatile Value *from) { *to = *from; }
KERNEL __attribute__((used)) int is_text(const Cell *cell) { return (unsigned short)(cell->kind - 2) < 3; }

int main(int argc, char **argv) {
    static Value values[8], old = {.text = "abcdefg", .more = "hijklm", .tag = 1};
    double sum = 0;
    for (int i = 0; i < 3000; i++) {
        Cell cell = {i % 7, 0};
        copy_old(values + i % 8, &old);
        if (i % atoi(argv[1]) == 0) set(values + i % 8, i);
        copy_volatile(values + (i + 3) % 8, values + i % 8);
        copy(values + i * 3 % 8, values + i % 8);
        sum += is_text(&cell) + values[i % 5].tag + values[i % 7].more[i % 6] + values[i % 3].text[i % 8];
    }
    printf("%a\n", sum);
}
"""


@pytest.fixture(scope="module")
def forced(tmp_path_factory):
    return force(tmp_path_factory.mktemp("split"), SOURCE, "split-load", "{bin} 1")


def test_a_copy_is_split_where_another_function_stored(forced):
    (change,) = forced.candidates("copy")
    assert change.parameters["at"] == (8, 15)
    assert "llvm.memcpy" not in forced.ir("copy").partition("\n}")[0]
    for period in (1, 2, 5, 9999):
        forced.agrees(period)


def test_a_copy_of_old_data_is_not_blocked(forced):
    profiles = {each.name: each.profile.forwarding for each in forced.result.functions}
    assert profiles["copy"]
    assert not profiles["copy_old"]


def test_a_volatile_copy_stays_whole(forced):
    assert "split-load" not in forced.changes("copy_volatile")


@x86_only
def test_a_short_is_loaded_as_a_short(forced):
    assert re.search(r"movzwl\s+\(%rdi\)", forced.assembly("is_text"))


def _split_first_load(*flags):
    module = compiled("long f(long *p) { return *p; }", *flags)
    mark_secrets(module)
    function = module.function("f")
    assign_sites(function)
    change = Change(
        name="split-load", site=1, parameters={"sites": (1, 1, 99), "at": (-1, 0, 3, 3, 8, 1 << 70)}
    )
    return function, driver.apply(split_load.PASS, function, [change])


def test_a_secret_stays_one_and_cuts_outside_it_do_nothing():
    function, count = _split_first_load()
    assert count == 1
    assert [each.type.size for each in function.instructions if each.opcode == "load"] == [2, 2, 4, 4]
    assert is_secret(function.entry.terminator.operands[0])


def test_bytes_in_another_order_are_left_alone():
    assert _split_first_load("--target=aarch64_be-linux-gnu")[1] == 0


@pytest.mark.parametrize("seed", range(3))
def test_random_records(tmp_path, seed):
    forced = force(tmp_path, program(seed), "split-load", "{bin} 1")
    assert forced.applied["split-load"] >= 3
    for data in range(1, 6):
        forced.agrees(data)
