"""A real scheduler and real workers on loopback, each in a folder and with a cache of its own."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from hotpave.model.recipe import Variant
from hotpave.tune.confirm import merge
from hotpave.tune.subject import Decision
from hotpave.versions.levels import levels_of_this_machine
from support.commands import SUMS, output_of, refusal

FROM_A_FILE = ("--train", '{bin} "$(cat rounds.txt)"')


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/sums.c").write_text(SUMS)
    (tmp_path / "project/rounds.txt").write_text("100000")
    return tmp_path / "project"


@pytest.fixture
def cluster(tmp_path):
    """Two workers like this machine, and one that stands in for the narrowest CPU."""
    import distributed

    address = free_address()
    with ExitStack() as stack:

        def start(name, *arguments, **env):
            (folder := tmp_path / name).mkdir()
            env |= {"HOTPAVE_CACHE": str(folder), "TMPDIR": str(folder)}
            command = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                "--no-dashboard",
                "--dashboard-address=127.0.0.1:0",
            ]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=os.environ | env))
            stack.callback(process.kill)
            return folder, process

        start("scheduler", "scheduler", "--host", address)
        worker = ("worker", address, "--nthreads=1", "--no-nanny", "--host=127.0.0.1")
        workers = [start("first", *worker), start("second", *worker)]
        narrow = start("narrow", *worker, HOTPAVE_WORKER_LEVEL="baseline")
        with distributed.Client(address, timeout=60) as client:
            client.wait_for_workers(3, timeout=60)
        yield address, [*workers, narrow]


def test_tuning_goes_on_when_the_worker_that_times_is_killed(project, cluster):
    address, workers = cluster
    arguments = [
        "optimize",
        "sums.c",
        *FROM_A_FILE,
        "--budget=15",
        "--cluster",
        address,
        "-o",
        "fast",
        "--json",
    ]
    command = [sys.executable, "-m", "hotpave", *arguments]
    with subprocess.Popen(
        command, cwd=project, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        progress = iter(process.stderr)
        while not (
            timing := [each for folder, each in workers if any(folder.glob("hotpave-worker-*/*.sheets"))]
        ):
            next(progress)
        victim = (
            timing[0]
            if timing[0] is not workers[2][1] or len(levels_of_this_machine()) == 1
            else workers[0][1]
        )
        victim.kill()
        printed, errors = process.communicate(timeout=250)
    assert process.returncode == 0, errors
    result = json.loads(printed)
    assert (result["verified"], result["bugs"]) == (True, [])
    assert any(
        each["verdict"] in ("kept", "no gain", "slower") for each in result["functions"][0]["candidates"]
    )
    assert all(any(folder.glob("entries/*")) for folder, each in workers if each is not victim)
    assert output_of(project / "fast", 1) == "0\n"


def test_each_level_is_decided_on_the_narrowest_cpu_that_has_it():
    def decision(option, *levels):
        return {"f": Decision(tuple(Variant(level=level, options=(option,)) for level in levels))}

    merged = merge(
        {
            "x86-64-v4": decision("wide", "baseline", "x86-64-v3", "x86-64-v4"),
            "x86-64-v3": decision("narrow", "baseline", "x86-64-v2"),
        }
    )
    assert [(each.level, *each.options) for each in merged["f"].variants] == [
        ("baseline", "narrow"),
        ("x86-64-v2", "narrow"),
        ("x86-64-v4", "wide"),
    ]


def test_a_cluster_that_is_not_there_is_refused_before_any_work(project):
    message = refusal(project, "optimize", "sums.c", *FROM_A_FILE, "--cluster", free_address(), "-o", "fast")
    assert "no Dask scheduler answers" in message
