"""What `hotpave clone` made, for the terminal."""

from hotpave.model.spec import Cloned


def cloned_summary(result: Cloned) -> str:
    lines = []
    for function in result.functions:
        lines.append(
            f"{function.function}: {function.select}" + (f", {function.rule}" if function.rule else "")
        )
        for number, clone in enumerate(function.clones):
            needs = f"  (needs {' '.join(clone.needs)})" if clone.needs else ""
            lines.append(f"  {number:>2}  {clone.symbol}  {clone.options}{needs}".rstrip())
    if result.hooks:
        lines.append(f"Hooks are called at {result.hooks} place{'s' if result.hooks > 1 else ''}.")
    lines += result.notes
    if result.verified:
        lines.append("The workloads give the same output as without clones.")
    return "\n".join([*lines, f"Wrote {', '.join(map(str, result.outputs))}."])
