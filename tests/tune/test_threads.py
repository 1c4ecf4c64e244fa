"""Threads in a trial each cut their own calls into chunks."""

import numpy as np
import pytest

from hotpave.build import trial as sheet
from hotpave.build.trial import Arm, TrialLinker, compile_variant
from hotpave.model.program import Source
from hotpave.model.progress import Progress
from hotpave.model.recipe import Variant
from hotpave.pipeline.steps import hot, study
from hotpave.pipeline.steps.session import open_session
from hotpave.pipeline.steps.workloads import learn_workloads
from hotpave.tune.track import LocalTrack
from hotpave.tune.trial import Effort, Trial
from support.projects import write_tree

THREADS, CALLS = 3, 20_000
SOURCE = rf"""
#include <pthread.h>
#include <stdio.h>
static unsigned char text[512];
static pthread_barrier_t start;
__attribute__((noinline)) unsigned hash(const unsigned char *p, unsigned h) {{
    for (int i = 0; i < 256; i++) h = h * 31 + p[i];
    return h;
}}
static void *work(void *out) {{
    pthread_barrier_wait(&start);
    for (int r = 0; r < {CALLS}; r++) *(volatile unsigned *)out += hash(text + r % 256, r);
    return 0;
}}
int main(int argc, char **argv) {{
    unsigned sums[{THREADS}] = {{0}};
    pthread_t threads[{THREADS}];
    for (int i = 0; i < 512; i++) text[i] = i * argc;
    pthread_barrier_init(&start, 0, {THREADS});
    for (int t = 0; t < {THREADS}; t++) pthread_create(threads + t, 0, work, sums + t);
    for (int t = 0; t < {THREADS}; t++) pthread_join(threads[t], 0), printf("%u\n", sums[t]);
}}
"""


@pytest.mark.parametrize("parallel", [True, False], ids=["side by side", "taking turns on one core"])
def test_no_call_is_lost_to_another_thread_and_a_run_gives_many_timings(tmp_path, parallel):
    root = write_tree(tmp_path, {"a.c": SOURCE})
    with open_session(Source(files=("a.c",), cflags="-pthread"), root, Progress()) as session:
        (workload,) = workloads = learn_workloads(session, {"{bin}": False}, timed=False)
        workload.parallel = workload.by_wall_clock = parallel
        bases = study.bases_of(session, study.train(session, workloads).counts)
        found = study.cut_out(session, bases, workloads, hot.FOR_TUNING)
        linker = TrialLinker(
            found.splits["program"], found.rests["program"], session.path("program", "trial")
        )
        track = LocalTrack(
            {"program": linker.output}, {"program": linker.counters}, session.runner, workloads
        )
        trial = Trial({"program": linker}, track)
        (slot,) = (slot for slot, each in found.hot.items() if each.unit.name == "hash")
        codes = {slot: compile_variant(each.unit, Variant()).code for slot, each in found.hot.items()}

        def words():
            return linker.counters.words().view(np.int64)[slot.unit * sheet.SHEET_WORDS :][
                : sheet.SHEET_WORDS
            ]

        trial.calibrate(codes, {slot: each.share for slot, each in found.hot.items()})
        assert words()[sheet.THREADS] == THREADS
        assert THREADS * CALLS <= words()[sheet.CALLS] <= 1.004 * THREADS * CALLS
        arms = {slot: [Arm(code, 0), Arm(code, 16)] for slot, code in codes.items()}
        measured = trial.measure(arms, Effort(3, 3, 0))
        period = words()[sheet.PERIOD]
        assert words()[sheet.CHUNKS_BEGUN] == THREADS * -(-CALLS // period)
        assert np.count_nonzero(words()[sheet.NANOSECONDS :]) == THREADS * (CALLS // period)
        assert measured[slot].effects[0].chunks > 100
