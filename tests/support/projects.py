"""Small projects on disk, and the shortest way from a capture to a binary."""

import subprocess
from pathlib import Path

import pytest

from hotpave import toolchain
from hotpave.capture.capture import capture
from hotpave.capture.shell import Conditions
from hotpave.capture.workspace import Workspace
from hotpave.model.program import Source
from hotpave.model.progress import Progress
from hotpave.toolchain.link import link
from hotpave.toolchain.steps import object_of, optimized


def write_tree(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if path.read_bytes().startswith(b"#!"):
            path.chmod(0o755)
    return root


def state_of(root):
    """Everything that would show a change to a tree."""
    paths = (path for path in root.rglob("*") if not path.is_dir())
    return {path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}


def captured(root, scratch, progress=None, **source):
    return capture(Source(**source), root, scratch, progress or Progress())


def compile_program(program, output, passes="verify"):
    output = Path(output)
    output.parent.mkdir(parents=True, exist_ok=True)
    objects = {
        name: [object_of(optimized(file.bitcode, passes), *program.codegen_flags, level=1)]
        for name, file in program.taken.items()
    }
    link(program, objects, output)
    return output


def compile_all(result, folder, passes="verify"):
    return {p.name: compile_program(p, folder / Path(p.name).name, passes) for p in result.programs}


def ir_of(program):
    """Of the files that hotpave compiles."""
    return "".join(
        toolchain.run("opt", "-S", stdin=f.bitcode.read_bytes()).decode(errors="replace")
        for f in program.taken.values()
    )


def shell(command, cwd=None):
    done = subprocess.run(str(command), shell=True, cwd=cwd, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def needs_mounts(tmp_path):
    tree = write_tree(tmp_path / "mount-check", {"file": ""})
    if Workspace(tree, tmp_path / "mount-scratch", [tree]).in_mirror:
        pytest.skip("private mounts are forbidden here")


def output_of(result, binaries, command, scratch):
    """What a command prints in a capture's workspace, with these binaries in place."""
    log = scratch / "output"
    result.workspace.place(binaries)
    finished = result.workspace.run(command, log, log, {}, Conditions(timeout=60))
    assert finished.status == 0, log.read_text()
    return log.read_text()


class Notes(Progress):
    def __init__(self):
        self.text = ""

    def note(self, text):
        self.text += text + "\n"
