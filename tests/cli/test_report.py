"""The report speaks of the user's own lines, and says what to change there."""

import re

from support.commands import hotpave

SOURCE = """#include <cstdio>
#include <numeric>
#include <vector>
__attribute__((noinline)) float total(const std::vector<float> &v) {
    return std::accumulate(v.begin(), v.end(), 0.0f);
}
int main() {
    std::vector<float> v(1000, 0.5f);
    for (int round = 0; round < 100; round++) v[round] = total(v) / 1000;
    std::printf("%f\\n", v[99]);
}
"""


def test_hot_lines_and_advice_stand_at_the_call_and_the_advice_works(tmp_path):
    (tmp_path / "a.cpp").write_text(SOURCE)

    def page(flags):
        options = ("--train", "{bin}", "--force", "expand", f"--cflags={flags}", "-o", "fast")
        hotpave(tmp_path, "optimize", "a.cpp", *options)
        return (tmp_path / "fast.report.html").read_text()

    before = page("")
    assert ".h:" not in re.sub(r"(?s)<svg.*?</svg>", "", before) and "return std::accumulate" in before
    advice = re.search(
        r"<li><code>a.cpp:5</code>, for up to (\d+)%.*compile the file with ([-\w ]+)\.", before
    )
    assert int(advice[1]) > 80
    assert "reordering floating-point" not in page(advice[2])
