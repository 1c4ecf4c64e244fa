"""Random loops with costly expressions whose inputs change only on rare paths, or through overlapping stores."""

from random import Random

from support import overlapping

_INPUTS = ("s->a", "s->b", "s->c", "t->a", "c->state->d", "scale", "k", "k", "in[k & 7]")
_OPERATIONS = (
    "({0} * 1000003 / ({1} | 1))",
    "({0} % ({1} | 1))",
    "({1} % 5 ? {0} / ({1} % 5) : 9)",
    "power({0}, {1} % 16)",
    "stir({0} + {1})",
    "(uint64_t)(1e6 / (1.5 + {0} % 1000) + {1} % 7)",
)
_USES = (
    "out[i] += x * {value};",
    "out[x & 63] = x + {value};",
    "*c->cursor++ = x ^ {value};",
    "sum += x * {value};",
    "if (x & 3) sum = sum * 3 + {value};",
    "for (unsigned j = 0; j <= x % 3; j++) out[i + j] += j + {value};",
)
_RARE = (
    "opaque(s);", "s->a += i;", "s->b++;", "k += i;", "k++;", "k = bytes[i + 1];", "scale += 2;", "s = t;",
    "in[i & 7] = i;", "continue;",
)  # fmt: skip


def _expression(random, depth):
    if not depth:
        return f"(uint64_t){random.choice(_INPUTS)}"
    operands = [_expression(random, random.randrange(depth)) for _ in range(2)]
    return random.choice(_OPERATIONS).format(*operands)


def _statements(random):
    statements = [
        random.choice(_USES).format(value=_expression(random, 2)) for _ in range(random.randint(1, 3))
    ]
    statements += [f"if (x == 7) {each}" for each in random.sample(_RARE, random.randint(1, 3))]
    random.shuffle(statements)
    return statements


def program(seed):
    return overlapping.program(Random(seed), _statements)
