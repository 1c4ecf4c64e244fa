"""The settings of LLVM that are worth trying on a function. None changes what the code means."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Option:
    summary: str
    group: str
    """A variant takes at most one option of a group."""
    opt: tuple[str, ...] = ()
    llc: tuple[str, ...] = ()
    attributes: dict[str, str] = field(default_factory=dict)
    needs: str = "loop"
    """What a function must have for it to matter: "loop", "vector", "select", "switch" or "branch"."""
    promise: float = 0.015
    """How large its effect tends to be, as a part of the function's time."""


OPTIONS = {
    "version-for-licm": Option(
        "version loops on alias checks so that more is invariant",
        "licm",
        opt=("-enable-loop-versioning-licm",),
        promise=0.03,
    ),
    "unswitch-more": Option("unswitch larger loops", "unswitch", opt=("-unswitch-threshold=400",)),
    "no-unroll": Option("do not unroll loops", "unroll", opt=("-disable-loop-unrolling",), promise=0.025),
    "unroll-more": Option(
        "unroll larger loops, and those with several exits",
        "unroll",
        opt=(
            "-unroll-threshold-aggressive=900",
            "-unroll-partial-threshold=200",
            "-unroll-runtime-multi-exit",
        ),
    ),
    "no-vectorize": Option(
        "do not vectorize",
        "vectors",
        opt=("-force-vector-width=1", "-force-vector-interleave=1", "-vectorize-slp=false"),
        needs="vector",
    ),
    "vectors-128": Option(
        "keep vectors to 128 bits", "vectors", attributes={"prefer-vector-width": "128"}, needs="vector"
    ),
    "vectors-256": Option(
        "keep vectors to 256 bits",
        "vectors",
        attributes={"prefer-vector-width": "256"},
        needs="vector",
        promise=0.05,
    ),
    "widest-vectors": Option(
        "size vectors by the narrowest type in the loop",
        "bandwidth",
        opt=("-vectorizer-maximize-bandwidth",),
        promise=0.03,
        needs="vector",
    ),
    "interleave-1": Option(
        "do not interleave vector loops", "interleave", opt=("-force-vector-interleave=1",), needs="vector"
    ),
    "interleave-4": Option(
        "interleave vector loops four times",
        "interleave",
        opt=("-force-vector-interleave=4",),
        needs="vector",
    ),
    "thread-states": Option(
        "jump straight to a state machine's next case",
        "states",
        opt=("-enable-dfa-jump-thread",),
        needs="switch",
    ),
    "duplicate-dispatch": Option(
        "give each case of a switch its own indirect jump",
        "tails",
        llc=("-tail-dup-pred-size=1000", "-tail-dup-succ-size=1000"),
        needs="switch",
    ),
    "duplicate-tails": Option(
        "duplicate longer blocks while placing them",
        "tails",
        llc=("-tail-dup-placement-aggressive-threshold=12",),
        needs="branch",
    ),
    "keep-selects": Option(
        "never turn selects into branches",
        "selects",
        llc=("-x86-cmov-converter=false", "-disable-cgp-select2branch"),
        needs="select",
    ),
    "branch-selects": Option(
        "turn every select into a branch", "selects", llc=("-x86-cmov-converter-force-all",), needs="select"
    ),
    "whole-stores": Option(
        "update a whole field even where one byte of it changes",
        "stores",
        llc=(
            "-combiner-reduce-load-op-store-width=false",
            "-combiner-shrink-load-replace-store-with-store=false",
        ),
        needs="branch",
    ),
    "no-strength-reduction": Option("keep induction variables as they are", "lsr", llc=("-disable-lsr",)),
    "no-scheduling": Option("keep instructions in their order", "schedule", llc=("-enable-misched=false",)),
    "ext-tsp": Option(
        "place blocks by Ext-TSP", "placement", llc=("-enable-ext-tsp-block-placement",), needs="branch"
    ),
    "align-loops-64": Option("start loops on cache lines", "alignment", llc=("-align-loops=64",)),
}

# The code generator merges equal tails, and on AArch64 also tidies the graph, which undoes tail duplication.
KEEP_TAILS = ("-enable-tail-merge=false", "-aarch64-enable-atomic-cfg-tidy=0")
