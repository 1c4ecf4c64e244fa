"""The passes and options of LLVM that only change how fast code runs. Others instrument it, or take risks."""

import re

from hotpave.model.errors import HotpaveError

_PIPELINES = (
    "module cgscc function loop loop-mssa devirt repeat require invalidate verify default lto thinlto"
)
_PASSES = """
    adce aggressive-instcombine alignment-from-assumptions always-inline argpromotion bdce break-crit-edges
    called-value-propagation callsite-splitting canon-freeze chr consthoist constmerge constraint-elimination
    correlated-propagation dce deadargelim dfa-jump-threading div-rem-pairs dse early-cse flatten-cfg float2int
    function-attrs globaldce globalopt gvn gvn-hoist gvn-sink hotcoldsplit indvars infer-alignment inferattrs inline
    instcombine instsimplify ipsccp irce jump-threading lcssa libcalls-shrinkwrap licm lnicm load-store-vectorizer
    loop-bound-split loop-data-prefetch loop-deletion loop-distribute loop-flatten loop-fusion loop-idiom
    loop-idiom-vectorize loop-instsimplify loop-interchange loop-load-elim loop-predication loop-reduce loop-rotate
    loop-simplify loop-simplifycfg loop-sink loop-term-fold loop-unroll loop-unroll-and-jam loop-unroll-full
    loop-vectorize loop-versioning loop-versioning-licm lower-constant-intrinsics lower-expect lower-switch mem2reg
    memcpyopt mergeicmps mergereturn mldst-motion module-inline move-auto-init nary-reassociate newgvn
    partial-inliner partially-inline-libcalls reassociate reg2mem rpo-function-attrs scalarizer sccp
    separate-const-offset-from-gep simple-loop-unswitch simplifycfg sink slp-vectorizer slsr speculative-execution
    sroa tailcallelim vector-combine
"""
_LLVM_TUNING = re.compile(
    r"--?(enable-|disable-|force-|max-)?(unroll|inline|vector|interleave|slp|loop|licm|gvn|unswitch|tail-dup"
    r"|tail-merge|misched|post-misched|lsr|align-|x86-cmov|cgp-select|jump-thread|dfa-jump|ext-tsp|block-placement"
    r"|prefer-predicate|epilogue-vector|min-jump-table|two-entry-phi|phi-node|machine-licm|early-ifcvt)[\w=.-]*"
)
_LLVM_UNSAFE = re.compile(r"library|assume|thread-model|dependence-analysis|interactive|view|dump|dcpl")


def checked_pipeline(pipeline: str) -> str:
    known = {*_PIPELINES.split(), *_PASSES.split()}
    for name in re.findall(r"[^(),]+", re.sub(r"<[^<>]*>", "", pipeline)):
        if name not in known:
            raise HotpaveError(
                f"a clone cannot have the pass '{name}': it is not known to only tune the code"
            )
    return pipeline


def checked_option(option: str) -> str:
    if not _LLVM_TUNING.fullmatch(option) or _LLVM_UNSAFE.search(option):
        raise HotpaveError(f"a clone cannot have -mllvm {option}: it is not known to only tune the code")
    return option
