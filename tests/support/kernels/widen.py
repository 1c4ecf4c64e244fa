"""Random loops that search, compare or skip, and may copy or shift as they go."""

import random

from support.fences import TYPES, Kernel, fenced_program, index, stays


def _indexed(rng):
    """Bounded by a count, perhaps unrolled by hand."""
    (kind, first, pattern), sign = index(rng), rng.choice([1, 1, -1])
    unrolled, other, seed = rng.choice([1, 1, 1, 2, 3, 4, 8]), rng.choice([1, 1, 1, -1]), rng.random()
    value = rng.choice(["i + {k}", "{k}", "AT(a + ({at})) > c", "7"])
    steps = []
    for k in range(0, sign * unrolled, sign):
        at = pattern.format(i="i", k=k)
        test = stays(random.Random(seed), f"AT(a + ({at}))", f"AT(b + {other} * ({at}))")
        steps.append(f"if (!({test})) return {value.format(k=k, at=at)};")
    count = rng.choice([f"left >= {unrolled}", f"left > {unrolled}", f"left / {unrolled} != 0"])
    return Kernel(
        f"{kind} i = {first}; for (int left = n; {count}; left -= {unrolled}, i += {sign * unrolled})"
        f" {{ {' '.join(steps)} }} return i + 1000;",
        rng.choice(TYPES),
        overlaps=True,
    )


def _pointers(rng):
    step, test = rng.choice(["++", "++", "--"]), stays(rng, "AT(p)", "AT(b)")
    end = f"a {step[0]} n"
    bound = rng.choice(["1", f"p != {end}", f"p {'<' if step == '++' else '>'} {end}", "n--"])
    order = rng.choice([f"{bound} && {test}", f"{test} && {bound}"])
    result = rng.choice(["p - a", "last - a", "(p - a) * 1000 + n"])
    body = f"T *p = a, *last = a; while ({order}) last = p{step}, b{step}; return {result};"
    return Kernel(body, rng.choice(TYPES))


def _storing(rng):
    sign, test = (
        rng.choice("+-"),
        stays(rng, "x", "'z'").replace("== 'z'", "!= c").replace("== ('z'", "!= (c"),
    )
    source, stored = (
        rng.choice([f"b {sign} i", f"a {sign} i {sign} 1"]),
        rng.choice(["x", "x", "x ^ 32", "c", "old"]),
    )
    store, leave = f"AT(a {sign} i) = {stored};", f"if (!({test})) break;"
    body = " ".join(rng.sample([store, leave], 2))
    return Kernel(
        f"long i; T old = c; for (i = 0; i < n; i++) {{ T x = AT({source}); {body} old = x; }} return i;",
        rng.choice(TYPES),
        writes=True,
        overlaps=True,
    )


def program(seed, count=12):
    rng = random.Random(seed)
    return fenced_program(
        {f"kernel{i}": rng.choice([_indexed, _pointers, _storing])(rng) for i in range(count)}
    )
