"""The summary and the page of `hotpave schedule`."""

from hotpave.schedule.model import Comparison, ScheduleResult

_MOST_FUNCTIONS = 8


def comparisons(result: ScheduleResult) -> list[tuple[str, Comparison]]:
    both = (("--train", result.trained), ("--check", result.checked))
    return [(option, comparison) for option, comparison in both if comparison]


def verification(result: ScheduleResult) -> str:
    if result.verified:
        return "Verified: under qemu, the same results as LLVM's build."
    if comparisons(result):
        return "NOT VERIFIED: the workloads leave no stable output to compare."
    return "Not run: without --train, branch probabilities are LLVM's guesses."


def summary(result: ScheduleResult) -> str:
    lines = [f"Wrote {result.output}"]
    if result.scheduler == "llvm":
        lines += (f"  {option}: {each.llvm.total:,} modelled cycles" for option, each in comparisons(result))
        return "\n".join(lines)
    lines += (
        f"  {option}: {each.result.total:,} modelled cycles for LLVM's {each.llvm.total:,}, {each.speedup:.2f}×"
        for option, each in comparisons(result)
    )
    ours = [function for function in result.functions if function.kept == "selective"]
    lines.append(f"Rescheduled {len(ours)} of {len(result.functions)} functions.")
    shown = [(f.name, f.cycles) for f in ours[:_MOST_FUNCTIONS] if f.cycles and f.llvm_packets]
    width = max((len(name) for name, _ in shown), default=0)
    lines += (f"  {name:{width}}  {cycles.speedup:.2f}×" for name, cycles in shown)
    return "\n".join([*lines, verification(result), *([f"Report: {result.report}"] if result.report else [])])


def page(result: ScheduleResult) -> str:
    from hotpave.report.html import render

    return render(
        "schedule.html", result=result, comparisons=comparisons(result), verification=verification(result)
    )
