"""A small language: random expressions are printed, parsed, evaluated, indexed and compared."""

import bisect
import json
import random
import re
from collections import Counter

TOKEN = re.compile(r"\d+|[a-z]+|\S")


class Node:
    def __init__(self, operator, left, right):
        self.operator, self.left, self.right = operator, left, right

    def value(self, names):
        left, right = (
            side.value(names) if isinstance(side, Node) else names.get(side) or int(side)
            for side in (self.left, self.right)
        )
        try:
            return {"+": left + right, "*": left * right, "%": left % right}[self.operator]
        except ZeroDivisionError:
            return 1


def expression(rng, depth):
    if not depth:
        return rng.choice(["width", "height", str(rng.randrange(50))])
    return f"({expression(rng, depth - 1)} {rng.choice('+*%')} {expression(rng, rng.randrange(depth))})"


def parse(tokens):
    if (token := next(tokens)) != "(":
        return token
    left, operator, right, _ = parse(tokens), next(tokens), parse(tokens), next(tokens)
    return Node(operator, left, right)


def edit_distance(first, second):
    row = list(range(len(second) + 1))
    for index, letter in enumerate(first, 1):
        above, row = row, [index]
        for column, other in enumerate(second):
            row.append(min(row[-1] + 1, above[column + 1] + 1, above[column] + (letter != other)))
    return row[-1]


rng = random.Random(2)
lines = [expression(rng, 6) for _ in range(5500)]
trees = [parse(iter(TOKEN.findall(line))) for line in lines]
values = sorted(tree.value({"width": 640, "height": 480}) for tree in trees)
print(sum(values), [bisect.bisect(values, 10**power) for power in range(8)])
print(Counter(word.strip("()") for line in lines for word in line.split()).most_common(4))
print(len(json.loads(json.dumps(trees, default=vars))), max(map(len, lines)))
print([edit_distance(lines[index], lines[index + 1]) for index in range(50)])
