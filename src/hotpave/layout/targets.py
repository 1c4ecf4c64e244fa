"""What layout has to know of an instruction set, as llc prints it."""

import re
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    triple: str
    comment: str
    branch: re.Pattern[str]
    """Any instruction that may end a block by going elsewhere."""
    call: re.Pattern[str]
    """A call or a jump. The first group is the symbol that it goes to."""
    moves_stack: re.Pattern[str]
    landing: re.Pattern[str]
    """An instruction that has to come first where an indirect branch lands."""
    unique: re.Pattern[str] | None
    """What LLVM will not copy."""
    exclusive: re.Pattern[str] | None
    """A load whose store never succeeds if a probe comes between them."""
    short_branch: re.Pattern[str] | None
    """A branch that probes may put out of reach of its target."""
    probe: Callable[[str, int], str]
    branch_bytes: int
    survey_flags: tuple[str, ...] = ()
    """For llc, to leave out what depends on distances. That comes after blocks are ordered."""
    padding_flags: tuple[str, ...] = ()
    """For llc, to leave out what would overflow unnoticed when blocks are aligned afterwards."""
    assembler_flags: tuple[str, ...] = ()
    fragile_frames: bool = False
    """Whether LLVM describes frames rightly only if the prologue lies before all blocks that have a frame."""
    near_tables: bool = False
    """Whether a jump table can only reach blocks in the section of its jump."""


def _x86_probe(routine: str, site: int) -> str:
    # `lea` steps over the red zone and leaves the flags alone.
    return f"\tleaq -128(%rsp), %rsp\n\tpushq ${site}\n\tcallq {routine}\n\tleaq 136(%rsp), %rsp\n"


def _aarch64_probe(routine: str, site: int) -> str:
    load = f"\tmov w0, #{site & 0xFFFF}\n\tmovk w0, #{site >> 16}, lsl #16\n"
    return f"\tstp x0, x30, [sp, #-16]!\n{load}\tbl {routine}\n\tldp x0, x30, [sp], #16\n"


X86_64 = Target(
    triple="x86_64-linux-gnu",
    comment="#",
    branch=re.compile(r"(notrack\s+)?j[a-z]+\s|retq?\b"),
    call=re.compile(r"^(?:callq|j[a-z]+)\s+\*?([A-Za-z_][\w.$]*)", re.MULTILINE),
    moves_stack=re.compile(r"^(push|pop[qf]|leave|call)|%rsp$", re.MULTILINE),
    landing=re.compile(r"endbr64"),
    unique=None,
    exclusive=None,
    short_branch=None,
    probe=_x86_probe,
    branch_bytes=4,
)

AARCH64 = Target(
    triple="aarch64-linux-gnu",
    comment="//",
    branch=re.compile(r"(b|bc?\.[a-z]+|br[a-z]*|[ct]bn?z)\s|ret[a-z]*\b"),
    call=re.compile(r"^bl?\s+([A-Za-z_][\w.$]*)", re.MULTILINE),
    moves_stack=re.compile(r"^bl|^\w+\s+sp,|\[sp.*\]!|\[sp\],", re.MULTILINE),
    landing=re.compile(r"bti\b|paci[ab]sp|hint\s+#(25|27|32|34|36|38)\b"),
    unique=re.compile(r"^adr\s+x\d+, \.L", re.MULTILINE),
    exclusive=re.compile(r"^\s*lda?x[rp]", re.MULTILINE),
    short_branch=re.compile(r"^(\t(?:[ct]bn?z|b\.[a-z]+)\t[^\n.]*)(\.LBB\d+_\d+)", re.MULTILINE),
    probe=_aarch64_probe,
    branch_bytes=4,
    survey_flags=("-aarch64-enable-branch-relax=false", "-aarch64-enable-compress-jump-tables=false"),
    padding_flags=("-aarch64-enable-compress-jump-tables=false",),
    assembler_flags=("-mattr=+all",),
    fragile_frames=True,
    near_tables=True,
)


def target_of(triple: str) -> Target:
    return X86_64 if triple.startswith("x86_64") else AARCH64
