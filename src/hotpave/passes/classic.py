"""The classic optimizations by their textbook names. Each is a pipeline of LLVM's own passes."""

# Every one of them works on values, so variables that are still in memory are promoted first.
_SSA = "mem2reg"

CLASSIC: dict[str, str] = {
    "constant-propagation": f"function({_SSA},sccp)",
    "constant-folding": f"function({_SSA},instsimplify)",
    "dead-code": f"function({_SSA},dse,adce)",
    # SSA form has no copy instruction: building it is what forwards each copy to its uses.
    "copy-propagation": "function(sroa<preserve-cfg>)",
    "cse": f"function({_SSA},early-cse<memssa>,gvn)",
    "licm": f"function({_SSA},loop-mssa(licm))",
    "strength-reduction": f"function({_SSA},loop(loop-reduce))",
    "renaming": f"function({_SSA})",
}
