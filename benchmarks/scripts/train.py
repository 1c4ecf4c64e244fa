"""A shop: orders as objects, through JSON, regular expressions, sorting and a route search."""

import heapq
import json
import random
import re
from collections import Counter, defaultdict


class Order:
    def __init__(self, number, customer, items):
        self.number, self.customer, self.items = number, customer, items

    @property
    def total(self):
        return sum(price * count for _, price, count in self.items)


def orders(rng, count):
    for number in range(count):
        items = [(f"item {rng.randrange(900)}", rng.randrange(999) / 4, rng.randint(1, 5)) for _ in range(3)]
        yield Order(number, f"name {rng.randrange(3000):x}", items)


def distances(roads, start):
    found, queue = {}, [(0, start)]
    while queue:
        distance, town = heapq.heappop(queue)
        if town not in found:
            found[town] = distance
            for other, length in roads[town]:
                heapq.heappush(queue, (distance + length, other))
    return found


def ways(amount, coins):
    table = [1] + [0] * amount
    for coin in coins:
        for value in range(coin, amount + 1):
            table[value] += table[value - coin]
    return table[amount]


rng = random.Random(1)
book = list(orders(rng, 32_000))
text = json.dumps([vars(order) for order in book])
print(len(text), Counter(re.findall(r"item (\d+)", text)).most_common(3))
spent = defaultdict(float)
for fields in json.loads(text):
    spent[fields["customer"].title()] += Order(**fields).total
print(sorted(spent.items(), key=lambda pair: (-pair[1], pair[0]))[:3])
roads = [[(rng.randrange(12_000), rng.randint(1, 99)) for _ in range(4)] for _ in range(12_000)]
print([max(distances(roads, start).values()) for start in range(4)])
print(ways(120_000, range(1, 200, 7)))
