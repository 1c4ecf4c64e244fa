"""Branches and tables still reach their targets in code that layout has padded."""

from hotpave.model.layout import FunctionLayout
from support.machines import Specimen, on_each_machine

CASES = " ".join(f"case {n}: seen = seen * {n + 3} + {n}; break;" for n in range(24))
SWITCH = rf"""
#include <stdio.h>
static volatile unsigned seen;
__attribute__((noinline)) void step(unsigned x) {{ switch (x) {{ {CASES} }} }}
int main(void) {{
    for (unsigned i = 0; i < 30; i++) step(i), printf("%u\n", seen);
}}
"""


@on_each_machine
def test_a_jump_table_reaches_blocks_that_alignment_moved_apart(tmp_path, machine):
    specimen = Specimen(tmp_path, SWITCH, machine)
    step = specimen.code.functions["step"]
    assert any(block.jumps_indirectly for block in step.placed)
    names = list(map(str, step.blocks))
    layout = FunctionLayout(
        fingerprint=step.fingerprint, order=" ".join(names), loops=dict.fromkeys(names, 63)
    )
    binary, made = specimen.laid_out({"step": layout})
    assert not made.refused
    assert specimen.run(binary) == specimen.run(specimen.plain)
