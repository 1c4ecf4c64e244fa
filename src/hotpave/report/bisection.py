"""The few lines that end `hotpave bisect`."""

import shlex

from hotpave.model.bisection import Bisection, Culprit

_SANITIZE = "Check it with -fsanitize=address,undefined."


def bisection_summary(found: Bisection) -> str:
    lines = [*_verdict(found), *(f"Note: {note}" for note in found.notes)]
    if found.reproducer:
        recipe = shlex.quote(str(found.reproducer / "bad.recipe.json"))
        lines.append(f"Reproducer: {found.reproducer}; `hotpave apply {recipe} -o bad` builds it again.")
    return "\n".join(lines)


def _verdict(found: Bisection) -> list[str]:
    match found.blamed:
        case "nothing":
            return [
                "Nothing fails: every workload gives the same as with the original.",
                "To compare with a binary that was built in another way, give it as --baseline.",
            ]
        case "clang":
            return [
                f"Plain clang -O3 already differs from your build: {found.problem}",
                f"The program relies on its compiler or on undefined behaviour. {_SANITIZE}",
            ]
        case "pgo":
            return [
                f"LLVM's profile-guided build fails with no change of hotpave's in it: {found.problem}",
                f"The program may rely on undefined behaviour. {_SANITIZE}",
            ]
    count = len(found.culprits)
    needed = "one is enough" if count == 1 else f"{count} together are enough"
    return [
        f"Of {found.suspects} changes, {needed}: {found.problem}",
        *(f"  {_culprit(each)}" for each in found.culprits),
        "This is a bug in hotpave, unless the program has undefined behaviour.",
        *_way_out(found.culprits[-1]),
    ]


def _culprit(culprit: Culprit) -> str:
    parameters = ", ".join(f"{key}={value}" for key, value in culprit.parameters.items())
    words = [culprit.name, f"in {culprit.function or culprit.program}"]
    words += [f"at {culprit.location.file}:{culprit.location.line}"] if culprit.location else []
    words += [f"(site {culprit.site}{parameters and ', '}{parameters})"] if culprit.site is not None else []
    return " ".join(words)


def _way_out(culprit: Culprit) -> list[str]:
    if culprit.site is None:
        return []
    return [f"`hotpave optimize --keep {shlex.quote(culprit.function)}` leaves that function alone."]
