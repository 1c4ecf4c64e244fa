"""What `hotpave clone` made, for the terminal."""

from hotpave.cloning.spec import Cloned, MadeClone

_LISTED = 4


def cloned_summary(result: Cloned) -> str:
    lines = []
    for function in result.functions:
        lines.append(
            f"{function.function}: {function.select}" + (f", {function.rule}" if function.rule else "")
        )
        for number, clone in enumerate(function.clones):
            lines.append(f"  {number:>2}  {clone.symbol}  {clone.options}{_needs(clone)}".rstrip())
    if result.hooks:
        lines.append(f"Hooks are called at {result.hooks} place{'s' if result.hooks > 1 else ''}.")
    lines += result.notes
    if result.verified:
        lines.append("The workloads give the same output as without clones.")
    return "\n".join([*lines, f"Wrote {', '.join(map(str, result.outputs))}."])


def _needs(clone: MadeClone) -> str:
    needs = " ".join(clone.needs) if len(clone.needs) <= _LISTED else f"{len(clone.needs)} CPU features"
    return f"  (needs {needs})" if needs else ""
