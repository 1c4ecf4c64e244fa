"""Names the scopes that `specialize` and `narrow` guard, and finds them again from a change."""

from collections.abc import Iterator, Sequence

from hotpave.analysis.invariants import LARGEST_SCOPE, Invariants, Scope, name_of
from hotpave.analysis.loops import Loop, Loops
from hotpave.ir import Argument, Function, Value
from hotpave.model.recipe import Change, Parameters
from hotpave.passes.definition import Schema
from hotpave.passes.migrate.migrate import migrate_first
from hotpave.passes.places import named_headers, size_limit
from hotpave.passes.specialize.substitution import Region, function_region, loop_region
from hotpave.rewrite.cloning import cloning_obstacle
from hotpave.rewrite.versioning import versioning_obstacle


class ScopeSchema(Schema):
    scope: str = "loop"
    roots: tuple[str, ...] = ()
    migrate: bool = False


def scope_site(function: Function, scope: Scope) -> int | None:
    """The site that names a scope. A function goes by its first site."""
    if scope.loop:
        return scope.loop.site
    return min(filter(None, (instruction.site for instruction in function.instructions)), default=None)


def scope_parameters(scope: Scope, names: tuple[str, ...]) -> Parameters:
    parameters: Parameters = {"scope": "loop" if scope.loop else "function", "roots": names}
    reloaded = any(scope.roots[name] in scope.reloaded for name in names)
    return parameters | {"migrate": True} if reloaded else parameters


def scope_obstacle(function: Function, scope: Scope) -> str | None:
    return versioning_obstacle(scope.loop) if scope.loop else cloning_obstacle(function.blocks)


def scope_region(function: Function, scope: Scope) -> Region:
    return loop_region(scope.loop) if scope.loop else function_region(function)


def named_scopes(
    function: Function, changes: Sequence[Change]
) -> Iterator[tuple[Scope, list[Value], Change]]:
    """Yields the scopes and roots that changes name. Inner scopes come first, so that outer ones copy the result."""
    limit = size_limit(function)
    on_loops = [change for change in changes if ScopeSchema.of(change).scope == "loop"]
    for change in on_loops:
        if ScopeSchema.of(change).migrate:
            loops = Loops(function)
            copies = [loops.headed_by(header) for header in named_headers(loops, [change])]
            # The pass `migrate` may have done it already.
            if copies and not any(_named_roots(loops, loop, change) for loop in copies):
                migrate_first(function, copies[0])
    loops = Loops(function)
    headers = named_headers(loops, on_loops)
    places = [(loop.header, headers[loop.header]) for loop in reversed(list(loops)) if loop.header in headers]
    whole = [(None, change) for change in changes if ScopeSchema.of(change).scope == "function"]
    for header, change in (*places, *whole[:1]):
        if len(function.instructions) > limit:
            return
        loops = Loops(function)
        loop = loops.headed_by(header) if header else None
        # An earlier pass may have made it much larger than it was when it was offered.
        if len((loop or function).instructions) > LARGEST_SCOPE:
            continue
        if (roots := _named_roots(loops, loop, change)) and not scope_obstacle(function, Scope(loop)):
            yield Scope(loop), roots, change


def _named_roots(loops: Loops, loop: Loop | None, change: Change) -> list[Value]:
    """The roots that a change names, or none unless all are used inside the scope and known on entering it."""
    known: dict[object, Value] = {
        name_of(root): root
        for use in Invariants(loops).uses(loop)
        for root in use.roots
        if (root not in loop if loop else isinstance(root, Argument))
    }
    names = ScopeSchema.of(change).roots
    roots = [known[name] for name in names if name in known]
    return roots if len(set(roots)) == len(names) else []
