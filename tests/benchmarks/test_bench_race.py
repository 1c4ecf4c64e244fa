import os

import pytest

from benchmarks.race import race
from benchmarks.results import COPY, O3
from hotpave.model.errors import HotpaveError
from hotpave.model.files import write_atomically

RIGHT = 'echo same; echo same > "$1/file"; exit 10'


def contenders(folder, scripts):
    paths = {name: folder / str(index) for index, name in enumerate(scripts)}
    for name, path in paths.items():
        write_atomically(path, f"#!/bin/sh\n{scripts[name]}\n", executable=True)
    return paths


def test_only_binaries_with_the_same_result_are_timed(tmp_path):
    wrong = {
        "stdout": RIGHT.replace("same;", "other;"),
        "file": RIGHT.replace("same >", "other >"),
        "status": RIGHT.replace("10", "20"),
        "crashes later": f'[ -e "$0.ran" ] && kill -9 $$; : > "$0.ran"; {RIGHT}',
    }
    binaries = contenders(tmp_path, {O3: RIGHT, "right": f"echo noise >&2; {RIGHT}", **wrong})
    result = race("work", "{bin} {out}", binaries, rounds=3)
    assert result.incorrect == list(wrong)
    assert {name: len(times) for name, times in result.seconds.items()} == {O3: 3, "right": 3, COPY: 3}


def test_contenders_take_turns_on_one_core(tmp_path):
    log, allowed = tmp_path / "log", os.sched_getaffinity(0)
    race("", "{bin}", contenders(tmp_path, {name: f"echo {name} $(nproc) >> {log}" for name in (O3, "b")}), 4)
    lines = log.read_text().splitlines()
    assert [sorted(lines[start : start + 3]) for start in range(0, 15, 3)] == [["b 1", *[f"{O3} 1"] * 2]] * 5
    assert os.sched_getaffinity(0) == allowed


@pytest.mark.parametrize(("script", "message"), [("echo $$", "does not repeat"), ("kill -9 $$", "status")])
def test_an_unusable_reference_is_an_error(tmp_path, script, message):
    with pytest.raises(HotpaveError, match=message):
        race("", "{bin}", contenders(tmp_path, {O3: script}), rounds=2)
