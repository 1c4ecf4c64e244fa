"""The report's part on layout."""

from collections.abc import Callable

from markupsafe import Markup

from hotpave.model.layout import LayoutFigures, Stage, StageFigures
from hotpave.report import words
from hotpave.report.html import render
from hotpave.report.tables import Table

_TITLES: dict[Stage, str] = {"llvm": "LLVM's placement", "layout": "Layout alone", "cloning": "With cloning"}


def layout_section(figures: LayoutFigures) -> Markup:
    return Markup(
        render("layout.html", figures=figures, table=layout_table(figures), verdict=verdict(figures))
    )


def verdict(figures: LayoutFigures) -> str:
    kept = figures.stages[figures.kept]
    if figures.kept == "llvm":
        return "Blocks keep LLVM's order, since no other was faster beyond the noise."
    fewer = 1 - kept.taken / figures.stages["llvm"].taken if kept.taken else 0
    outcome = f"Layout: {fewer:.0%} fewer taken branches, with {kept.clones:,} cloned block{'s' * (kept.clones != 1)}"
    return outcome + (f", and {words.ratio(kept.speedup)} as fast." if kept.speedup else ".")


def layout_table(figures: LayoutFigures) -> Table:
    stages, before = figures.stages.values(), figures.stages["llvm"]

    def compared(figure: Callable[[StageFigures], float], show: Callable[[float], str]) -> list[str]:
        def change(each: StageFigures) -> str:
            return (
                f" ({figure(each) / figure(before) - 1:+.1%})"
                if each is not before and figure(before)
                else ""
            )

        return [show(figure(each)) + change(each) for each in stages]

    rows = [
        ("Taken branches", *compared(lambda each: each.taken, words.count)),
        ("Branches not taken", *compared(lambda each: each.not_taken, words.count)),
        ("Functions reordered", *(f"{each.functions:,}" for each in stages)),
        ("Cloned blocks", *(f"{each.clones:,}" for each in stages)),
        ("Text, in bytes", *compared(lambda each: each.text_bytes, "{:,}".format)),
        ("Instruction-cache misses, modelled", *compared(lambda each: each.cache_misses, words.count)),
        ("Time", *("not timed" if each.seconds is None else f"{each.seconds:.3f} s" for each in stages)),
    ]
    if before.seconds is not None:
        rows.append(("Speed-up", *(words.ratio(each.speedup) if each.speedup else "" for each in stages)))
    titles = (_TITLES[stage] + " (kept)" * (stage == figures.kept) for stage in figures.stages)
    return Table("Layout", ("", *titles), rows)
