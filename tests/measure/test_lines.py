import io
import random
from itertools import zip_longest

from hotpave.measure import lines


def test_blocks_find_what_reading_line_by_line_finds(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK", 4)
    choices = random.Random(1)
    first, second = tmp_path / "first", tmp_path / "second"
    for _ in range(500):
        text = bytes(choices.choices(b"aab\n", k=choices.randrange(30)))
        cut = choices.randrange(len(text) + 1)
        other = text[:cut] + bytes(choices.choices(b"ab\n", k=choices.randrange(3))) + text[cut + 1 :]
        first.write_bytes(text)
        second.write_bytes(other)
        pairs = enumerate(zip_longest(io.BytesIO(text), io.BytesIO(other), fillvalue=b""), 1)
        wanted = [lines.Mismatch(line, len(a), not (a and b)) for line, (a, b) in pairs if a != b]
        assert list(lines.mismatches(first, second)) == wanted
