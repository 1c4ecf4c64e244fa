import pytest

from hotpave.analysis.latency import latency
from hotpave.analysis.linear import linear
from hotpave.analysis.loops import Loops
from hotpave.ir import Module
from hotpave.passes.recurrence.expansion import accumulators, induction_variables
from support.chains import check, transform
from support.kernels.expand import program
from support.kernels.recurrence import whole_program

LOOP = """
define i32 @f(ptr %a, ptr %b) {{
entry:
  %end = getelementptr i8, ptr %a, i64 400
  br label %loop
loop:
  %r2 = phi ptr [%a, %entry], [%r2.next, %loop]
  %r4 = phi ptr [%b, %entry], [%r4.next, %loop]
  %r6 = phi i32 [0, %entry], [%sum, %loop]
  %r1 = load i32, ptr %r2
  {body}
  %r2.next = getelementptr i8, ptr %r2, i64 4
  %r4.next = getelementptr i8, ptr %r4, i64 4
  %more = icmp ult ptr %r2.next, %end
  br i1 %more, label %loop, label %done
done:
  ret i32 %sum
}}"""
DOT_PRODUCT = LOOP.format(body="%r3 = load i32, ptr %r4\n%r5 = mul i32 %r1, %r3\n%sum = add nsw i32 %r6, %r5")
HOMEWORK = LOOP.format(body="%r5 = add i32 %r6, 3\n%sum = add i32 %r5, %r1")


def expanded(text, **parameters):
    module = Module.parse(text)
    assert transform(module, "expand", factor=3, **parameters)[0] == {"f": 1}
    return max(Loops(module.function("f")), key=lambda loop: len(loop.instructions))


def pointer_steps(loop):
    return [each.step.integer for each in induction_variables(loop) if each.variable.type.is_pointer]


def offsets(loop):
    return sorted(linear(each.address).constant for each in loop.instructions if each.opcode == "load")


def test_the_dot_product_with_a_variable_for_each_iteration():
    loop = expanded(DOT_PRODUCT, form="variables")
    assert [len(each.links) for each in accumulators(loop)] == [1, 1, 1]
    assert pointer_steps(loop) == [12] * 6
    assert offsets(loop) == [0] * 6
    starts = [
        linear(phi.value_from(loop.entries[0])).constant for phi in loop.header.phis if phi.type.is_pointer
    ]
    assert sorted(starts) == [0, 0, 4, 4, 8, 8]


def test_the_dot_product_with_offsets():
    loop = expanded(DOT_PRODUCT)
    assert [len(each.links) for each in accumulators(loop)] == [1, 1, 1]
    assert pointer_steps(loop) == [12, 12]
    assert offsets(loop) == [0, 0, 4, 4, 8, 8]
    assert not any(each.has("nsw") for each in loop.instructions)


def test_the_homework_leaves_one_addition_on_each_accumulator():
    loop = expanded(HOMEWORK)
    assert (pointer_steps(loop), offsets(loop)) == ([12], [0, 4, 8])
    transform(loop.function.module, "tree-height")
    assert [sum(map(latency, each.links)) for each in accumulators(loop)] == [1, 1, 1]


def test_floating_point_needs_the_users_permission(tmp_path):
    text = """__attribute__((noinline))
    uint64_t {name}(const uint8_t *p, long n, uint64_t start, uint64_t wide, uint64_t *out) {{
        _Pragma("clang fp reassociate({state})")
        double sum = start & 7, weight = {weight};
        for (; *p; p++) sum += *p * weight;
        return sum * 0x1p40;
    }}"""
    kernels = {name: text.format(name=name, state=name, weight=w) for name, w in (("on", 3), ("off", 0.1))}
    counts, obstacles = check(tmp_path, whole_program(kernels), "expand")
    assert counts == {"on": 1, "off": 0}
    assert "rounding" in obstacles["off"]


@pytest.mark.parametrize(
    ("seed", "parameters"), [(1, {"factor": 3}), (2, {"factor": 4, "form": "variables"})]
)
def test_random_kernels(tmp_path, seed, parameters):
    counts, _ = check(tmp_path, program(seed), "expand", **parameters)
    assert sum(counts.values()) >= 8


def test_scalable_vectors_are_left_as_they_are():
    module = Module.parse(
        """define T @f(T %step, i64 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i64 [0, %entry], [%next, %loop]
          %counter = phi T [%step, %entry], [%counted, %loop]
          %sum = phi T [%step, %entry], [%summed, %loop]
          %counted = add T %counter, %step
          %summed = add T %sum, %counter
          %next = add i64 %i, 1
          %more = icmp ult i64 %next, %n
          br i1 %more, label %loop, label %done
        done:
          ret T %summed
        }""".replace("T", "<vscale x 4 x i32>")
    )
    assert transform(module, "expand")[0] == {"f": 1}
    assert "partial" not in str(module)
