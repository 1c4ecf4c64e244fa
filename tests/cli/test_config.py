"""hotpave.toml."""

import json
from pathlib import Path

import pytest

from hotpave.cli.config import CloneTable, ScheduleTable, read_settings, read_table
from hotpave.model.errors import HotpaveError
from support.commands import SUMS, hotpave, output_of

CONFIG = """# Café
sources = "sums.c"
cflags = "-lm"
train = '''
{bin} 5
{bin} 6'''
output = "fast"

[clone]
spec = "clones.toml"
output = "cloned"

[schedule]
output = "sums.s"
effort = 0
scheduler = "llvm"
"""
SPEC = '# Café\n[[clone]]\nfunction = "clamp_sum"\noptions = ["-O3", "-Os"]\nselect = "round-robin"\n'
PRAGMA = '/* Café */\n#pragma hotpave clone options = ["-O1", "-O2", \\\n "-O3"]\nint third(int x) { return x / 3; }\n'


@pytest.fixture
def config(tmp_path):
    (tmp_path / "hotpave.toml").write_text(CONFIG, "utf-8")
    return tmp_path / "hotpave.toml"


def test_crlf_and_a_byte_order_mark_change_nothing(config):
    clean = read_settings(config, {})
    config.write_text(CONFIG, "utf-8-sig", newline="\r\n")
    assert read_settings(config, {}) == clean


def test_each_command_has_its_own_output_and_shares_the_program(config):
    assert read_settings(config, {})[0].output == Path("fast")
    table, _ = read_table("schedule", ScheduleTable, config, {"effort": None, "scheduler": "selective"})
    assert (table.sources, table.cflags, table.output) == (("sums.c",), "-lm", Path("sums.s"))
    assert (table.effort, table.scheduler) == (0, "selective")


def test_another_program_gets_neither_the_flags_nor_the_workloads(config):
    table, _ = read_table("clone", CloneTable, config, {"sources": ["other.c"]})
    assert (table.sources, table.cflags, table.train, table.spec) == (
        ("other.c",),
        "",
        (),
        Path("clones.toml"),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"[clone]\nspek = 'x'", "did you mean spec"),
        (b"[[clone]]\nfunction = 'f'", r"the table \[clone\]"),
        (b"[clone]\nspec = 3", "spec: "),
        (b"# caf\xe9", "hotpave.toml: 'utf-8' codec"),
    ],
)
def test_a_bad_table_is_named(config, text, message):
    config.write_bytes(text)
    with pytest.raises(HotpaveError, match=message):
        read_table("clone", CloneTable, config, {})


def test_clone_needs_only_files_as_windows_saves_them(config, tmp_path):
    config.write_text(CONFIG, "utf-8-sig", newline="\r\n")
    (tmp_path / "clones.toml").write_text(SPEC, "utf-8-sig", newline="\r\n")
    (tmp_path / "sums.c").write_text(PRAGMA + SUMS.replace("7919", "third(23757)"), "latin-1", newline="\r\n")
    result = json.loads(hotpave(tmp_path, "clone", "--json").stdout)
    assert sorted(len(function["clones"]) for function in result["functions"]) == [2, 3]
    assert output_of(tmp_path / "cloned", 0) == "0\n"


def test_schedule_needs_no_arguments(config, tmp_path):
    config.write_text("sources = 'f.c'\n[schedule]\noutput = 'f.s'\neffort = 0\n")
    (tmp_path / "f.c").write_text("int twice(int x) { return 2 * x; }\n")
    hotpave(tmp_path, "schedule")
    assert "jumpr r31" in (tmp_path / "f.s").read_text()
