"""What became of each program, one line of JSON each, so that campaigns over ranges of seeds add up."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field

WRONG = "the binary "
"""How a problem begins if a binary was made and is wrong."""


@dataclass
class Outcome:
    source: str
    seed: int
    verdict: str
    """One of "same", "failed", and "unusable" if plain clang's binaries already hang, crash or disagree."""
    problem: str = ""
    culprits: list[str] = field(default_factory=list)
    applied: dict[str, int] = field(default_factory=dict)
    details: str = ""
    seconds: float = 0


def append(path, outcome):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        print(json.dumps(asdict(outcome)), file=file)


def read(path):
    """The latest outcome for each source and seed."""
    outcomes = (
        (Outcome(**json.loads(line)) for line in path.read_text().splitlines()) if path.exists() else ()
    )
    return {(each.source, each.seed): each for each in outcomes}


def fired(outcomes):
    """In how many programs each pass was applied, and no difference seen."""
    return Counter(name for each in outcomes if each.verdict == "same" for name in each.applied)


def headline(outcome):
    blamed = f" with {', '.join(outcome.culprits)}" if outcome.culprits else ""
    return f"{outcome.source} {outcome.seed} {outcome.verdict}{blamed}: {outcome.problem.partition(chr(10))[0][:200]}"


def summary(outcomes, passes):
    verdicts = Counter(each.verdict for each in outcomes)
    same = [each for each in outcomes if each.verdict == "same"]
    sources = Counter(each.source for each in same)
    lines = [
        f"{verdicts['same']} programs the same, {verdicts['failed']} failed, {verdicts['unusable']} unusable, "
        f"in {sum(each.seconds for each in outcomes):.0f} s of CPU",
        ", ".join(f"{source} {count}" for source, count in sources.most_common()),
        f"\n{'pass':18}{'programs':>9}{'places':>9}",
    ]
    for name in passes:
        counts = [each.applied[name] for each in same if name in each.applied]
        lines.append(f"{name:18}{len(counts):9}{sum(counts):9}")
    return "\n".join([*lines, *(headline(each) for each in outcomes if each.verdict == "failed")])
