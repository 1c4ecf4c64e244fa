from hotpave.analysis.loops import Loops
from hotpave.analysis.sites import assign_sites
from hotpave.model.recipe import Change
from hotpave.passes import driver
from hotpave.passes.places import size_limit
from support.chains import compiled

LOOPS = 24
PARAMETERS = {"scope": "loop", "roots": ("argument 1",), "values": ((3,), (5,), (7,))}


def test_copying_stops_once_the_function_has_grown_too_large():
    loop = "for (int i = 0; i < 999; i++) {" + "s = s * 3 + a[i] % m ^ s >> 5;" * 16 + "}"
    source = f"unsigned f(unsigned m, volatile unsigned *a) {{ unsigned s = 0; {loop * LOOPS} return s; }}"
    function = compiled(source).function("f")
    assign_sites(function)
    changes = [Change(name="specialize", site=each.site, parameters=PARAMETERS) for each in Loops(function)]
    limit = size_limit(function)
    assert 0 < driver.apply(driver.lookup("specialize"), function, changes) < 3 * LOOPS
    assert len(function.instructions) < 1.2 * limit


def test_a_loop_that_is_too_large_gets_no_copy():
    body = "s = s * 3 + a[i] % m ^ s >> 5;" * 400
    code = f"for (int i = 0; i < 999; i++) {{ {body} }} return s;"
    source = f"unsigned f(unsigned m, volatile unsigned *a, unsigned s) {{ {code} }}"
    function = compiled(source).function("f")
    assign_sites(function)
    (loop,) = Loops(function)
    change = Change(name="specialize", site=loop.site, parameters=PARAMETERS)
    assert driver.apply(driver.lookup("specialize"), function, [change]) == 0
