"""The edge profile: LLVM's build gets a label on every block, and its trace is read between the labels."""

import re
from collections import Counter, defaultdict

from hotpave.schedule.flow import Block, Function
from hotpave.schedule.targets.hexagon.cycles import Execution

UNSEEN = 0.001  # the count of what the workloads never reached


def with_block_labels(assembly: bytes) -> bytes:
    functions = assembly.split(b"// -- Begin function")
    for number, text in enumerate(functions[1:]):
        label = rb"\g<0>\nhotpave.%d.\1:" % number
        text = re.sub(rb"^(?:\.LBB\d+_|// %bb\.)(\d+):.*$", label, text, flags=re.M)
        functions[number + 1] = re.sub(
            rb"^\.Lfunc_end\d+:", b"hotpave.%d.end:\n\\g<0>" % number, text, flags=re.M
        )
    return b"// -- Begin function".join(functions)


class EdgeProfile:
    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._leaving: defaultdict[int, Counter[int]] = defaultdict(Counter)
        for (before, after), count in execution.steps.items():
            self._leaving[before][after] += count

    def apply(self, number: int, function: Function, blocks: list[Block]) -> None:
        """Sets the counts and odds of the module's `number`th function. `blocks` are in the text's order."""
        executable = self._execution.executable
        labels = [*range(len(blocks)), "end"]
        addresses = [executable.addresses.get(f"hotpave.{number}.{label}", 0) for label in labels]
        start = dict(zip(blocks, addresses, strict=False))
        end = dict(zip(blocks, addresses[1:], strict=True))
        start |= {anchor: start[anchor.successors[0]] for anchor in function.anchors}
        function.anchors[0].count = UNSEEN
        for block in function.blocks():
            if start[block] >= end.get(block, 0):
                block.count = max(UNSEEN, block.inflow)
                continue
            block.count = self._execution.counts[start[block]] or UNSEEN
            packets = executable.packets_in(start[block], end[block])
            taken = [sum(self._leaving[at][start[each]] for at in packets) for each in block.successors]
            weights = [count + UNSEEN * odds for count, odds in zip(taken, block.odds, strict=True)]
            block.odds = [(weight + 1e-12) / (sum(weights) + 1e-12) for weight in weights]
        first = blocks[0]
        function.anchors[0].count = max(UNSEEN, self._execution.counts[addresses[0]] - first.inflow)
        first.count = max(first.count, function.anchors[0].count)
