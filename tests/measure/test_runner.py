"""The candidates here are shell scripts: the runner only places and starts them."""

import contextlib
import http.server
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from itertools import count
from pathlib import Path

import pytest

from hotpave import toolchain
from hotpave.capture.shell import Conditions
from hotpave.capture.workspace import Workspace
from hotpave.measure.command import fill, keeping_inputs
from hotpave.measure.race import race
from hotpave.measure.runner import Runner
from hotpave.measure.score import named_score
from hotpave.model.errors import UNSTEADY, HotpaveError, ToolError
from support.projects import shell, state_of, write_tree
from support.tools import lacking, need

BUSY = "i=0; while [ $i -lt 40000 ]; do i=$((i + 1)); done"
UNIQUE = "$(date +%N)"


@pytest.fixture
def root(tmp_path):
    return write_tree(tmp_path / "my project", {"input": "data\n", "folder/log": "", "prog": ""})


@pytest.fixture
def script(tmp_path):
    numbers = count()

    def write(body):
        name = f"script-{next(numbers)}"
        return {"prog": write_tree(tmp_path, {name: f"#!/bin/sh\n{body}\n"}) / name}

    return write


def runner_in(root, private):
    workspace = Workspace(root, root.parent / "scratch", [root] if private else [])
    workspace.entry = workspace.commands_path(root / "prog") if private else root.parent / "prog"
    workspace.file(workspace.entry).touch()
    workspace.add_program("prog", [workspace.file(workspace.entry)])
    workspace.remember()
    return Runner(workspace, root.parent / "scratch")


@pytest.fixture
def runner(root):
    return runner_in(root, private=True)


@pytest.fixture
def learn(runner, script):
    return lambda body, command="{bin} {out}": runner.learn(command, script(body), timed=False)


def is_alive(pid_file):
    return Path("/proc", pid_file.read_text().strip()).exists()


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ('echo "$0"; echo secret; echo f > "$1/file"; echo noise >&2; exit 10', None),
        ('echo "$0"; echo other; echo f > "$1/file"; exit 10', "differs in line 2 of stdout"),
        ('echo "$0"; echo f > "$1/file"; exit 10', "differs in line 2 of stdout"),
        ('echo "$0"; echo secret; echo g > "$1/file"; exit 10', "differs in line 1 of {out}/file"),
        ('echo "$0"; echo secret; exit 10', "differs in {out}/file, which is missing"),
        (
            'echo "$0"; echo secret; echo f | tee "$1/2" > "$1/file"; exit 10',
            "differs in the number of files",
        ),
        ('echo "$0"; echo secret; echo f > "$1/file"', "differs in its exit status, 0 for 10"),
        ("kill -SEGV $$", "crashed: Segmentation fault"),
    ],
)
def test_a_candidate_is_held_to_the_original(runner, script, learn, body, problem):
    workload = learn('echo "$0"; echo secret; echo f > "$1/file"; exit 10')
    found = runner.run(workload, script(body)).problem
    assert found.startswith(problem) if problem else found is None
    compared = workload.compared
    assert (compared.status, compared.files, compared.ignored_lines, compared.verified) == (10, 1, (), True)
    assert "secret" not in compared.model_dump_json()


def test_endless_output_is_cut_off(runner, script, learn):
    assert runner.run(learn("echo"), script("yes")).problem == "hung: it kept printing"


def test_a_candidate_that_hangs(runner, script, learn):
    assert runner.run(learn("echo"), script("sleep 60"), slowdown=0).problem.startswith("hung")


def test_the_environment_reaches_the_candidate(runner, script, learn):
    assert not runner.run(learn("echo set"), script("echo $NAME"), env={"NAME": "set"}).problem


@pytest.mark.parametrize(
    ("body", "ignored"),
    [
        (f"echo ANSWER; echo took {UNIQUE}; mktemp -u", ("lines 2 to 3 of stdout",)),
        ('echo ANSWER; touch "$(mktemp -p $1)"', ("files in {out} whose names change",)),
        ("(echo ANSWER; seq 30) | shuf", ("the order of the lines of stdout",)),
        ("echo >> COUNTER; seq -f 'step %g' $(wc -l < COUNTER); echo ANSWER", ("lines 1 to 2 of stdout",)),
    ],
)
def test_what_is_unstable_is_left_out_and_the_rest_is_not(runner, script, learn, tmp_path, body, ignored):
    body = body.replace("COUNTER", str(tmp_path / "counter"))
    workload = learn(body)
    assert workload.compared.ignored_lines[: len(ignored)] == ignored and workload.compared.verified
    assert runner.run(workload, script(body)).problem is None
    assert "stdout" in runner.run(workload, script(body.replace("ANSWER", "WRONG"))).problem


def test_a_line_that_was_the_same_by_chance(runner, script, learn, tmp_path):
    body = f"echo >> {tmp_path}/runs; echo answer; echo took $(($(wc -l < {tmp_path}/runs) / 3)) s"
    workload = learn(body)
    assert workload.compared.ignored_lines == ()
    assert runner.run(workload, script(body)).problem is None
    assert workload.compared.ignored_lines == ("line 2 of stdout",)


@pytest.mark.parametrize("rows", ["1", "$runs"])
def test_timings_that_were_the_same_by_chance_among_lines_that_vary(runner, script, learn, tmp_path, rows):
    """As a solver's log, which ends with a table that is sorted by time or grows with it."""
    table = f"seq -f 'phase %g' {rows}; echo slowest is $(echo {UNIQUE} | tr 0-9 a-j)"
    slowed = "$([ $HOTPAVE_PADDING_0 ] && echo 9 || echo 1)"
    body = f"echo >> {tmp_path}/runs; runs=$(wc -l < {tmp_path}/runs); echo sum 5; echo took TIME s; {table}"
    workload = learn(body.replace("TIME", slowed))
    assert runner.run(workload, script(body.replace("TIME", "2"))).problem is None
    assert "stdout" in runner.run(workload, script(body.replace("sum 5", "sum 6"))).problem


def test_a_wrong_number_is_not_taken_for_a_timing(runner, script, learn):
    workload = learn(f"{BUSY}; echo sum $i")
    assert runner.run(workload, script("echo sum 39999")).problem == "differs in line 1 of stdout"
    assert workload.compared.ignored_lines == ()


def test_a_program_that_prints_its_own_size(runner, script, learn):
    body = "echo answer; grep VmSize /proc/$$/status"
    assert runner.run(learn(body), script(f"x=$(seq 200000); {body}")).problem is None


@pytest.mark.parametrize(
    "body",
    [
        "true",
        f"echo {UNIQUE}",
        f"echo {UNIQUE}; echo; echo ' '; echo -----; : > $1/empty",
        "echo 'input.txt: No such file or directory'; exit 1",
    ],
)
def test_with_nothing_to_compare_it_is_not_verified(learn, body):
    assert not learn(body).compared.verified


BANNER = r"""
#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv) {
    printf("== bench %s ==\nreading %s\nresult 7 in process %d\n", "1.0", argv[1], getpid());
    if (argc > 2) printf(argv[2], argc * 1234);
}
"""


def test_the_programs_own_text_verifies_nothing(runner, tmp_path):
    toolchain.clang("-x", "c", "-", "-o", tmp_path / "bench", stdin=BANNER.encode())
    for arguments, verified in {"input": False, "input 'sum %d'": True, "input %d": True}.items():
        workload = runner.learn(f"{{bin}} {arguments}", {"prog": tmp_path / "bench"}, timed=False)
        assert workload.compared.verified == verified, arguments


def test_a_secret_reaches_the_workload_but_not_its_name(runner, script, learn):
    workload = learn("echo $PASSWORD", "PASSWORD=hush {bin}")
    assert runner.run(workload, script("echo hush")).problem is None
    assert "hush" not in workload.command + workload.compared.model_dump_json()


@pytest.mark.parametrize(
    ("failing_runs", "problem", "lapses"),
    [
        ("3", f"differs in its exit status, 1 for 0 {UNSTEADY}", 0),
        ("3|5", f"differs in its exit status, 1 for 0 {UNSTEADY}", 0),
        ("3|4", None, 1),
    ],
)
def test_a_failure_that_comes_and_goes_is_not_the_candidates_bug(
    runner, script, learn, tmp_path, failing_runs, problem, lapses
):
    """The first two runs are the original's. Then the candidate and the original take turns."""
    body = (
        f"echo >> {tmp_path}/runs; echo 42; case $(wc -l < {tmp_path}/runs) in {failing_runs}) exit 1; esac"
    )
    workload = learn(body)
    assert (runner.run(workload, script(body)).problem, workload.compared.lapses) == (problem, lapses)


def test_a_workload_that_has_stopped_working_is_named(runner, script, learn, tmp_path):
    body = f"echo 42; ! [ -e {tmp_path}/stale.lock ] || {{ echo locked >&2; exit 1; }}"
    workload = learn(body)
    (tmp_path / "stale.lock").touch()
    with pytest.raises(HotpaveError, match=r"fails with the original program too.*\n +locked"):
        runner.run(workload, script(body))


@pytest.mark.parametrize(("option", "speedup"), [(r"in (\S+) frames", 4), (r"lower:in (\S+) frames", 0.25)])
def test_a_named_score_is_the_judge_and_is_not_compared(runner, script, option, speedup):
    def printing(answer, figure):
        return script(f"{BUSY}; echo sum {answer} in {figure} frames")

    workload = runner.learn("{bin}", printing(5, "250.0"), score=named_score(option))
    run = runner.run(workload, printing(5, "1,000"))
    assert (run.problem, workload.seconds / run.seconds) == (None, pytest.approx(speedup))
    assert runner.run(workload, printing(6, "250.0")).problem == "differs in line 1 of stdout"
    assert runner.run(workload, printing(5, "0")).problem == "differs in that it prints no score"


def test_a_workload_of_fixed_time_is_judged_by_the_figure_that_falls_when_it_is_slowed(
    runner, script, tmp_path
):
    """Its third and fourth runs are the slowed ones. No test depends on speed, so it only plays the part."""
    work = f"$(case $(wc -l < {tmp_path}/runs) in 3|4) echo 400;; 2) echo 1000;; *) echo 1010;; esac)"
    body = f"echo >> {tmp_path}/runs; sleep 0.6; echo reply 77; echo 2 clients, WORK games, at $$"
    workload = runner.learn("{bin}", script(body.replace("WORK", work)))
    run = runner.run(workload, script(body.replace("WORK", "3000").replace("sleep 0.6", ":")))
    assert (run.problem, workload.seconds / run.seconds) == (None, pytest.approx(3))
    assert "fixed time" in workload.compared.score and workload.compared.verified


def test_a_workload_of_fixed_work_keeps_its_clock(runner, script):
    assert runner.learn("{bin}", script(f"{BUSY}; {BUSY}; {BUSY}; {BUSY}; echo took $$")).score is None


BENCHMARK = r"""
#include <benchmark/benchmark.h>
#include <stdlib.h>
static void given(benchmark::State &state) {
    for (auto _ : state) state.SetIterationTime(atof(getenv("TIME")));
    state.SetItemsProcessed(state.iterations());
    state.counters["sum"] = atoi(getenv("SUM"));
}
BENCHMARK(given)->UseManualTime()->Repetitions(2);
BENCHMARK_MAIN();
"""


def test_google_benchmark_is_judged_by_its_times_and_held_to_its_counters(runner, script, tmp_path):
    try:
        toolchain.clang("-xc++", "-", "-lbenchmark", "-o", tmp_path / "b", stdin=BENCHMARK.encode(), cxx=True)
    except ToolError:
        lacking("libbenchmark-dev is not installed")
    for form in ("console", "json"):
        program = f"{tmp_path}/b --benchmark_format={form}"
        workload = runner.learn("{bin}", script(f"TIME=0.006 SUM=123 {program}"), timed=False)
        run = runner.run(workload, script(f"TIME=0.002 SUM=123 {program}"))
        assert (run.problem, workload.seconds / run.seconds) == (None, pytest.approx(3, rel=0.01))
        assert "stdout" in runner.run(workload, script(f"TIME=0.006 SUM=124 {program}")).problem
        assert workload.compared.verified


def test_wrk_is_judged_by_its_requests_and_its_report_verifies_nothing(runner, script):
    class Quiet(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200 if self.path == "/" else 500)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Quiet) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        load = f"{need('wrk')} -t1 -c1 -d1s --latency http://127.0.0.1:{server.server_port}/"
        workload = runner.learn("{bin}", script(load), timed=False)
        broken = shell(load + "broken").encode() + b"\n"
        server.shutdown()
    assert (workload.compared.stdout_bytes, workload.compared.ignored_lines) == (0, ())
    assert workload.score.mask(broken).strip()
    assert (workload.compared.score, workload.compared.verified) == ("its requests per second", False)


def test_output_that_depends_on_the_number_of_cores(runner, script, learn):
    workload = learn("nproc")
    assert workload.compared.verified and not runner.run(workload, script("echo 1")).problem


def test_large_output_takes_little_memory(runner, script, learn):
    body = f"echo {UNIQUE}; head -c 40000000 /dev/zero; echo; echo end"
    tracemalloc.start()
    workload = learn(body)
    problem = runner.run(workload, script(body + "s")).problem
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert problem == "differs in line 3 of stdout" and peak < 4 << 20


def test_every_run_finds_the_tree_as_it_was_built(runner, root, script, learn):
    before = state_of(root)
    body = "cat input && rm input && echo x >> folder/log && cat folder/log && mkdir new && rm -r folder"
    workload = learn(body)
    assert (workload.status, workload.compared.stdout_bytes) == (0, 7)
    assert [runner.run(workload, script(body)).problem for _ in range(2)] == [None, None]
    assert state_of(root) == before


def test_in_the_users_own_folder_a_consumed_input_comes_back(root):
    """The scheduler's workloads run there."""
    before = state_of(root)
    with pytest.raises(HotpaveError, match="removes its input input"), keeping_inputs("{bin} input", root):
        shell("rm input", root)
    assert state_of(root) == before


def test_a_temporary_file_that_was_there_before_is_no_input(root):
    with keeping_inputs(command := "echo 1 > input; cat input; rm input", root):
        shell(command, root)
    assert not (root / "input").exists()


@pytest.mark.parametrize(
    ("body", "command", "message"),
    [
        ("echo why >&2; kill -ABRT $$", "{bin}", "crashed: Aborted\n +why"),
        ("kill -SEGV $$", "{bin} && true", "crashed: Segmentation fault"),
        ("echo usage >&2; exit 1", "{bin}", r"too short to time.*status 1.*\n +usage"),
        ("true", "no-such-command {bin}", "cannot be started\n.*not found"),
        ("sleep 60", "{bin}", "hangs: it has waited"),
        ("while :; do :; done", "{bin}", "hangs: it has not ended after 1 s"),
        (f"{BUSY}; mkdir ../once-$PPID", "cd {out}/.. && exec {bin}", "status 0 at first and 1"),
        ("true", "cp /bin/true prog", "builds the program again"),
    ],
)
def test_bad_workloads_name_their_cause(runner, script, monkeypatch, body, command, message):
    monkeypatch.setenv("HOTPAVE_TIMEOUT", "1" if "hangs" in message else "60")
    with pytest.raises(HotpaveError, match=message):
        runner.learn(command, script(body))


def test_a_status_that_only_looks_like_a_crash(learn):
    assert learn("exit 139").status == 139


def test_work_in_the_background_is_counted_and_ended(runner, script, tmp_path):
    pid = tmp_path / "pid"
    server = f"setsid sh -c 'trap \"\" TERM; {BUSY}; echo $$ > {pid}; exec sleep 60' &"
    workload = runner.learn("{bin}", script(f"rm -f {pid}; {server} until [ -s {pid} ]; do sleep 0.1; done"))
    assert workload.seconds > 0.02 and not is_alive(pid)


def test_work_that_is_done_elsewhere_is_timed_by_the_wall_clock(runner, script):
    workload = runner.learn("{bin}", script("sleep 0.5"))
    assert workload.by_wall_clock and not workload.parallel and workload.seconds >= 0.5


@pytest.mark.parametrize(
    ("work", "parallel"),
    [
        ("busy & busy & busy; wait", True),
        ("busy; (busy); busy", False),
        ("{ busy; busy; seq 9999; } | cat", False),
    ],
)
def test_parallel_work_is_recognized_even_if_it_gets_just_one_core(runner, script, work, parallel):
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        pytest.skip("nothing is parallel on one core")
    program = script(f"busy() {{ {BUSY.replace('40000', '200000')}; }}; {work}")
    workload = runner.learn(f"taskset -c {min(cores)} {{bin}}", program)
    assert workload.parallel == workload.crowded == parallel
    assert workload.by_wall_clock or not parallel


def test_a_command_that_is_late_on_a_busy_machine_has_not_hung(runner, tmp_path):
    core, log = min(os.sched_getaffinity(0)), tmp_path / "log"
    hog = ["taskset", "-c", str(core), "sh", "-c", "while :; do :; done"]
    work = shlex.join([sys.executable, "-c", "import time\nwhile time.process_time() < 0.15: pass"])
    with contextlib.ExitStack() as hogs:
        for _ in range(6):
            process = hogs.enter_context(subprocess.Popen(hog, start_new_session=True))
            hogs.callback(process.kill)
        finished = runner.workspace.run(work, log, log, {}, Conditions(cores=(core,), timeout=0.5))
    assert finished.wall > 0.5 and (finished.stopped, finished.status) == (None, 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_an_interrupted_run(tmp_path, number):
    pid = tmp_path / "pid"
    program = """import signal, sys; from pathlib import Path
from hotpave.capture.workspace import Workspace; from hotpave.measure.command import keeping_inputs
from hotpave.measure.runner import Runner
signal.signal(signal.SIGINT, signal.default_int_handler)
Runner(Workspace(Path.cwd(), Path.cwd()), Path.cwd()).learn(sys.argv[1], {})"""
    command = "setsid sh -c 'echo $$ > new; mv new pid; exec sleep 60' & sleep 60"
    with subprocess.Popen(
        [sys.executable, "-c", program, command], cwd=tmp_path, stderr=subprocess.DEVNULL
    ) as user:
        wait_until(pid.exists)
        os.kill(user.pid, number)
    wait_until(lambda: not is_alive(pid))


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("form", ["{bin}", '"{bin}"', "'{bin}'", "''{bin}\"\"", "$(echo '\\' >&2){bin}"])
def test_paths_stay_one_word_in_any_quotes(form):
    path = Path("""/a b/it's "$HOME" `id`;{out}""")
    assert shell(fill(f"printf '<%s>' {form}", {"bin": path})) == f"<{path}>"


def test_other_braces_are_left_alone():
    command = "awk '{print}' ${bin} {a,b}"
    assert fill(command, {}) == command


def test_a_race_interleaves_and_drops_who_is_wrong(runner, script, tmp_path):
    order = shlex.quote(str(tmp_path / "order"))
    contenders = {
        "slow": script(f"printf s >> {order}; {BUSY}; {BUSY}; {BUSY}; echo ok"),
        "fast": script(f"printf f >> {order}; echo ok"),
        "wrong": script("echo no"),
    }
    workloads = [runner.learn("{bin}", script("echo ok"), timed=False)]
    result = race(runner, contenders, workloads, rounds=3)
    assert (tmp_path / "order").read_text() == "sffssf"
    assert result.problems == {"wrong": "differs in line 1 of stdout, on `{bin}`"}
    assert [len(times[0]) for times in result.seconds.values()] == [3, 3]
    assert result.speedup("fast", "slow").estimate == pytest.approx(
        result.speedup("fast", "slow", 0).estimate
    )
    assert result.speedup("fast", "slow").estimate > 1
