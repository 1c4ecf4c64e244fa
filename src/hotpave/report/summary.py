"""The few lines that end a command."""

from hotpave.model.result import Applied, Result
from hotpave.report import layout, words
from hotpave.report.memory import memory_lines

_MOST_FUNCTIONS = 8
_MOST_BUGS = 5


def summary(result: Result) -> str:
    lines = [f"Wrote {', '.join(map(str, result.outputs))}"]
    lines += (
        f"  over {rival + ':':15}{words.ratio(i)}, {words.meaning(i)}" for rival, i in words.speedups(result)
    )
    lines += [f"  {words.outcome(result)}", *_changes(result)]
    lines += [] if result.forced else [f"Variants were timed for {result.searched:.0%} of the work."]
    lines += [layout.verdict(result.layout)] if result.layout else []
    lines += memory_lines(result)
    lines += (f"Left as built: {line}" for line in words.as_built(result))
    lines.append(words.verification(result))
    lines += (f"  {each.command}: {words.comparison(each)}" for each in result.compared)
    lines += (f"Note: {note}" for note in result.notes)
    lines += (f"Bug in hotpave (the result is not affected): {bug}" for bug in result.bugs[:_MOST_BUGS])
    return "\n".join([*lines, f"Recipe: {result.recipe}", f"Report: {result.report}"])


def _changes(result: Result) -> list[str]:
    changed = [function for function in result.functions if function.changes]
    if not changed:
        return [
            f"Changed: {words.applied(result.applied) if result.applied else 'nothing beyond what LLVM does'}."
        ]
    shown = changed[:_MOST_FUNCTIONS]
    width = min(max(len(function.title) for function in shown), 32)
    lines = [f"Changed: {words.applied(result.applied)}"]
    for function in shown:
        saved = f" (saves {words.saved(function.saved)} of the time)" if function.saved else ""
        lines.append(f"  {function.title[:width]:{width}}  {', '.join(function.changes)}{saved}")
    return lines + ([f"  and {len(changed) - len(shown)} more functions"] if changed != shown else [])


def applied_summary(result: Applied) -> str:
    lines = [f"Wrote {', '.join(map(str, result.outputs))} with {words.applied(result.applied)}."]
    if result.stale:
        lines.append(f"Changed since the recipe was made, and so left to LLVM: {', '.join(result.stale)}")
    return "\n".join(lines)
