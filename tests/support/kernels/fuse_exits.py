"""Random runs of exits."""

import random

from support.fences import TYPES, Kernel, fenced_program, index, stays

_EXITS = [
    "return 0;",
    "return {k};",
    "return {k} * {k} + 1;",
    "return {x} > {y};",
    "return {x} - {y} + i;",
    "{{ if ({x} < {y}) goto less; goto more; }}",
    "{{ r = {k}; goto more; }}",
    "{{ sink = {k}; return 3; }}",
]


def _kernel(rng):
    (kind, first, pattern), sign = index(rng), rng.choice([1, 1, -1])
    groups = [(rng.random(), rng.choice(_EXITS), shift) for shift in (0, 30)[: rng.choice([1, 1, 2])]]
    is_mixed, steps = rng.random() < 0.3, []
    for lane in range(rng.choice([2, 3, 4, 5, 8, 12, 20])):
        for seed, leave, shift in groups:
            at = pattern.format(i="i", k=rng.randint(-9, 9) if is_mixed else sign * lane)
            x, y = f"AT(a + {shift} + ({at}))", f"AT(b + {shift} + ({at}))"
            test = stays(rng if is_mixed else random.Random(seed), x, y)
            steps.append(f"if (!({test})) {leave.format(k=lane, x=x, y=y)}")
    writes = rng.random() < 0.25
    if writes:
        steps.insert(rng.randrange(len(steps)), f"AT(a + {rng.randint(-3, 6)}) = n & 1 ? c : 'e';")
    run = " ".join(steps)
    if rng.random() < 0.4:
        run = f"do {{ {run} i += {rng.choice([3, 8])}; }} while (++r < n / 16);"
    body = (
        f"static volatile int sink; {kind} i = {first}; long r = 0; {run} sink = 1; return r + 500;"
        " less: sink = 2; r += 77; more: sink = 3; return r * 2;"
    )
    return Kernel(body, rng.choice(TYPES), writes=writes, overlaps=True)


def program(seed, count=12):
    rng = random.Random(seed)
    return fenced_program({f"kernel{i}": _kernel(rng) for i in range(count)})
