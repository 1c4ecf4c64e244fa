import pytest

from hotpave.analysis.secrecy import is_secret
from hotpave.pipeline.steps.inputs import read_module

SOURCE = """
static int same(const char *a, const char *b, int n) {
    int difference = 0;
    for (int i = 0; i < n; i++) difference |= a[i] ^ b[i];
    return difference;
}
int inlines_it(const char *a, const char *b, const int *n) { return *n > 3 ? same(a, b, *n) : 0; }
int branches(const int *v, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) if (v[i] > 3) sum += v[i];
    return sum;
}
int indexes(const int *v, const int *table) { return table[v[0]]; }
static int saturate(int x) { if (x > 99) return 99; return x; }
int hands_on(const int *v) { return saturate(v[0] * v[1]); }
__attribute__((noinline)) static int is_handed(int key, int n) { int sum = 1; while (n--) sum *= key; return sum; }
__attribute__((noinline)) static int between(int key, int n) { return is_handed(key + 1, n) ^ n; }
int hands_over(const int *key, int n) { return between(*key, n); }
"""


@pytest.mark.parametrize(
    ("name", "secret"),
    [("inlines_it", True), ("branches", False), ("indexes", False), ("hands_on", False), ("is_handed", True)],
)
def test_only_data_that_the_source_never_reveals_is_secret(tmp_path, name, secret):
    (tmp_path / "a.c").write_text(SOURCE)
    function = read_module(tmp_path / "a.c").function(name)
    results = [each.operands[0] for each in function.instructions if each.opcode == "ret"]
    assert any(map(is_secret, results)) == secret
    assert not any(is_secret(b.terminator.condition) for b in function.blocks if b.terminator.condition)
