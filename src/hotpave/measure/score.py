"""Figures in a workload's output that judge it in place of a clock, such as requests per second."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean

from hotpave.model.errors import HotpaveError

_NUMBER = rb"\d[\d,]*(?:\.\d+)?(?:[eE][-+]?\d+)?"
_RATE = re.compile(rb"(?i)/ ?s(ec(ond)?)?\b|per sec|\b[a-z]ps\b|throughput")
_READ_BYTES = 512 << 10
_CLEAR_DROP = 0.75
_LONGEST_LINE = 400


@dataclass(frozen=True)
class Score:
    title: str
    """For the report, so it quotes no output."""
    pattern: re.Pattern[bytes]
    """A match's first group that took part is a figure. Several count by their geometric mean."""
    higher_is_better: bool
    mask: Callable[[bytes], bytes] | None = None
    """Takes out of the output what belongs to the measurement and not to the results."""

    def cost(self, text: bytes) -> float | None:
        """In proportion to the time that a fixed piece of work takes. None if there is no figure."""
        figures = [_value(match[_group(match)]) for match in self.pattern.finditer(text)]
        if not (positive := [figure for figure in figures if figure > 0]):
            return None
        return geometric_mean(positive) ** (-1 if self.higher_is_better else 1)

    def take(self, stdout: Path, stderr: Path) -> float | None:
        """A run's cost. It leaves the rest of `stdout` to be compared."""
        cost = self.cost(printed(stdout, stderr))
        if stdout.stat().st_size <= _READ_BYTES:
            stdout.write_bytes((self.mask or self._without_figures)(stdout.read_bytes()))
        return cost

    def _without_figures(self, text: bytes) -> bytes:
        def rest(match: re.Match[bytes]) -> bytes:
            start, end = match.span(_group(match))
            return text[match.start() : start].rstrip(b" ") + b" " + text[end : match.end()]

        return self.pattern.sub(rest, text)


def _group(match: re.Match[bytes]) -> int:
    return next((number for number, text in enumerate(match.groups(), 1) if text is not None), 0)


def _value(text: bytes) -> float:
    number = re.search(rb"\.\d+|" + _NUMBER, text)
    return min(float(number[0].replace(b",", b"")), 1e300) if number else 0


def printed(*logs: Path) -> bytes:
    """The end of each log, which is all of it unless it is large."""
    ends = []
    for log in logs:
        with log.open("rb") as file:
            file.seek(max(0, log.stat().st_size - _READ_BYTES))
            ends.append(file.read())
    return b"\n".join(ends)


def named_score(option: str) -> Score:
    """From `--score`: a regular expression, after `higher:` or `lower:`."""
    direction, _, pattern = option.partition(":")
    if direction not in ("higher", "lower"):
        direction, pattern = "higher", option
    try:
        compiled = re.compile(pattern.encode(errors="surrogateescape"), re.MULTILINE)
    except re.error as error:
        raise HotpaveError(f"--score is not a regular expression: {error}") from None
    return Score(f"--score, where {direction} is better", compiled, direction == "higher")


_TIME = rb" +%b [num]?s" % _NUMBER
_SPREAD = rb"(?!\S*_(?:stddev|cv)\b)"


def _without_benchmark_table(text: bytes) -> bytes:
    """A row's counters stay, unless they are rates. A benchmark's body runs, and prints, a varying number of times."""
    text = re.sub(rb"(?m)^(-+|Benchmark +Time +CPU +Iterations.*|\S+_(stddev|cv|BigO|RMS) .*)\n", b"", text)
    text = re.sub(rb"(?m)^\S.*?%b%b +\d+(.*)$" % (_TIME, _TIME), _steady_counters, text)
    return b"".join(line for line, _ in groupby(filter(bytes.strip, text.splitlines(keepends=True))))


def _steady_counters(row: re.Match[bytes]) -> bytes:
    return b" ".join(word for word in row[1].split() if not re.search(rb"=.*s$", word))


def _without_benchmark_json(text: bytes) -> bytes:
    keys = rb"(\w+_)?(name|index|type|unit|time|second)|repetitions|threads|iterations"
    text = re.sub(rb'(?s)"context": \{.*?"benchmarks": ', b"", text)
    return re.sub(rb'(?m)^ *("(%b)": .*|[][{},]+)\n' % keys, b"", text)


def _without_wrk_report(text: bytes) -> bytes:
    """That some responses were errors stays, but not how many."""
    lines = (
        rb"Running \w+ test @|\d+ threads and|Thread Stats|Latency|Req/Sec|[\d.]+% +[\d.]+[um]?s$|"
        rb"\d+ requests in|Socket errors|Requests/sec|Transfer/sec"
    )
    text = re.sub(rb"(?m)^ *(%b).*\n" % lines, b"", text)
    return re.sub(rb"(?m)^ *Non-2xx or 3xx responses: \d+$", b"!", text)


_HARNESSES = {
    rb"(?m)^Benchmark +Time +CPU +Iterations": Score(
        "Google Benchmark's times",
        # The CPU's time is the steadier, but a benchmark may say that it is not the one that counts.
        re.compile(
            rb"(?m)^%b(?:\S*/(?:real|manual)_time\S*(%b)%b|\S.*?%b(%b)) +\d" % (_SPREAD, *[_TIME] * 4)
        ),
        higher_is_better=False,
        mask=_without_benchmark_table,
    ),
    rb'"benchmarks": \[[^]]*"cpu_time"': Score(
        "Google Benchmark's times",
        re.compile(
            rb'"name": "%b(?:\S*/(?:real|manual)_time[^}]*?"real_time": (%b)|[^}]*?"cpu_time": (%b))'
            % (_SPREAD, _NUMBER, _NUMBER)
        ),
        higher_is_better=False,
        mask=_without_benchmark_json,
    ),
    rb"(?m)^Requests/sec: +\d": Score(
        "its requests per second",
        re.compile(rb"(?m)^Requests/sec: +(%b)" % _NUMBER),
        higher_is_better=True,
        mask=_without_wrk_report,
    ),
}


def score_of(text: bytes, named: Score | None) -> Score | None:
    """The user's score if the output has it, or else that of a harness which is known to run for a fixed time."""
    known = next((score for mark, score in _HARNESSES.items() if re.search(mark, text)), None)
    if named and named.cost(text):
        return Score(named.title, named.pattern, named.higher_is_better, known.mask if known else None)
    return known if known and known.cost(text) else None


Figures = dict[tuple[tuple[bytes, ...], int], float]
"""The numbers in the last line of each form, by the text between them and by their place in the line."""


def figures_in(text: bytes) -> Figures:
    figures: Figures = {}
    for line in text.splitlines():
        parts = re.split(rb" *(%b)" % _NUMBER, line) if len(line) <= _LONGEST_LINE else []
        figures |= {(tuple(parts[::2]), place): _value(each) for place, each in enumerate(parts[1::2])}
    return figures


def work_done(usual: Sequence[Figures], slowed: Sequence[Figures]) -> Score | None:
    """The figure that fell in runs that were slowed down but took no longer: a rate, or else the largest count."""
    fallen = [
        key
        for key in usual[0]
        if all(run.get(key) for run in (*usual, *slowed))
        and max(run[key] for run in slowed) < _CLEAR_DROP * min(run[key] for run in usual)
    ]
    if not fallen:
        return None
    texts, place = max(fallen, key=lambda key: (any(map(_RATE.search, key[0])), usual[0][key]))
    numbers = [
        rb" *(%b)" % _NUMBER if each == place else rb" *%b" % _NUMBER for each in range(len(texts) - 1)
    ]
    line = b"".join(re.escape(text) + number for text, number in zip(texts, [*numbers, b""], strict=True))
    last = re.compile(rb"\A(?s:.*)(?<![^\r\n])%b(?![^\r\n])" % line)
    # Its line was seen to vary, and so needs no mask.
    return Score("the work that it gets done in its fixed time", last, higher_is_better=True, mask=bytes)
