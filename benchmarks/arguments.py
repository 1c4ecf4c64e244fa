"""The command-line options that the ordinary and the large benchmarks share."""

import argparse
from collections.abc import Collection, Sequence
from pathlib import Path

from benchmarks import cache


def parse(
    parser: argparse.ArgumentParser, words: Sequence[str], names: Collection[str]
) -> argparse.Namespace:
    """Adds the shared options and parses. The words after `--` become `hotpave`."""
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"all by default: {', '.join(names)}")
    parser.add_argument("--budget", metavar="SECONDS", help="hotpave's time for tuning each program")
    parser.add_argument("--rounds", type=int, default=15, metavar="N", help="timed runs of each binary (15)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results, with every timing")
    parser.add_argument("--markdown", action="store_true", help="print the tables as Markdown")
    parser.add_argument(
        "--results", type=Path, default=cache.root() / "results", metavar="DIR", help="where results are kept"
    )
    split = words.index("--") if "--" in words else len(words)
    options = parser.parse_intermixed_args(words[:split])
    options.hotpave = list(words[split + 1 :])
    if unknown := [name for name in options.names if name not in names]:
        parser.error(f"unknown name {unknown[0]}; choose from {', '.join(names)}")
    if options.rounds < 2:
        parser.error("an interval needs at least 2 rounds")
    return options
