"""Runs a self-checking program with one pass applied, without the profile and the tuner."""

from hotpave.analysis.sites import assign_sites
from hotpave.ir import Module
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change
from hotpave.passes import driver
from hotpave.toolchain.compile import generate_code, optimize
from hotpave.versions.levels import set_level


def run_changed(specimen, name, parameters=None, level="baseline", linked=()):
    """`parameters` override the pass's first choice. Gives the functions that were changed."""
    module, pass_, changed = Module.parse(specimen.code.bitcode.read_bytes()), driver.lookup(name), []
    for function in module.definitions:
        set_level(function, level)
    for function in module.definitions:
        assign_sites(function)
        changes = [
            Change(name=name, site=each.site, parameters=each.parameters | (parameters or {}))
            for each in driver.wherever_legal(pass_, driver.find(pass_, function, FunctionProfile()))
        ]
        if driver.apply(pass_, function, changes):
            changed.append(function.name)
    code = generate_code(optimize(module.bitcode(), "default<O2>"), *specimen.code.llc_flags)
    assert specimen.run(specimen.link("changed", code, flags=[*linked, "-lm"]), 2)
    return changed


def obstacles(module, name):
    """The first finding's obstacle, by function."""
    pass_, found = driver.lookup(name), {}
    for function in module.definitions:
        assign_sites(function)
        for finding in driver.find(pass_, function, FunctionProfile())[:1]:
            found[function.name] = finding.obstacle
    return found
