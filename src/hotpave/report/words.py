"""The sentences that the summary and the page share."""

from hotpave.model.result import Result
from hotpave.model.timing import Compared, Interval

RIVALS = {"original": "your build", "O3": "clang -O3", "pgo": "clang's PGO", "baseline": "your baseline"}
_MOST_FILES = 5


def ratio(interval: Interval) -> str:
    return f"{interval.estimate:.2f}× ({interval.low:.2f} to {interval.high:.2f})"


def meaning(interval: Interval) -> str:
    return (
        "faster" if interval.low > 1 else "slower" if interval.high < 1 else "no difference beyond the noise"
    )


def saved(interval: Interval | None) -> str:
    return f"{interval.estimate:.1%} ± {(interval.high - interval.low) / 2:.1%}" if interval else ""


def speedups(result: Result) -> list[tuple[str, Interval]]:
    return [(title, result.speedups[name]) for name, title in RIVALS.items() if name in result.speedups]


def outcome(result: Result) -> str:
    return "The search was interrupted, so a full one may find more. " * result.interrupted + _outcome(result)


def _outcome(result: Result) -> str:
    if result.forced and result.written != "hotpave":
        return "No file was left to optimize, so this is the original."
    if result.forced:
        return "The passes were forced, so nothing was timed."
    timed_on = (
        "the --check workloads"
        if result.held_out
        else "the training workloads; --check gives a fairer figure"
    )
    method = f"95% intervals, timed on {timed_on}."
    if result.written == "hotpave":
        return method
    if result.written == "original" or (result.written == "O3" and "original" not in result.speedups):
        return f"Nothing was faster than the original, so this is the original, by {RIVALS[result.written]}. {method}"
    return f"hotpave's own build did not win, so this is the build of {RIVALS[result.written]}. {method}"


def applied(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items()) or "no pass"


def as_built(result: Result) -> list[str]:
    """A line for each reason that files stay as built, with the first few of them."""
    files: dict[str, list[str]] = {}
    for file, reason in result.as_built.items():
        files.setdefault(reason, []).append(file)
    return [
        ", ".join(names[:_MOST_FILES])
        + f" and {len(names) - _MOST_FILES} more" * (len(names) > _MOST_FILES)
        + f": {reason}"
        for reason, names in files.items()
    ]


def comparison(compared: Compared) -> str:
    parts = [f"exit status {compared.status}", f"{compared.stdout_bytes:,} bytes of stdout"]
    parts += [f"{compared.files} file{'s' * (compared.files > 1)}"] if compared.files else []
    ignored = f"; left out, since the original varies there: {', '.join(compared.ignored_lines)}"
    remarks = [ignored] * bool(compared.ignored_lines)
    remarks += ["; this shows no results, so it verifies nothing"] * (not compared.verified)
    remarks += [f"; judged by {compared.score}"] * bool(compared.score)
    remarks += [f"; runs that failed by themselves and were repeated: {compared.lapses}"] * bool(
        compared.lapses
    )
    return ", ".join(parts) + "".join(remarks)


def verification(result: Result) -> str:
    if not result.verified:
        return "NOT VERIFIED: the workloads leave no stable output to compare, beyond fixed text and errors."
    levels = f" at the CPU levels {', '.join(result.levels_run)}" if len(result.levels_run) > 1 else ""
    unseen = f" This CPU cannot run {', '.join(result.levels_not_run)}." if result.levels_not_run else ""
    return f"Verified: same results as the original{levels}.{unseen}"


def count(number: float) -> str:
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:.3g}{unit}"
    return f"{number:.3g}"
