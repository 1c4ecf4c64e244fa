from support.forcing import force

SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) unsigned divide(unsigned n, unsigned often, unsigned seldom) {
    unsigned sum = 0;
    for (unsigned i = 0; i < n / 50; i++) sum = sum * 3 + (sum + i) / seldom;
    for (unsigned i = 0; i < n; i++) sum = sum * 5 + (sum + i) / often;
    return sum;
}
int main(int argc, char **argv) { printf("%u\n", divide(atoi(argv[1]), argc + 5, argc + 9)); }
"""


def test_a_function_with_too_many_sites_is_changed_at_the_most_promising(tmp_path, monkeypatch):
    assert force(tmp_path, SOURCE, "divide", "{bin} 90000").applied["divide"] == 2
    monkeypatch.setattr("hotpave.tune.force._MOST_WORK", 0)
    monkeypatch.setattr("hotpave.tune.force._FEWEST_SITES", 1)
    forced = force(tmp_path, SOURCE, "divide", "{bin} 90000")
    assert [each.location.line for each in forced.candidates("divide")] == [7]
    forced.agrees(777)
