"""Any legal layout gives a program that runs and unwinds as before, and any other is refused."""

import random
import re
import subprocess

import pytest

from hotpave.layout import flow as flow_module
from hotpave.layout.flow import name_of, original, unweighted
from hotpave.layout.legality import bound_to_hot_part, function_obstacle, keeps_frames_described
from hotpave.model.layout import FunctionLayout
from hotpave.toolchain import run
from support import joins
from support.machines import Specimen, on_each_machine, symbols
from support.tools import need

TANGLE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <unwind.h>
#define APART extern "C" __attribute__((noinline))
static volatile unsigned seen, frames;
struct Guard { unsigned n; ~Guard() { seen = seen * 3 + n; } };

APART void note(unsigned x) {
    _Unwind_Backtrace([](_Unwind_Context *, void *) { frames++; return _URC_NO_REASON; }, 0);
    if (x % 5 == 0) throw x;
}
APART unsigned wrapped(unsigned x) {
    if (x % 3 == 0) return x;
    unsigned sum = 0;
    for (unsigned i = 0; i < x % 7; i++) if (seen++ & 1) note(x + i); else sum += seen;
    return sum + x;
}
APART unsigned cases(unsigned x) {
    Guard outer{x};
    for (unsigned i = 0; i < 6; i++) switch ((x + i) % 9) {
        case 0: seen += 5; break;
        case 1: x += wrapped(x); break;
        case 2: { Guard inner{i}; note(x); } break;
        case 3: try { note(x * i); } catch (unsigned caught) { x ^= caught; } break;
        case 4: seen *= 7; break;
        case 6: x -= seen; break;
        case 7: return i;
    }
    return x;
}
APART unsigned threaded(unsigned x) {
    static const int steps[] = {0, int((char *)&&b - (char *)&&a), int((char *)&&c - (char *)&&a)};
a:  if (x < 9) return x;
    seen += x; x /= 2; goto *((char *)&&a + steps[x % 3]);
b:  x -= seen & 1 ? wrapped(3) : 1; if (x < 9) return 0; goto *((char *)&&a + steps[x % 2 * 2]);
c:  seen ^= x; goto a;
}
int main() {
    unsigned sum = 0;
    for (unsigned i = 0; i < 200; i++) try { sum = sum * 31 + threaded(i) + cases(i); } catch (unsigned x) { sum -= x; }
    printf("%u %u %u\n", sum, seen, frames);
}
"""


def random_layout(function, chance):
    flow = unweighted(function)
    for _ in range(12):
        path = [chance.choice(function.placed).id]
        while function.successors[path[-1]] and (len(path) < 2 or chance.random() < 0.5):
            path.append(chance.choice(function.successors[path[-1]]))
        if not flow.obstacle(tuple(path)):
            flow.clone(tuple(path))
    while True:
        hot = {node for node in flow.counts if node != original(node) or chance.random() < 0.7}
        others = sorted((hot | bound_to_hot_part(function, hot)) - {function.entry})
        order = [function.entry, *chance.sample(others, len(others))]
        if keeps_frames_described(function, [original(node) for node in order]):
            break
    names = [name_of(node) for node in order]
    return FunctionLayout(
        fingerprint=function.fingerprint,
        paths=flow.paths,
        order=" ".join(names),
        aligned=names[1::5],
        loops=dict.fromkeys(names[2::9], 40),
    )


def frame_rules(binary):
    """Each instruction of TANGLE's functions that is no branch or padding, with how to unwind from it."""
    rows = re.findall(
        r"^ +0x(\w+): (CFA=.*)", run("llvm-dwarfdump", "--eh-frame", binary).decode(), re.MULTILINE
    )
    starts, found, rule, function = {int(at, 16): row for at, row in rows}, set(), None, None
    for line in run("llvm-objdump", "-d", "--no-show-raw-insn", binary).decode().splitlines():
        if heading := re.match(r"\w+ <(\w+)", line):
            function = heading[1]
        elif (instruction := re.match(r" +(\w+):\s+(.*)", line)) and function in (
            "wrapped",
            "cases",
            "threaded",
        ):
            rule = starts.get(int(instruction[1], 16), rule)
            if not re.match(r"j|b\b|b\.|[ct]bn?z|int3|udf|.*nop", instruction[2]):
                found.add(
                    (
                        function,
                        re.sub(r"-?0x\w+|<.*|\s", "", instruction[2]),
                        re.sub(r"[:,] \w+=same", "", rule),
                    )
                )
    return found


@on_each_machine
@pytest.mark.parametrize("flags", [("-g",), ("-Os", "-fno-omit-frame-pointer")], ids=" ".join)
def test_random_layouts_run_throw_and_unwind_alike(tmp_path, machine, flags):
    specimen = Specimen(tmp_path, TANGLE, machine, flags=flags, cxx=True)
    functions = [each for each in specimen.code.functions.values() if not function_obstacle(each)]
    expected, rules = specimen.run(specimen.plain), frame_rules(specimen.plain)
    for seed in range(2):
        chance = random.Random(f"{flags} {seed}")
        layouts = {function.symbol: random_layout(function, chance) for function in functions}
        binary, made = specimen.laid_out(layouts)
        assert not made.refused
        assert sum(layout.clones for layout in layouts.values()) > 5
        assert any(symbol.endswith(".cold") for symbol in symbols(binary))
        assert specimen.run(binary) == expected
        assert frame_rules(binary) <= rules


@pytest.fixture(scope="module")
def joined(tmp_path_factory):
    specimen = Specimen(tmp_path_factory.mktemp("joined"), joins.SOURCE, flags=["-g"])
    return specimen, specimen.plans(10_000, 5_000)["cloning"].layout.functions


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (
            lambda good: {"paths": (*good.paths, (0, 99))},
            "has no clones: the path 0 99 .* there is no block 99",
        ),
        (lambda good: {"paths": ((0, good.paths[0][1]),)}, "has no clones: .* block 0 does not branch to"),
        (lambda good: {"paths": good.paths * 2}, "has no clones: .* does not branch to"),
        (lambda good: {"paths": ((),)}, "has no clones: .* not a simple path"),
        (lambda good: {"order": "0 1 2 3"}, "has no clones: its order lacks block"),
        (lambda good: {"order": good.order + " 99"}, "is left to LLVM: there is no block 99"),
        (lambda good: {"order": good.order[2:] + " 0"}, "is left to LLVM: .* start with the entry"),
        (lambda good: {"fingerprint": "0"}, "is left to LLVM: its code has changed"),
    ],
)
def test_a_bad_decision_costs_its_function_all_clones_and_no_other_anything(joined, spoil, complaint):
    specimen, layouts = joined
    binary, made = specimen.laid_out(
        {**layouts, "join": layouts["join"].model_copy(update=spoil(layouts["join"]))}
    )
    assert list(made.refused) == ["join"] and re.match(complaint, made.refused["join"])
    assert "join" not in made.layouts or not made.layouts["join"].paths
    assert made.layouts["guarded"] == layouts["guarded"]
    assert specimen.run(binary, 100, 7) == specimen.run(specimen.plain, 100, 7)


@pytest.mark.parametrize("foreseen", [True, False])
def test_a_block_that_cannot_be_copied(tmp_path, monkeypatch, foreseen):
    specimen = Specimen(tmp_path, TANGLE, cxx=True)
    main = specimen.code.functions["main"]
    path = next(
        (a, b) for a, heads in main.successors.items() for b in heads if main.blocks[b].has_own_labels
    )
    order = " ".join([*map(str, main.blocks), f"{path[1]}.1"])
    if not foreseen:
        monkeypatch.setattr(flow_module, "copy_obstacle", lambda *_: None)
    binary, made = specimen.laid_out(
        {"main": FunctionLayout(fingerprint=main.fingerprint, paths=[path], order=order)}
    )
    assert ("cannot be copied" if foreseen else "LLVM did not place its blocks") in made.refused["main"]
    assert made.layouts["main"].paths == ()
    assert specimen.run(binary) == specimen.run(specimen.plain)


def test_gdb_finds_its_way_in_clones_and_cold_parts(joined):
    specimen, layouts = joined
    binary, _ = specimen.laid_out(layouts)

    def debugged(*commands):
        script = [word for command in commands for word in ("-ex", command)]
        done = subprocess.run(
            [need("gdb"), "-nx", "-batch", *script, binary], capture_output=True, text=True, timeout=60
        )
        return re.findall(r"^#\d +(?:0x\w+ in )?(\w+) \(.*:(\d+)$", done.stdout, re.MULTILINE)

    def line_of(text):
        return str(joins.SOURCE[: joins.SOURCE.index(text)].count("\n") + 1)

    # One stop is in the cold part. Both the join and its clone end in a return.
    listing = run("llvm-objdump", "--disassemble-symbols=join", "--no-show-raw-insn", binary).decode()
    returns = [int(at, 16) - symbols(binary)["join"][0] for at in re.findall(r"(\w+):\s+ret", listing)]
    stops = [
        "break unusual",
        "run 2 1 123456789",
        "bt",
        "delete",
        *(f"break *(join + {at})" for at in returns),
    ]
    frames = debugged("set debuginfod enabled off", *stops, "continue", "bt", "continue", "bt")
    assert len(returns) == 2
    assert [name for name, _ in frames] == ["unusual", "guarded", "main", "join", "main", "join", "main"]
    assert frames[1][1] == line_of("unusual(a * i")


def test_all_code_lies_within_a_symbol_as_perf_needs(joined):
    specimen, layouts = joined
    plain, ours = symbols(specimen.plain), symbols(specimen.laid_out(layouts)[0])
    assert ours["join"][1] > 1.2 * plain["join"][1]
    assert ours["guarded"][1] < 64 and ours["guarded"][1] + ours["guarded.cold"][1] >= plain["guarded"][1] - 8


def test_loops_are_aligned_as_asked_and_no_others(joined):
    specimen, layouts = joined
    main = layouts["main"].model_copy(update={"aligned": (), "loops": {}})

    def padding(layout):
        binary, _ = specimen.laid_out({"main": layout})
        listing = run("llvm-objdump", "--disassemble-symbols=main", "--no-show-raw-insn", binary).decode()
        return [int(at, 16) for at in re.findall(r"nop.*\n *(\w+):(?!.*nop)", listing)]

    assert not padding(main)
    for boundary, asked in (
        (16, {"aligned": main.order.split()}),
        (64, {"loops": dict.fromkeys(main.order.split(), 63)}),
    ):
        ends = padding(main.model_copy(update=asked))
        assert ends and not any(at % boundary for at in ends)
