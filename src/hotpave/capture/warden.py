"""The small process that starts users' commands. It runs as a script, without hotpave on its path.

It holds the private mounts, and adopts whatever a command leaves behind, so that it can count that
work's CPU time and end it. When its input closes, even because hotpave was killed, it ends everything.
Requests and replies are lines of JSON.
"""

import contextlib
import ctypes
import json
import os
import resource
import select
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000
PR_SET_CHILD_SUBREAPER = 36
POLL_SECONDS = 0.25
GRACE_SECONDS = 1.0
SLICE_SECONDS = 2e-5

libc = ctypes.CDLL(None, use_errno=True)


def check(status: int) -> None:
    if status:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def mount_privately(mounts: list[list[str]]) -> None:
    user, group = os.geteuid(), os.getegid()
    if libc.unshare(CLONE_NEWNS):
        check(libc.unshare(CLONE_NEWUSER | CLONE_NEWNS))
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    check(libc.mount(None, b"/", None, ctypes.c_ulong(MS_REC | MS_PRIVATE), None))
    for copy, tree in mounts:
        check(libc.mount(os.fsencode(copy), os.fsencode(tree), None, ctypes.c_ulong(MS_BIND), None))


def status_of(process: Path) -> list[bytes]:
    """The fields of a process's or thread's stat file, from its state on."""
    return (process / "stat").read_bytes().rpartition(b")")[2].split()


def is_running(process: Path) -> bool:
    return status_of(process)[0] == b"R"


def descendants(ancestor: int) -> dict[int, int]:
    """Every process below another, with the clock ticks that it and its finished children have used."""
    children: dict[int, list[tuple[int, int]]] = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            fields = status_of(entry)
            children.setdefault(int(fields[1]), []).append((int(entry.name), sum(map(int, fields[11:15]))))
    found = list(children.get(ancestor, ()))
    for process, _ in found:
        found.extend(children.pop(process, ()))
    return dict(found)


def reap() -> bool:
    """Collects the children that have ended, and says whether any is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def send(processes: list[int], number: int) -> None:
    for process in processes:
        with contextlib.suppress(OSError):
            os.kill(process, number)


def end_leftovers(grace: float) -> None:
    """A server that was just told to stop may still be writing its output, so it gets a moment."""
    start = time.monotonic()
    asked = False
    while reap():
        waited = time.monotonic() - start
        if waited >= grace:
            send(list(descendants(os.getpid())), signal.SIGKILL)
        elif waited >= grace / 5 and not asked:
            send(list(descendants(os.getpid())), signal.SIGTERM)
            asked = True
        time.sleep(0.002)


def disturb(group: int, seconds: float) -> None:
    """Stops and continues a command over and over, which costs it both wall time and CPU time."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        send([-group], signal.SIGSTOP)
        time.sleep(SLICE_SECONDS)
        send([-group], signal.SIGCONT)
        # No sleep is this short.
        stop = time.monotonic() + SLICE_SECONDS
        while time.monotonic() < stop:
            pass


def is_starved(timeout: float) -> bool:
    """Whether a command is late only because the machine is busy."""
    usage = descendants(os.getpid())
    if sum(usage.values()) / os.sysconf("SC_CLK_TCK") > timeout / 2:
        return False
    threads = (thread for process in usage for thread in Path(f"/proc/{process}/task").glob("*"))
    try:
        return any(map(is_running, threads))
    except OSError:
        return True


def has_ended(process: int) -> bool:
    return bool(os.waitid(os.P_PID, process, os.WEXITED | os.WNOHANG | os.WNOWAIT))


def watch(process: int, request: dict[str, Any], outputs: list[int]) -> str | None:
    """Waits for a command to end, or says why it has to be stopped."""
    start = active = time.monotonic()
    usage: dict[int, int] = {}
    while not has_ended(process):
        if disturbed := time.monotonic() - start < request["disturbed_for"]:
            disturb(process, 0.01)
        ready = select.select([0, wakeups], [], [], 0 if disturbed else POLL_SECONDS)[0]
        if 0 in ready:
            return "abandoned"
        if ready:
            os.read(wakeups, 4096)
        now = time.monotonic()
        if request["timeout"] and now - start > request["timeout"] and not is_starved(request["timeout"]):
            return None if has_ended(process) else "timeout"
        if request["output_limit"] and max(os.fstat(fd).st_size for fd in outputs) > request["output_limit"]:
            return "output"
        if request["idle_limit"] and now - active > request["idle_limit"]:
            before, usage, active = usage, descendants(os.getpid()), now
            if usage == before or sum(usage.values()) <= 1:
                return "idle"
    return None


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def execute(request: dict[str, Any]) -> dict[str, Any]:
    os.sched_setaffinity(0, request["cores"] or all_cores)
    with Path(request["stdout"]).open("ab") as stdout, Path(request["stderr"]).open("ab") as stderr:
        cpu, start = cpu_seconds(), time.monotonic()
        child = subprocess.Popen(
            ["/bin/sh", "-c", request["command"]],
            cwd=request["folder"],
            env=request["env"],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        os.sched_setaffinity(0, all_cores - set(request["cores"]) or all_cores)
        stopped = watch(child.pid, request, [stdout.fileno(), stderr.fileno()])
        wall = time.monotonic() - start
    if stopped:
        child.kill()
    status = child.wait()
    end_leftovers(0 if stopped else GRACE_SECONDS)
    return {"status": status, "cpu": cpu_seconds() - cpu, "wall": wall, "stopped": stopped}


def serve(mounts: list[list[str]]) -> None:
    check(libc.prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0))
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    if mounts:
        mount_privately(mounts)
    print("{}", flush=True)
    for line in sys.stdin:
        print(json.dumps(execute(json.loads(line))), flush=True)


def leave(*_: object) -> None:
    end_leftovers(0)
    os._exit(0)


if __name__ == "__main__":
    all_cores = os.sched_getaffinity(0)
    wakeups, alarm = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, leave)
    try:
        serve(json.loads(sys.argv[1]))
    except OSError as error:
        print(json.dumps({"error": str(error)}), flush=True)
    finally:
        leave()
