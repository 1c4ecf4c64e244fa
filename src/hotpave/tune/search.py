"""The search among one function's variants. It says what to time next, and runs nothing itself."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

import numpy as np

from hotpave.model.errors import UNSTEADY
from hotpave.model.recipe import LEVELS, Variant
from hotpave.model.result import Candidate
from hotpave.tune.belief import Belief, Choice, Timing
from hotpave.tune.chunks import Floats
from hotpave.tune.moves import Move, variant_of

# A move must gain this much to earn its place, since each makes the code larger and the recipe longer.
_RENT = 0.002
_WORTH_A_TRY = 0.008
_GREATEST_HOPE = 0.2


class Search:
    def __init__(self, moves: Sequence[Move]) -> None:
        self.moves = moves
        self.timings: list[Timing] = []
        self.tried: set[Choice] = {()}
        self.faults: dict[Choice, str] = {}
        self.no_change: set[Choice] = set()
        """Those that gave the same code as a simpler variant."""
        self._random = np.random.default_rng(0)
        self.belief = self._fit()

    def variant(self, choice: Choice) -> Variant:
        return variant_of(self.moves[index] for index in choice)

    def record(self, timings: Iterable[Timing]) -> None:
        self.timings += timings
        self.tried.update(timing.choice for timing in self.timings)
        self.belief = self._fit()

    def _fit(self) -> Belief:
        return Belief([move.promise for move in self.moves], self.timings)

    @property
    def timed(self) -> list[Choice]:
        choices = dict.fromkeys([(), *(timing.choice for timing in self.timings)])
        return [choice for choice in choices if not self._is_suspect(choice)]

    def _is_suspect(self, choice: Choice) -> bool:
        return any(set(faulty) <= set(choice) for faulty in self.faults)

    def best(self) -> Choice:
        return max(self.timed, key=lambda choice: self._bound(choice, -0.7))

    def rivals(self, count: int) -> list[Choice]:
        """Those that may yet prove better than the best. Clear losers are never timed again."""
        best = self.best()
        hopeful = [c for c in self.timed if c not in ((), best) and self._bound(c, 1) > self._bound(best, 0)]
        return sorted(hopeful, key=lambda choice: -self._bound(choice, 1))[:count]

    def _bound(self, choice: Choice, deviations: float) -> float:
        gain = self.belief.gain(choice)
        return gain.mean + deviations * gain.deviation - _RENT * len(choice)

    def hopes(self, choices: Sequence[Choice]) -> list[float]:
        """How much each may well gain over the best so far."""
        best = self._bound(self.best(), 0)
        return [min(max(self._bound(choice, 1) - best, _WORTH_A_TRY), _GREATEST_HOPE) for choice in choices]

    def fresh(self, count: int) -> list[Choice]:
        """Untried variants, the most promising first."""
        ideas = self._later_ideas(count) if self.timings else self._first_ideas()
        new = (
            choice for choice in _unique(ideas) if choice not in self.tried and not self._is_suspect(choice)
        )
        return list(islice(new, count))

    def _first_ideas(self) -> Iterator[Choice]:
        """Gains compound, so besides the largest changes alone, all of them are tried together."""
        changes = [index for index, move in enumerate(self.moves) if move.change]
        by_pass: dict[str, list[int]] = {}
        for index in changes:
            by_pass.setdefault(self.moves[index].name, []).append(index)
        levels = [(index,) for index, move in enumerate(self.moves) if move.level]
        least = [choice for choice in levels if self.moves[choice[0]].level == LEVELS[1]]
        levels = [choice for choice in levels if choice not in least]
        # A pass that leads to vector code may lose on the baseline, and would then never be tried where it wins.
        widest = levels[-1] if levels else ()
        ideas = levels + [
            self._choice([*own, *(widest if any(self.moves[i].may_vectorize for i in own) else ())])
            for own in by_pass.values()
        ]
        ideas.sort(key=lambda choice: -sum(self.moves[index].promise for index in choice))
        large = self._choice(index for index in changes if self.moves[index].promise > 0.03)
        wide = [self._toggled(large, level) for level in levels[-1:]]
        yield from (*ideas[:2], large, *wide, *ideas[2:], *least)
        yield from (
            (index,) for index in sorted(range(len(self.moves)), key=lambda i: -self.moves[i].promise)
        )

    def _later_ideas(self, count: int) -> Iterator[Choice]:
        means, deviations, best = self.belief.means, self.belief.deviations, self.best()
        yield self._all_above(means - 0.5 * deviations)
        # What a level gains depends most on the other moves, so the best is tried at each, whatever the model says.
        wide = [index for index, move in enumerate(self.moves) if move.level and index not in best][-2:]
        # Its options stay behind: one that did no harm so far may cancel the level, as narrow vectors would.
        changes = [index for index in best if self.moves[index].change]
        yield from (self._choice([index, *changes]) for index in wide if self.moves[index].promise > 0.1)
        yield self._all_above(means + 0.3 * deviations * (means > 0))
        steps = self._steps(best, count)
        if not steps:
            return
        gambles = (self._gamble() for _ in range(1 + count // 4))
        pairs = zip_longest(steps[0::2], steps[1::2], gambles)
        yield from (choice for choice in chain.from_iterable(pairs) if choice is not None)

    def _steps(self, best: Choice, count: int) -> list[Choice]:
        """The best variant with moves added or taken away, by how much that could gain."""
        means, deviations = self.belief.means, self.belief.deviations
        held = {self.moves[index].group: index for index in best}
        hopes = {}
        for index, move in enumerate(self.moves):
            if index in best:
                hopes[index] = deviations[index] - means[index] + _RENT
            else:
                replaced = means[held[move.group]] if move.group in held else 0
                hopes[index] = means[index] + 1.3 * deviations[index] - replaced
        hopeful = [index for index in sorted(hopes, key=lambda i: -hopes[i]) if hopes[index] > _WORTH_A_TRY]
        hopeful = [index for index in hopeful if self._toggled(best, [index]) not in self.tried]
        # When there are too many to try singly, several ride together and the model tells them apart.
        riders = min(3, math.ceil(len(hopeful) / (3 * count))) if hopeful else 1
        lead = count // 3
        bundles = [[index] for index in hopeful[:lead]]
        rest = hopeful[lead : lead + riders * count]
        bundles += [rest[start::count] for start in range(min(count, len(rest)))]
        return [self._toggled(best, bundle) for bundle in bundles]

    def _gamble(self) -> Choice:
        """Thompson sampling among the moves that have been timed: it finds those that only pay together."""
        seen = np.zeros(len(self.moves))
        seen[[index for choice in self.timed for index in choice]] = 1
        return self._all_above(self._random.normal(self.belief.means, self.belief.deviations) * seen)

    def _all_above(self, scores: Floats) -> Choice:
        return self._choice(int(index) for index in np.argsort(-scores) if scores[index] > _RENT)

    def _toggled(self, choice: Choice, indices: Sequence[int]) -> Choice:
        added = [index for index in indices if index not in choice]
        return self._choice([*added, *(index for index in choice if index not in indices)])

    def _choice(self, indices: Iterable[int]) -> Choice:
        """The first of each group."""
        chosen: dict[str, int] = {}
        for index in indices:
            chosen.setdefault(self.moves[index].group, index)
        return tuple(sorted(chosen.values()))

    def finalists(self, most: int, rivals: int, favourites: Sequence[Choice] = ()) -> list[Choice]:
        """The best variant, its counterparts for the CPUs that cannot run it, its closest rivals, and `favourites`.

        If those are more than `most`, the last are left out.
        """
        best = self.best()
        level = LEVELS.index(self.variant(best).level)
        portable = tuple(index for index in best if not self.moves[index].level)
        narrower = [i for i, move in enumerate(self.moves) if move.level and LEVELS.index(move.level) < level]
        useful = [index for index in narrower if self.belief.means[index] > 2 * self.belief.deviations[index]]
        # The widest level has to beat its neighbour too, or the neighbour serves more machines as well.
        counterparts = [self._choice([index, *portable]) for index in dict.fromkeys([*useful, *narrower[1:]])]
        others = [self._all_above(self.belief.means - self.belief.deviations), *self.rivals(rivals)][:rivals]
        ranked = _unique([best, portable, *counterparts, *others, *favourites])
        chosen = [choice for choice in ranked if choice and not self._is_suspect(choice)][:most]
        # Of several with the same code, the first is kept, and it should serve the most CPUs.
        return sorted(chosen, key=lambda choice: LEVELS.index(self.variant(choice).level))

    def verdicts(self, kept: Sequence[Choice]) -> Iterator[Candidate]:
        timed = {index for timing in self.timings for index in timing.choice}
        for index, move in enumerate(self.moves):
            mean, deviation = self.belief.means[index], self.belief.deviations[index]
            figure = f"{math.expm1(mean):+.1%} ± {2 * deviation:.1%} of the function's speed"
            if any(index in choice for choice in kept):
                yield move.judged("kept", figure)
            elif (index,) in self.faults:
                fault = self.faults[index,]
                yield move.judged("not timed" if UNSTEADY in fault else "bug", fault)
            elif index in timed and mean > 2 * deviation:
                yield move.judged("beaten", f"{figure}, but the fresh timings favoured a variant without it")
            elif index in timed:
                yield move.judged("slower" if mean < -2 * deviation else "no gain", figure)
            elif any(index in choice for choice in self.no_change):
                yield move.judged("no gain", "it left the machine code as it was")
            else:
                yield move.judged("not timed", "others promised more")


def _unique(choices: Iterable[Choice]) -> Iterator[Choice]:
    seen = set()
    for choice in choices:
        if choice not in seen:
            seen.add(choice)
            yield choice
