"""What the summary and the page say about huge pages and the allocator."""

from hotpave.model.result import HugePageFigures, Result
from hotpave.report import words


def memory_lines(result: Result) -> list[str]:
    lines = [_huge_pages(result.huge_pages)] if result.huge_pages else []
    if "mimalloc" in result.applied:
        lines.append("mimalloc is linked in, and any speed-up above includes it. Ship its MIT licence too.")
    if (gain := result.mimalloc_gain) and gain.low > 1:
        lines.append(f"`--allocator mimalloc` would make it {words.ratio(gain)} as fast again.")
    elif gain:
        lines.append(f"`--allocator mimalloc` showed no gain: {words.ratio(gain)}.")
    return lines


def _huge_pages(figures: HugePageFigures) -> str:
    peaks = f"peak memory {figures.peak_after / 2**20:,.0f} MiB for {figures.peak_before / 2**20:,.0f}"
    if not figures.speedup:
        return f"No huge pages: with them, {figures.problem} ({peaks})."
    cold = (
        f" That counts {figures.cold_seconds * 1000:,.0f} ms a run for getting them from this machine's host."
    )
    cold *= figures.cold_seconds > 0
    if not figures.kept:
        return f"No huge pages, since they were not faster beyond the noise: {words.ratio(figures.speedup)}.{cold}"
    return f"Huge pages: {words.ratio(figures.speedup)} as fast, with {peaks}.{cold}"
