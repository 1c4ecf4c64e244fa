"""What hotpave adds to a program needs nothing that the program's own link may lack."""

import re
from functools import cache

import pytest

from hotpave.analysis.library import OLD_GLIBC
from hotpave.analysis.sites import assign_sites
from hotpave.ir import Module
from hotpave.ir.marks import IN_LIBRARY, LIBRARY
from hotpave.model.profile import FunctionProfile
from hotpave.passes import driver
from hotpave.passes.libcalls.library_calls import C_FILES
from hotpave.toolchain import clang, run
from hotpave.toolchain.compile import RUNTIME, WITHOUT_HELPERS, generate_code, optimize
from hotpave.toolchain.runtime_ir import runtime_ir
from support.machines import Specimen, on_each_machine

LIBRARY_SOURCE = r"""
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
int isalpha(int);
static int order(const void *a, const void *b) { return *(const char *)a - *(const char *)b; }
void sort_small(void *elements, long count) { qsort(elements, count, 12, order); }
void sort_large(void *elements, long count) { qsort(elements, count, 900, order); }
int prints(char *to, long size, const char *word, double x) { return snprintf(to, size, "%s %g", word, x); }
double parses(const char *text) { return strtod(text, 0) + strtof(text, 0) + strtol(text, 0, 10); }
long computes(double x, double y) { return lrint(fmod(x, y)); }
int classifies(int byte) { return isalpha(byte); }
unsigned long divides(const unsigned long *dividends, long count, unsigned long divisor) {
    unsigned long sum = 0;
    for (long i = 0; i < count; i++) sum += dividends[i] / divisor + (long)dividends[i] / (long)divisor;
    return sum;
}
"""


def changed_library(specimen, passes):
    """An object for a library that needs only the oldest glibc, and the functions that were changed in it."""
    module, changed = Module.parse(specimen.code.bitcode.read_bytes()), set()
    for function in module.functions:
        function.attributes.add(*((IN_LIBRARY, "yes") if function.is_declaration else (LIBRARY, OLD_GLIBC)))
    for function in module.definitions:
        assign_sites(function)
        for pass_ in map(driver.lookup, passes):
            findings = driver.find(pass_, function, FunctionProfile())
            if driver.apply(pass_, function, driver.wherever_legal(pass_, findings)):
                changed.add(function.name)
    return generate_code(optimize(module.bitcode(), "default<O2>"), *specimen.code.llc_flags), changed


@on_each_machine
def test_a_fast_path_needs_no_newer_glibc(tmp_path, machine):
    specimen = Specimen(tmp_path, LIBRARY_SOURCE, machine)
    code, changed = changed_library(specimen, ["inline-sort", "stdio", "exact-math"])
    assert changed >= {"sort_small", "sort_large", "prints", "parses", "computes"}
    plain = generate_code(specimen.code.bitcode.read_bytes(), *specimen.code.llc_flags)
    ours, theirs = (
        set(
            re.findall(rb"GLIBC_[\d.]+", specimen.link("lib.so", each, flags=["-shared", "-lm"]).read_bytes())
        )
        for each in (code, plain)
    )
    assert ours == theirs


@cache
def helpers(machine):
    archive = (
        clang(f"--target={machine}-linux-gnu", "--rtlib=libgcc", "--print-libgcc-file-name").decode().strip()
    )
    names = set(run("llvm-nm", "--defined-only", "--extern-only", "--just-symbol-name", archive).split())
    assert b"__udivti3" in names
    return names


def undefined(code):
    return set(run("llvm-nm", "--undefined-only", "--just-symbol-name", "-", stdin=code).split())


@on_each_machine
@pytest.mark.parametrize("size", ["-O2", "-Oz"])
def test_no_pass_calls_libgcc(tmp_path, machine, size):
    specimen = Specimen(tmp_path, LIBRARY_SOURCE, machine, flags=[size])
    code, changed = changed_library(specimen, ["inline-sort", "stdio", "exact-math", "divide"])
    assert changed >= {"prints", "parses", "divides"}
    assert not undefined(code) & helpers(machine)


INLINED_DEFINES = {"VEX": '""', "SIZE": 24, "UNPREDICTABLE": 1, "PAIRED": 1, "C_FUNCTIONS": ""}


@on_each_machine
def test_no_file_of_the_runtime_calls_libgcc(tmp_path, machine):
    """Two files are left out, since they need mimalloc's source and PAPI's header."""
    specimen, calls = Specimen(tmp_path, "", machine), {}
    for path in (
        each
        for each in (*RUNTIME.rglob("*.c"), *C_FILES.glob("*.c"))
        if each.name not in ("mimalloc.c", "events.c")
    ):
        if path.parent == C_FILES:
            module = Module.parse(runtime_ir(path, specimen.target.triple, INLINED_DEFINES))
            # A caller may be compiled for size, which makes calls even of shifts.
            for function in (each for each in module.definitions if "alwaysinline" in each.attributes):
                function.attributes.add("minsize")
            code = generate_code(module.bitcode())
        elif path.name != "cpu.c" or machine == "x86_64":
            text = path.read_text()
            defines = [f"-D{name}=4" for name in re.findall(r"HOTPAVE_[A-Z]+|WRAP_\w+(?=\n)", text)]
            defines += ["-DHOTPAVE_EVENTS=4", '-DHOTPAVE_PATH=""', '-DHOTPAVE_FOLDER=""']
            code = specimen.clang(
                "-O2", "-w", *WITHOUT_HELPERS[machine], *defines, f"-I{RUNTIME}", "-c", path, "-o-"
            )
        calls[path.name] = undefined(code) & helpers(machine)
    assert {name: each for name, each in calls.items() if each} == {}
