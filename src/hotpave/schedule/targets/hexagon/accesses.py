"""What LLVM's memory operands, and the IR that they point into, say about an access."""

import re
from functools import cache

from hotpave.schedule.memory import Access, TypeAt, TypeTag
from hotpave.schedule.targets.hexagon.instructions import UNKNOWN_ACCESS

NAME = r'(?:[-\w.$]+|"[^"]*")'
MEMORY_OPERAND = re.compile(r"\((?:[^()]|\([^()]*\))*\)")
PLACE = re.compile(rf" (?:from|into|on) ([%@]?(?:ir\.)?{NAME})")
ORDERED = re.compile(r"\b(volatile|unordered|monotonic|acquire|release|acq_rel|seq_cst) ")
# Stack colouring lets variables share a slot, so all of the frame counts as one.
STACK = "the stack"


class ModuleFacts:
    def __init__(self, ir: str) -> None:
        self._metadata = dict(re.findall(r"^ *(!\d+) = (?:distinct )?!\{(.*)\}$", ir, re.M))
        self._variables = set(re.findall(rf'^ *(@{NAME}) = [^"@]*?\b(?:global|constant) ', ir, re.M))
        bodies = re.findall(rf"^ *define [^@]*@({NAME})\((.*?)^ *\}}$", ir, re.M | re.S)
        self._bodies = {name.strip('"'): body for name, body in bodies}
        self.tag = cache(self._tag)

    def _tag(self, name: str) -> TypeTag | None:
        tag = re.match(r"(!\d+), (!\d+), i64 (\d+)(, i64 \d)?$", self._metadata.get(name, ""))
        if not tag:
            return None
        path: list[TypeAt] = [(tag[1], int(tag[3]))]
        while fields := re.findall(r", (!\d+), i64 (\d+)", self._metadata.get(path[-1][0], "")):
            offset = path[-1][1]
            member, start = ([field for field in fields if int(field[1]) <= offset] or fields)[-1]
            path.append((member, offset - int(start)))
        return TypeTag(tuple(path), tag[2])

    def of_function(self, name: str, header: str) -> "FunctionFacts":
        return FunctionFacts(self, self._bodies.get(name, ""), header, self._variables)


class FunctionFacts:
    def __init__(self, module: ModuleFacts, body: str, header: str, variables: set[str]) -> None:
        self._module, self._variables = module, variables
        self._definitions = dict(re.findall(rf"^ *(%{NAME}) = (.*)$", body, re.M))
        fixed, _, local = header.partition("\nfixedStack:")[2].partition("\nstack:")
        self._spills = {
            f"%{kind}.{number}"
            for kind, text in (("fixed-stack", fixed), ("stack", local))
            for number in re.findall(r"id: (\d+), (?:name: '', )?type: spill-slot", text)
        }
        self.access = cache(self._access)

    def _access(self, operands: str) -> Access:
        """Merged instructions have several operands."""
        accesses = {self._one_access(each) for each in MEMORY_OPERAND.findall(operands)}
        if len(accesses) == 1:
            return accesses.pop()
        if not accesses or any(each.ordered or each.spill for each in accesses):
            return UNKNOWN_ACCESS
        tags = {each.tag for each in accesses}
        return Access(tag=tags.pop() if len(tags) == 1 else None)

    def _one_access(self, operand: str) -> Access:
        found = PLACE.search(operand)
        flags = operand[: found.start()] if found else operand
        if ORDERED.search(flags) or not found:
            return UNKNOWN_ACCESS
        place = found[1]
        if place in self._spills:
            return Access(spill=True, dereferenceable=True)
        named = re.search(r"!tbaa (!\d+)", operand)
        tag = self._module.tag(named[1]) if named else None
        return Access(
            constant="invariant " in flags or place in ("jump-table", "constant-pool"),
            dereferenceable="dereferenceable " in flags,
            within=self._variable(place.replace("%ir.", "%", 1)) if place.startswith(("%ir.", "@")) else None,
            tag=tag,
            lead=tag.path[0][1] if tag else 0,
        )

    def _variable(self, pointer: str) -> str | None:
        """The one variable that the pointer is derived from."""
        roots: set[str] = set()
        seen: set[str] = set()
        waiting = [pointer]
        while waiting and len(seen) < 64:
            if (value := waiting.pop()) in seen:
                continue
            seen.add(value)
            definition = self._definitions.get(value, "")
            if base := re.match(rf"getelementptr [^%@(]*(?:%{NAME}[^%@(]*?)?, ptr ([%@]{NAME}),", definition):
                waiting.append(base[1])
            elif definition.startswith("phi ptr ") and "(" not in definition:
                waiting += re.findall(r"\[ ([^,]+),", definition)
            else:
                roots.add(STACK if definition.startswith("alloca ") else value)
        root = roots.pop() if not waiting and len(roots) == 1 else None
        return root if root == STACK or root in self._variables else None
