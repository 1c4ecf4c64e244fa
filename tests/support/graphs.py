"""Random control-flow graphs that always end, as LLVM IR."""

import random

from hotpave.ir import Module


def random_function(seed, name="f"):
    """Any shape, irreducible ones too. Its variables are in memory: mem2reg puts it into SSA form."""
    rng = random.Random(seed)
    size = rng.randint(3, 14)
    lines = [f"define i64 @{name}(i64 %seed) {{", "entry:"]
    lines += [f"  %v{i} = alloca i64\n  store i64 %seed, ptr %v{i}" for i in range(3)]
    lines += ["  %fuel = alloca i64", "  store i64 60, ptr %fuel", "  br label %b0"]

    def target(block):
        return f"label %b{rng.randint(block + 1, min(block + 3, size))}"

    for block in range(size):
        read, written, b = rng.randrange(3), rng.randrange(3), f"%b{block}."
        lines += [
            f"b{block}:",
            f"  {b}x = load i64, ptr %v{read}",
            f"  {b}y = mul i64 {b}x, 6364136223846793005",
            f"  {b}z = add i64 {b}y, {rng.randrange(1 << 60)}",
            f"  store i64 {b}z, ptr %v{written}",
            f"  {b}top = lshr i64 {b}z, 61",
        ]
        shape = "back" if block == size - 1 else rng.choice(["jump", "branch", "branch", "switch", "back"])
        weights = ", ".join(
            f"i32 {rng.choice([0, 1, 5, 50, 99])}" for _ in range(4 if shape == "switch" else 2)
        )
        profile = f', !prof !{{!"branch_weights", {weights}}}'
        if shape == "jump":
            lines.append(f"  br {target(block)}")
        elif shape == "branch":
            lines.append(f"  {b}c = icmp ult i64 {b}top, {rng.randint(1, 6)}")
            lines.append(f"  br i1 {b}c, {target(block)}, {target(block)}{profile}")
        elif shape == "switch":
            cases = " ".join(f"i64 {case}, {target(block)}" for case in range(3))
            lines.append(f"  switch i64 {b}top, {target(block)} [{cases}]{profile}")
        else:
            lines += [
                f"  {b}had = load i64, ptr %fuel",
                f"  {b}left = sub i64 {b}had, 1",
                f"  store i64 {b}left, ptr %fuel",
                f"  {b}more = icmp sgt i64 {b}left, {rng.randrange(40)}",
                f"  br i1 {b}more, label %b{rng.choice([0, rng.randint(0, block)])}, {target(block)}{profile}",
            ]
    lines += [f"b{size}:", *(f"  %end{i} = load i64, ptr %v{i}" for i in range(3))]
    lines += ["  %mix = xor i64 %end0, %end1", "  %all = add i64 %mix, %end2", "  ret i64 %all", "}"]
    return "\n".join(lines)


def random_module(seeds):
    """A function f0, f1, ... for each seed, in SSA form."""
    module = Module.parse("\n".join(random_function(seed, f"f{seed}") for seed in seeds))
    module.run_passes("function(mem2reg)")
    return module
