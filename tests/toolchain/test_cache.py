import os

import pytest

from hotpave.toolchain import cache


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOTPAVE_CACHE", str(tmp_path))


def test_work_is_done_once_unless_its_entry_is_damaged():
    answers = iter([b"first", b"second"])
    assert [cache.cached(lambda: next(answers), "job") for _ in range(2)] == [b"first", b"first"]
    (entry,) = cache.folder().iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cache.cached(lambda: next(answers), "job") == b"second"


def test_the_entries_used_longest_ago_go_first():
    for age, key in enumerate(["old but used", "old", "new"]):
        cache.store(key, bytes(1000))
        os.utime(cache.folder() / key, (age, age))
    cache.load("old but used")
    cache.trim(limit=2500)
    assert sorted(path.name for path in cache.folder().iterdir()) == ["new", "old but used"]
    assert cache.clean() > 2000
    assert cache.load("new") is None


def test_a_cache_that_cannot_be_written_loses_no_result(tmp_path):
    (tmp_path / "entries").write_text("a file in the way")
    assert cache.cached(lambda: b"made", "job") == b"made"
