"""Runs the `hotpave` command as a user does."""

import os
import subprocess
import sys

SUMS = r"""
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) unsigned clamp_sum(const int *v, int n, int limit) {
    unsigned sum = 0;
    for (int i = 0; i < n; i++) sum += v[i] * 3 > limit ? limit : v[i] * 3; /* <b>"hot" & bold</b> */
    return sum;
}
int main(int argc, char **argv) {
    static int v[4096];
    for (int i = 0; i < 4096; i++) v[i] = i * 7919 % 1000;
    unsigned total = 0;
    for (int round = 0; round < atoi(argv[1]); round++) total = total * 31 + clamp_sum(v, 4096, round % 3000);
    printf("%u\n", total);
    return argc > 2 ? atoi(argv[2]) : 0;
}
"""


def hotpave(folder, *arguments, status=0, env=None):
    done = subprocess.run(
        [sys.executable, "-m", "hotpave", *map(str, arguments)],
        cwd=folder,
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert status in (done.returncode, None), done.stderr
    return done


def refusal(folder, *arguments, env=None):
    """The message of a command that must fail and leave the folder as it was."""
    before = sorted(folder.rglob("*"))
    done = hotpave(folder, *arguments, status=1, env=env)
    assert sorted(folder.rglob("*")) == before
    assert done.stdout == ""
    return done.stderr.partition("hotpave: error: ")[2]


def output_of(*command):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=True, timeout=60
    ).stdout
