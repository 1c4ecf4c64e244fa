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
    test = rng.choice([test, test, test, "i < c"])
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


def _tokenizer(rng):
    """Mostly moves on, by a class of characters, and does something else for the rest."""
    entries = ", ".join(
        f"[{byte}] = {rng.randrange(4)}" for byte in rng.sample([1, 10, 32, 35, 65, 253, 255], 4)
    )
    storage, kind = rng.choice(["static const", "__attribute__((used)) static"]), rng.choice(["char", "int"])
    table = f"{storage} {kind} classes[256] = {{['a' ... 'z'] = 3, {entries}}};"
    usual = rng.choice(
        ["classes[(uint8_t)x] & 1", "classes[(uint8_t)x] & (n & 1 ? 1 : 2)", stays(rng, "x", "x")]
    )
    step = rng.choice(
        [
            "",
            "column++;",
            "s->offset = i;",
            "AT(a + i) = x;",
            "AT(a) = i;",
            "AT(a + s->offset++) = x;",
            "s->offset++, s->length--;",
            "lines += x == 'q';",
        ]
    )
    otherwise = rng.choice(
        [
            "break;",
            "lines++, column = 0;",
            "i++;",
            "lines += getpid() > 0;",
            "while (i < n && AT(b + i) < 64) i++;",
        ]
    )
    return Kernel(
        f"{table} static struct {{ long offset, length; }} state, *volatile hidden = &state;"
        "__typeof__(state) *s = hidden; s->offset = 0; hidden->length = n; long i, lines = 0, column = 0;"
        f"for (i = 0; i < {rng.choice(['n', 's->length'])}; i++) {{"
        f" T x = AT(b + i); if ({usual}) {{ {step} }} else {{ {otherwise} }} }}"
        "return ((hidden->offset * 200 + lines) * 200 + column) * 200 + i;",
        rng.choice(["uint8_t", "int8_t"]),
        writes=True,
        overlaps=True,
    )


def program(seed, count=12):
    rng = random.Random(seed)
    return fenced_program(
        {f"kernel{i}": rng.choice([_indexed, _pointers, _storing, _tokenizer])(rng) for i in range(count)}
    )
