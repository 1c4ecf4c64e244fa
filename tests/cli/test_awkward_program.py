"""All the way through `optimize`, with a server that does everything that loses profiles or breaks clones."""

import json

from support.commands import hotpave
from support.projects import shell

SERVER = r"""
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

static thread_local unsigned state = 1;
static jmp_buf again;

extern "C" __attribute__((noinline)) unsigned step(unsigned rounds) {
    static void *const next[] = {&&even, &&odd};
    for (unsigned i = 0; i < rounds; i++) {
        __asm__ volatile("" : "+r"(state));
        goto *next[state & 1];
    odd:
        state = state * 3 + i;
    even:
        state = state / 2 + 7;
    }
    if (rounds == 1001) throw state;
    if (rounds == 1002) longjmp(again, 1);
    return state;
}

static unsigned early = step(1000);

int main(int argc, char **argv) {
    unsigned rounds = atoi(argv[1]), sum = early, other = 0;
    std::thread([&] { other = step(rounds); }).join();
    try { step(1001); } catch (unsigned thrown) { other += thrown; }
    printf("%u\n", sum + other);
    if (!setjmp(again)) step(1002);
    if (!fork()) {
        for (int fd = 0; fd < 64; fd++) close(fd);
        _exit(chdir("/") + step(rounds) % 100);
    }
    int status;
    wait(&status);
    printf("%d %u\n", status, step(rounds));
    fflush(stdout);
    pause();
}
"""
WORKLOAD = "{bin} ROUNDS > {out}/log & until [ -s {out}/log ]; do sleep 0.01; done; kill -KILL $!"


def test_a_static_server_keeps_its_counts_and_its_results(tmp_path):
    (tmp_path / "server.cpp").write_text(SERVER)
    train, check = WORKLOAD.replace("ROUNDS", "5000"), WORKLOAD.replace("ROUNDS", "77")
    arguments = (
        "--cflags=-static -pthread",
        "--train",
        train,
        "--check",
        check,
        "--force",
        "cpu-clone,unroll",
    )
    result = json.loads(
        hotpave(tmp_path, "optimize", "server.cpp", *arguments, "-o", "fast", "--json").stdout
    )
    assert (result["verified"], result["bugs"]) == (True, [])
    assert "NEEDED" not in shell("readelf -d fast", tmp_path)
    functions = json.loads((tmp_path / "fast.recipe.json").read_text())["programs"]["program"]["functions"]
    assert sum(each["calls"] for each in functions if each["name"].startswith("step")) == 6
