import os

import pytest

from hotpave.toolchain import cache
from support.projects import state_of, write_tree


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


@pytest.mark.parametrize("remove", [cache.clean, lambda: cache.trim(limit=0)])
def test_only_what_hotpave_stored_is_removed(remove):
    foreign = {"diary.txt": "mine", "empty": "", cache.digest("like a key"): "mine too", "deep/file": "x"}
    write_tree(cache.folder(), foreign)
    before = state_of(cache.folder())
    cache.store(cache.digest("job"), b"made")
    (cache.folder() / f".{cache.digest('killed')}.0123abcd").write_text("half")
    assert remove() == 32 + len("made") + len("half")
    assert state_of(cache.folder()) == before
