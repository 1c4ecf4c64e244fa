"""Names the scopes that `specialize` and `narrow` guard, and finds them again from a change."""

from collections.abc import Iterator, Sequence

from hotpave.analysis.invariants import Scope, name_of, uses
from hotpave.analysis.loops import Loop, Loops
from hotpave.ir import Argument, Function, Value
from hotpave.model.recipe import Change
from hotpave.passes.places import named_headers
from hotpave.rewrite.cloning import cloning_obstacle
from hotpave.rewrite.substitution import Region, function_region, loop_region
from hotpave.rewrite.versioning import versioning_obstacle


def scope_site(function: Function, scope: Scope) -> int | None:
    """A function goes by its first site."""
    if scope.loop:
        return scope.loop.site
    return min(filter(None, (instruction.site for instruction in function.instructions)), default=None)


def scope_obstacle(function: Function, scope: Scope) -> str | None:
    return versioning_obstacle(scope.loop) if scope.loop else cloning_obstacle(function.blocks)


def scope_region(function: Function, scope: Scope) -> Region:
    return loop_region(scope.loop) if scope.loop else function_region(function)


def named_scopes(
    function: Function, changes: Sequence[Change]
) -> Iterator[tuple[Scope, list[Value], Change]]:
    """With the roots that each change names. Inner scopes come first, so that outer ones copy the result."""
    on_loops = [change for change in changes if change.parameters.get("scope") == "loop"]
    loops = Loops(function)
    headers = named_headers(loops, on_loops)
    places = [(loop.header, headers[loop.header]) for loop in reversed(list(loops)) if loop.header in headers]
    whole = [(None, change) for change in changes if change.parameters.get("scope") == "function"]
    for header, change in (*places, *whole[:1]):
        loops = Loops(function)
        loop = loops.headed_by(header) if header else None
        scope, names = Scope(loop), change.parameters.get("roots")
        available = _available_roots(loops, loop)
        if isinstance(names, tuple) and names and not scope_obstacle(function, scope):
            roots = [available[name] for name in names if isinstance(name, str) and name in available]
            if len(set(roots)) == len(names):
                yield scope, roots, change


def _available_roots(loops: Loops, loop: Loop | None) -> dict[str, Value]:
    """Those of the uses inside the scope that are known on entering it."""
    inside = (root for use in uses(loops) if not loop or use.instruction in loop for root in use.roots)
    return {
        name_of(root): root for root in inside if (root not in loop if loop else isinstance(root, Argument))
    }
