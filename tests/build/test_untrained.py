import subprocess

from hotpave.toolchain import find
from support.forcing import force

SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
int numbers[4000];
__attribute__((noinline)) int trained(int n) { int s = 0; while (n--) s = s * 3 + numbers[n % 4000]; return s; }
__attribute__((noinline)) int untrained(int n) { int s = 0; while (n--) s += numbers[n]; return s; }
int main(int argc, char **argv) {
    numbers[argc] = atoi(argv[1]);
    printf("%d\n", argc > 2 ? untrained(atoi(argv[2])) : trained(9000000));
}
"""


def test_a_loop_that_the_workload_never_ran_is_still_vectorized(tmp_path):
    forced = force(tmp_path, SOURCE, "divide", "{bin} 5")
    command = [find().path("llvm-objdump"), "--disassemble-symbols=untrained", forced.binary]
    code = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "paddd" in code or ".4s" in code
    assert forced.agrees(7, 3000) == "7\n"
