"""Tests that no other access touches a migrated cell: once in the guard if possible, or else as it runs."""

from collections.abc import Iterable
from functools import partial, reduce

from hotpave.analysis.cells import Cell
from hotpave.analysis.footprints import Extent, Footprint, Reach, clusters, likeliest_exit, reach
from hotpave.analysis.induction import Induction
from hotpave.analysis.linear import Linear
from hotpave.analysis.migration import RARE_SHARE, Migration, Suspect
from hotpave.ir import Builder, Instruction, Value, Variable
from hotpave.rewrite.bailouts import UNLIKELY, RegionVersions
from hotpave.rewrite.guard import Guard, Span, least, overlap, span_at
from hotpave.rewrite.trees import combine


class OverlapTests:
    """Writes the overlap tests of one loop.

    The cells are already promoted, so an index that was kept in one may now be an induction variable.
    """

    def __init__(self, versions: RegionVersions, guard: Guard) -> None:
        self._versions = versions
        self._guard = guard
        self._induction = Induction(versions.fast, assume=True)
        self._exit = likeliest_exit(versions.fast, self._induction)
        self._last: Value | None = None
        self._spans: dict[Extent | Reach, Span] = {}
        self._tested: set[frozenset[Extent | Reach]] = set()

    def add(self, migration: Migration, *, bounds_cursors: bool) -> list[Suspect]:
        """Returns the suspects that are tested as they run."""
        written = _clusters(cell for cell in migration.cells if cell.stores)
        for cell, others in migration.conflicts():
            own = next(extent for extent in written if extent.overlaps(cell.extent))
            for extent in _clusters(others):
                self._require_apart(own, extent)
        checked: dict[Instruction, list[Suspect]] = {}
        for suspect in migration.suspects:
            # A rare access may well hit a cell, and should then cost a bail-out and not the whole loop.
            in_advance = suspect.share >= RARE_SHARE and (suspect.is_regular or bounds_cursors)
            if in_advance and (
                reached := reach(self._fast(suspect), self._induction, counted=bool(self._exit))
            ):
                for extent in _clusters(suspect.cells):
                    self._require_apart(reached, extent)
            else:
                checked.setdefault(suspect.footprint.instruction, []).append(suspect)
        for instruction, branch in self._versions.checkpoints.items():
            if instruction in checked:
                self._arm(branch, checked[instruction])
            else:
                self._versions.disarm(instruction)
        return [suspect for suspects in checked.values() for suspect in suspects]

    def _fast(self, suspect: Suspect) -> Footprint:
        return suspect.footprint._replace(
            instruction=self._versions.copy.instructions[suspect.footprint.instruction]
        )

    def _require_apart(self, first: Extent | Reach, second: Extent) -> None:
        if (pair := frozenset((first, second))) not in self._tested:
            self._tested.add(pair)
            self._guard.disjoint(self._span(first), self._span(second))

    def _span(self, place: Extent | Reach) -> Span:
        if place not in self._spans:
            if isinstance(place, Extent):
                self._spans[place] = self._guard.fixed_span(place)
            else:
                if self._exit and not self._last and place.moves:
                    self._last = self._guard.last_iteration(self._exit)
                self._spans[place] = self._guard.span(place.address, place.size, self._last)
        return self._spans[place]

    def _arm(self, branch: Instruction, suspects: list[Suspect]) -> None:
        """Tests the hull of each object's cells first, and the cells themselves only if that is hit."""
        exact = [(self._fast(suspect), _clusters(suspect.cells)) for suspect in suspects]
        builder = Builder(branch)
        rough = [self._hits(builder, each, hull) for each, extents in exact for hull in self._hulls(extents)]
        branch.set_operand(0, builder.any_of(rough))
        if len(rough) < sum(len(extents) for _, extents in exact):
            departure, resumption = branch.successors
            closer = branch.function.add_block(f"{branch.block.name}.closer", after=branch.block)
            branch.set_successor(0, closer)
            builder = Builder(closer, like=branch)
            hits = [self._hits(builder, each, self._span(e)) for each, extents in exact for e in extents]
            builder.branch(builder.any_of(hits), departure, resumption, UNLIKELY)

    def _hulls(self, extents: list[Extent]) -> list[Span]:
        """The globals count as one object, since they lie together and away from the heap and the stack."""
        builder = self._guard.builder
        spans = {extent.origin: self._span(extent) for extent in clusters(extents, float("inf"))}
        static = [span for origin, span in spans.items() if _is_global(origin)]
        hulls = [span for origin, span in spans.items() if not _is_global(origin)]

        if static:
            low = least(builder, (span.low for span in static))
            high = reduce(partial(combine, builder, "umax"), (builder.add(*span) for span in static))
            hulls.append(Span(low, builder.sub(high, low)))
        return hulls

    def _hits(self, builder: Builder, footprint: Footprint, span: Span) -> Value:
        """Whether the access begins in the span, or so little before it that it reaches in."""
        early = builder if footprint.length.integer is None else self._guard.builder
        lead = early.sub(early.resize(footprint.length, span.low.type), 1)
        widened = Span(early.sub(span.low, lead), early.add(span.size, lead))
        return overlap(builder, span_at(builder, footprint.address, 1), widened)


def _clusters(cells: Iterable[Cell]) -> list[Extent]:
    return clusters(cell.extent for cell in cells)


def _is_global(origin: Linear) -> bool:
    return isinstance(origin.base, Variable)
