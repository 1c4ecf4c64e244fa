"""Runs a pass on IR that is written by hand, for shapes that clang cannot be relied on to make."""

from hotpave.analysis.loops import Loops
from hotpave.analysis.sites import assign_sites
from hotpave.ir import Module
from hotpave.model.recipe import Change
from hotpave.passes.driver import apply, lookup


def in_every_loop(name, source):
    """The function `f` after the pass, and the pass's count."""
    function = Module.parse(source).function("f")
    assign_sites(function)
    changes = [Change(name=name, site=loop.site) for loop in Loops(function)]
    return function, apply(lookup(name), function, changes)
