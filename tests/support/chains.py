"""Runs single passes on IR or C without the whole road, for the tests of dependence chains."""

import subprocess

from hotpave.analysis.sites import assign_sites
from hotpave.ir import Module
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change
from hotpave.passes import driver
from hotpave.toolchain import clang


def compiled(source, *flags):
    """Optimized, but neither unrolled nor vectorized."""
    plain = ("-O2", "-w", "-fno-unroll-loops", "-fno-vectorize", "-fno-slp-vectorize")
    return Module.parse(clang(*plain, *flags, "-xc", "-", "-c", "-emit-llvm", "-o-", stdin=source.encode()))


def transform(module, name, **parameters):
    """Applies a pass wherever it is legal outside main. Returns each function's count and its obstacles."""
    pass_, counts, obstacles = driver.lookup(name), {}, {}
    for function in module.definitions:
        assign_sites(function)
    scratch = Module.parse(module.bitcode())
    for function in (each for each in module.definitions if each.name != "main"):
        findings = driver.find(pass_, scratch.function(function.name), FunctionProfile())
        changes = [
            Change(name=name, site=each.site, parameters=parameters or each.parameters)
            for each in driver.wherever_legal(pass_, findings)
        ]
        counts[function.name] = driver.apply(pass_, function, changes)
        obstacles[function.name] = " ".join(each.obstacle for each in findings if each.obstacle)
    return counts, obstacles


def outputs(module, binary, level="-O1"):
    """What the program prints for the training seed and for others."""
    clang(level, "-w", "-xir", "-", "-fuse-ld=lld", "-o", binary, stdin=module.bitcode())
    runs = (subprocess.run([binary, seed], capture_output=True, check=True, timeout=30) for seed in "123")
    return [run.stdout for run in runs]


def check(folder, source, name, **parameters):
    """Asserts that the pass leaves the program's output alone."""
    module = compiled(source)
    expected = outputs(module, folder / "before", "-O0")
    result = transform(module, name, **parameters)
    assert outputs(module, folder / "after") == expected
    return result
