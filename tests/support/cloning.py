"""Runs `hotpave clone` on a few files, and reads what the monitor says."""

import contextlib
import csv
import subprocess
import tomllib

from hotpave import toolchain
from hotpave.cloning.command import clone
from support.projects import write_tree


def cloned(folder, files, spec, sources=None, **options):
    """Writes the files, and makes `folder/prog` of those that are C or C++ and not the spec's own."""
    write_tree(folder, {**files, "clones.toml": spec})
    own = tomllib.loads(spec).get("sources", [])
    if sources is None:
        sources = [name for name in files if name.endswith((".c", ".cpp")) and name not in own]
    with contextlib.chdir(folder):
        return clone(sources, spec="clones.toml", output="prog", **options)


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def plain_output(folder, *sources):
    cxx = any(name.endswith(".cpp") for name in sources)
    toolchain.clang("-O1", "-w", "-pthread", "-fuse-ld=lld", *sources, "-o", "plain", cwd=folder, cxx=cxx)
    return run(folder / "plain").stdout


def monitored(report):
    """The rows of each function."""
    rows = {}
    for row in csv.DictReader((line for line in report.splitlines() if "\t" in line), delimiter="\t"):
        rows.setdefault(row["function"], []).append(row)
    return rows


def calls(report):
    return {name: [int(row["calls"]) for row in rows] for name, rows in monitored(report).items()}


def disassembly(binary, symbol):
    return toolchain.run(
        "llvm-objdump", "--no-show-raw-insn", f"--disassemble-symbols={symbol}", binary
    ).decode()
