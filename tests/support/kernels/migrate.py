"""Random loops that update fields and globals between accesses that may overlap them."""

from random import Random

from support import overlapping

_CELLS = ("s->a", "s->b", "s->c", "s->d", "t->a", "t->d", "c->state->b", "total", "scale")
_ACCESSES = (
    "out[i] = {value};",
    "out[n - i] += {value};",
    "out[(uint8_t)({value})] ^= x;",
    "out[c->index++] = {value};",
    "c->out[c->position++] = {value};",
    "*c->cursor++ = {value};",
    "{{ if (x & 2) *c->cursor++ = 7; *c->cursor = {value}; }}",
    "{{ out[c->index] = {value}; c->index += x > 99; }}",
    "memset(out + i, {value}, x & 3);",
    "memmove(out + i, in + (x & 15), 3);",
    "sum += in[i] * {value};",
    "sum += in[x & 31];",
    "for (unsigned j = 0; j < x % 4; j++) out[i + j] = {value}, s->d++;",
)
_RARE = (
    "opaque(s);",
    "opaque(t);",
    "break;",
    "continue;",
    "return sum;",
    "s = t;",
    "c->state = t;",
    "*out = x;",
)
_CONDITIONS = ("", "", "", "if (x & 1) ", "if (x != 7) ", "if (!s->mode) ", "if (s->a & 4) ")


def _statements(random):
    def value():
        return (
            f"((uint64_t){random.choice(_CELLS)} {random.choice('+^*')} {random.choice((*_CELLS, 'x', 'i'))})"
        )

    updates = [f"{random.choice(_CELLS)} {random.choice(('+=', '^=', '='))} {value()} + x;" for _ in range(3)]
    accesses = [each.format(value=value()) for each in random.sample(_ACCESSES, random.randint(1, 3))]
    statements = [random.choice(_CONDITIONS) + each for each in updates + accesses]
    statements += [f"if (x == 7) {each}" for each in random.sample(_RARE, random.randint(0, 2))]
    random.shuffle(statements)
    if random.random() < 0.3:
        statements.insert(0, "if (x % 8 == 1) continue;")
    return statements


def program(seed):
    return overlapping.program(Random(seed), _statements)
