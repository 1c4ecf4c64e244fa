import pytest

from benchmarks import cache, generators
from benchmarks.corpus import CASES, PROGRAMS
from benchmarks.large.corpus import LARGE
from hotpave.toolchain.debian import source_list


def test_nothing_is_timed_on_its_training_input():
    for program in PROGRAMS + CASES + LARGE:
        for workload in program.workloads:
            assert not set(workload.train) & set(workload.timed), program.name


@pytest.mark.parametrize(
    ("name", "size"), [("text", 9999), ("music", 1), ("formula", 20), ("lexicon", 99), ("points", 9)]
)
def test_an_input_depends_on_its_seed_alone(name, size):
    generate = getattr(generators, name)
    assert generate(1, size) == generate(1, size) != generate(2, size)


def test_sources_come_from_the_debian_archives_that_apt_uses():
    targets = (
        "Debian http://mirror.example/debian/ stable main\n" * 2
        + "Some Vendor http://vendor.example/ stable main\n"
        + "Vendor http://vendor.example/ stable main\n"
    )
    assert source_list(targets) == "deb-src http://mirror.example/debian/ stable main\n"


def test_a_failed_step_leaves_nothing_cached(tmp_path):
    def fail(folder):
        folder.mkdir()
        raise OSError

    with pytest.raises(OSError):
        cache.cached(tmp_path / "entry", fail)
    assert cache.cached(tmp_path / "entry", lambda file: file.write_text("made")).read_text() == "made"
    assert cache.cached(tmp_path / "entry", fail).read_text() == "made"
