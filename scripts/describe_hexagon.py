"""Generates the Hexagon machine description from LLVM's own tables. Needs Debian's llvm-22-dev.

python scripts/describe_hexagon.py > src/hotpave/schedule/targets/hexagon/v67.jsonl
"""

import json
import subprocess
import tempfile
from pathlib import Path

from hotpave import toolchain

OPERAND_KINDS = {
    "": "i",
    "IntRegs": "r",
    "DoubleRegs": "d",
    "PredRegs": "p",
    "GeneralSubRegs": "s",
    "GeneralDoubleLow8Regs": "s",
    "IntRegsLow8": "s",
}
PSEUDO_TYPE = 40
# Bit positions in TSFlags, as HexagonBaseInfo.h lays them out.
FLAG_BITS = {
    "solo": 7,
    "solo_ax": 8,
    "slot1_alu_only": 9,
    "predicated": 10,
    "new_predicate": 12,
    "late_predicate": 13,
    "new_value": 14,
    "always_extended": 24,
    "no_slot1_store": 39,
    "float": 48,
}
ADDRESS_MODES = ["", "absolute", "absolute_set", "offset", "long_offset", "indexed", "post_increment"]
PROPERTIES = ("load", "store", "branch", "call", "return", "side_effects")
COPIED = ("results", "stages", "tied", "reads", "writes")
RELATIONS = ("if_true", "if_false", "with_new_predicate", "with_new_value")


def read_tables() -> list[dict]:
    libraries = toolchain.find().prefix / "lib"
    flags = toolchain.run("llvm-config", "--cxxflags", "--ldflags", "--libs").decode().split()
    source = Path(__file__).with_name("hexagon_tables.cpp").absolute()
    relations = "HexagonInstrInfo.cpp.o"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        toolchain.run("llvm-ar", "x", libraries / "libLLVMHexagonCodeGen.a", relations, cwd=folder)
        # Its constructors would register options that libLLVM has registered already.
        toolchain.run("llvm-objcopy", "-R", ".init_array", "-R", ".rela.init_array", relations, cwd=folder)
        link = ("-fuse-ld=lld", "-Wl,--gc-sections", "-o", "tables")
        toolchain.clang(source, relations, *flags, *link, cwd=folder, cxx=True)
        return [json.loads(line) for line in subprocess.check_output(folder / "tables").splitlines()]


def describe(number: int, row: dict) -> dict:
    def field(position: int, width: int = 1) -> int:
        return row["target_flags"] >> position & (1 << width) - 1

    flags = [name for name in PROPERTIES if row[name]]
    flags += [name for name, bit in FLAG_BITS.items() if field(bit)]
    flags += ["pseudo"] * (field(0, 7) == PSEUDO_TYPE)
    facts = {
        "operands": "".join(OPERAND_KINDS.get(kind, "c") for kind in row["operands"]),
        "slots": row["units"] & 0b1111,
        "flags": flags,
        "mode": ADDRESS_MODES[field(40, 3)],
        "size": 1 << field(43, 4) >> 1,
        "extent": field(23) and [field(25, 3), field(29, 5), field(28), field(34, 2)],
        "forwards": field(15) and [field(16, 3)],
    }
    facts |= {name: row[name] for name in COPIED + RELATIONS}
    return {"name": row["name"], "number": number} | {name: fact for name, fact in facts.items() if fact}


def is_scalar(row: dict) -> bool:
    vector = row["name"].startswith("V6_") or any(kind.startswith("Hvx") for kind in row["operands"])
    return bool(row["target_flags"] or row["name"].startswith("A2_")) and not vector


if __name__ == "__main__":
    for number, row in enumerate(read_tables()):
        if is_scalar(row):
            print(json.dumps(describe(number, row), separators=(",", ":")))
