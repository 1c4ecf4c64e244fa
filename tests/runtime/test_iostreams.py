from pathlib import Path

from support.forcing import force


def test_results_states_and_flushes_are_the_same_with_every_kind_of_buffer(tmp_path):
    source = Path(__file__).with_name("iostreams.cpp").read_text()
    forced = force(tmp_path, source, "stdio", "{bin} 1", suffix=".cpp")
    assert forced.applied["stdio"] >= 20
    assert {"stdio"} <= {*forced.changes("reading")} & {*forced.changes("writing")}
    for seed in range(2, 8):
        forced.agrees(seed)
