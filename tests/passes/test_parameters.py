import pytest

from hotpave.analysis.sites import assign_sites
from hotpave.model.errors import HotpaveError, PassError
from hotpave.model.recipe import Change
from hotpave.passes import driver
from support.fences import compiled

LOOP = "long f(long *a) { long n = 0; while (a[n]) n++; return n; }"


@pytest.fixture
def function():
    function = compiled(LOOP).function("f")
    assign_sites(function)
    return function


@pytest.mark.parametrize(
    ("name", "site", "parameters", "message"),
    [
        *(
            ("unroll", 1, {"factor": value}, "unroll is wrong: factor: ")
            for value in (0, -1, 10**9, "8", 2.5)
        ),
        ("unroll", 1, {"facter": 8}, "no parameter of unroll named 'facter'; did you mean factor?"),
        ("tree-height", 0, {"factor": 2}, "no parameter of tree-height named 'factor'"),
        ("widen", 1, {"bytes": 24}, "bytes: Input should be 8, 16, 32 or 64"),
        ("crc", 1, {"standard": "crc-33"}, "standard: Input should be 'crc-32', "),
        ("specialize", 1, {"roots": ("argument 1",), "values": ((1, 2),)}, "values: each row"),
        ("unroll", 99999, {}, "'site' of unroll is wrong: f has no site 99999"),
        (
            "cold-branch",
            1,
            {"not-taken": (1, 77)},
            "'not-taken' of cold-branch is wrong: f has no site 77",
        ),
    ],
)
def test_a_wrong_change_gets_one_message_that_names_the_key(function, name, site, parameters, message):
    with pytest.raises(HotpaveError) as caught:
        driver.check_changes(function, [Change(name=name, site=site, parameters=parameters)])
    assert message in str(caught.value) and "\n" not in str(caught.value)
    assert not isinstance(caught.value, PassError)


def test_a_right_change_is_made_as_it_says(function):
    (load,) = (each for each in function.instructions if each.opcode == "load")
    changes = [Change(name="unroll", site=load.site, parameters={"factor": 3})]
    driver.check_changes(function, changes)
    assert driver.apply_stage("late", function, changes) == {"unroll": 1}
    assert sum(each.opcode == "load" for each in function.instructions) == 3
