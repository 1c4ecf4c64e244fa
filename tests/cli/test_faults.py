"""Whatever stops a run, the user's files stay as they were, and no process or scratch folder is left."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.commands import SUMS, output_of
from support.projects import write_tree
from support.tools import need

OPTIMIZE = (sys.executable, "-m", "hotpave", "optimize", "--build", "make", "--binary", "sums")
EXPECTED = "2527559649\n"
FILES = {
    "sums.c": SUMS,
    "Makefile": "sums: sums.c\n\t$(CC) -O2 sums.c -o sums\n",
    "fast": "an earlier result",
}


class Scene:
    def __init__(self, folder, cache):
        self.tree, self.scratch, self.cache = folder / "tree", folder / "scratch", cache
        write_tree(self.tree, FILES)
        self.scratch.mkdir()

    def start(self, *, output="fast", train="{bin} 30", before=(), options=("--force", "unroll,layout")):
        return subprocess.Popen(
            [*before, *OPTIMIZE, "--train", train, *options, "-o", output],
            cwd=self.tree,
            env=os.environ | {"TMPDIR": str(self.scratch), "HOTPAVE_CACHE": str(self.cache)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def finish(self, process):
        output, errors = process.communicate(timeout=200)
        assert "Traceback" not in errors, errors
        self.await_processes()
        return process.returncode, output + errors

    def await_processes(self):
        deadline = time.monotonic() + 10
        while left := self._processes():
            assert time.monotonic() < deadline, left
            time.sleep(0.05)

    def _processes(self):
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"TMPDIR={self.scratch}".encode() in (process / "environ").read_bytes():
                    found.append((process / "cmdline").read_text())
        return found

    def stop_at(self, step, number, **how):
        """As a terminal does, Ctrl-C goes to the whole group."""
        process = self.start(**how)
        next(line for line in process.stderr if step in line)
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        return self.finish(process)[0]

    def on_small_disk(self, folder, size, prepare="true", **how):
        """The folder is listed before its disk goes away."""
        unshare = (need("unshare"), "-Urm")
        if subprocess.run([*unshare, "true"]).returncode:
            pytest.skip("user namespaces are forbidden here")
        folder.mkdir(exist_ok=True)
        script = (
            f'mount -t tmpfs -o size={size} none "$0" && (cd "$0" && {prepare}) && "$@"; status=$?; '
            'echo "Left: $(ls -A "$0")."; exit $status'
        )
        return self.finish(self.start(before=(*unshare, "sh", "-c", script, folder), **how))

    def is_as_it_was(self):
        files = {path.name: path.read_text("latin-1") for path in self.tree.iterdir()}
        return files == FILES and not any(self.scratch.iterdir())

    def has_result(self):
        return output_of(self.tree / "fast", 30) == EXPECTED


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path, Path(os.environ["HOTPAVE_CACHE"]))


@pytest.mark.parametrize(
    ("step", "number"),
    [
        ("Building", signal.SIGINT),
        ("Compiling with LLVM", signal.SIGTERM),
        ("Profiling edges", signal.SIGINT),
    ],
)
def test_an_interrupted_run_leaves_nothing(scene, step, number):
    assert scene.stop_at(step, number) == 128 + number
    assert scene.is_as_it_was()


def test_two_runs_share_a_damaged_cache_and_clear_up_after_a_killed_one(scene, tmp_path):
    scene.cache = tmp_path / "cache"
    assert scene.stop_at("Running the original", signal.SIGKILL, train="{bin} 30; sleep 99") < 0
    (abandoned,) = scene.scratch.iterdir()
    # As if it had been killed while it removed its folder.
    write_tree(half_removed := abandoned.with_name(f"{abandoned.name}2"), {"file": ""})
    os.utime(half_removed, (0, 0))
    for number, entry in enumerate((scene.cache / "entries").iterdir()):
        content = entry.read_bytes()
        entry.write_bytes([b"", content[:-9], content[:40] + content[:39:-1]][number % 3])
    processes = [scene.start(), scene.start()]
    for process in processes:
        process.wait(200)
    assert [scene.finish(process)[0] for process in processes] == [0, 0]
    assert scene.has_result() and not any(scene.scratch.iterdir())
    assert {path.name for path in scene.tree.iterdir()} == {*FILES, "fast.recipe.json", "fast.report.html"}


def test_a_full_cache_costs_only_time(scene, tmp_path):
    scene.cache = tmp_path / "cache"
    assert scene.on_small_disk(scene.cache, "16k")[0] == 0
    assert scene.has_result()


def test_a_full_scratch_disk_is_named(scene):
    status, said = scene.on_small_disk(scene.scratch, "1200k")
    assert status == 1 and "TMPDIR" in said and "Left: ." in said, said
    assert scene.is_as_it_was()


def test_a_full_output_disk_keeps_the_earlier_result_and_the_next_run_writes_the_new_one(scene, tmp_path):
    """There is room for the binary, but not for its report."""
    status, said = scene.on_small_disk(tmp_path / "out", "16k", output=tmp_path / "out/fast")
    assert status == 1 and f"{tmp_path}/out/fast" in said and "No space" in said, said
    assert "Left: ." in said
    status, said = scene.finish(scene.start())
    assert status == 0 and "not tuned again" in said and "Profiling" not in said, said
    assert scene.has_result()


def test_a_compiler_ends_with_a_killed_run(scene):
    """This one would wait for its input for ever."""
    os.mkfifo(pipe := scene.scratch / "input")
    script = f"from hotpave.toolchain import run; run('llc', '{pipe}')"
    process = subprocess.Popen(
        [sys.executable, "-c", script], env={**os.environ, "TMPDIR": str(scene.scratch)}
    )
    with pipe.open("w"):
        process.kill()
        process.wait()
        scene.await_processes()


INTERRUPTED_IMPORT = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def press(*_):
    os.kill(os.getpid(), signal.SIGINT)
    while True: pass
class Finalized:
    __del__ = press
def wrapped():
    try: press()
    except KeyboardInterrupt as error: raise RuntimeError from error
def in_finalizer():
    Finalized()
    while True: pass
class Finder:
    def find_spec(self, name, *_):
        if name == "typer": {}()
sys.meta_path.insert(0, Finder())
from hotpave.cli.main import main
main()
"""


@pytest.mark.parametrize("where", ["press", "wrapped", "in_finalizer"])
def test_ctrl_c_while_python_loads_prints_nothing(where):
    command = [sys.executable, "-c", INTERRUPTED_IMPORT.format(where), "doctor"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (130, "")


def test_ctrl_c_does_not_reach_a_worker_that_is_starting():
    script = """
import os, signal, threading, time
from hotpave.toolchain.workers import Workers
signal.signal(signal.SIGINT, lambda *_: None)
def press():
    while True:
        os.killpg(0, signal.SIGINT)
        time.sleep(0.01)
workers = Workers(1)
threading.Thread(target=press, daemon=True).start()
print(workers.run([int])[0].answer)
signal.signal(signal.SIGINT, signal.SIG_IGN)
workers.close()
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=100, start_new_session=True
    )
    assert (done.stdout, done.stderr) == ("0\n", "")
