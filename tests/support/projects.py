"""Small projects on disk, and the shortest way from a capture to a binary."""

import subprocess
from pathlib import Path

from hotpave import toolchain
from hotpave.capture.capture import capture
from hotpave.model.program import Source
from hotpave.model.progress import Progress
from hotpave.toolchain.link import link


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
    bitcode = toolchain.run("opt", f"-passes={passes}", stdin=program.bitcode)
    code = output.with_name(output.name + ".o")
    toolchain.run("llc", "-O1", "-filetype=obj", *program.codegen_flags, "-o", code, stdin=bitcode)
    link(program, [code], output)
    return output


def compile_all(result, folder, passes="verify"):
    return {p.name: compile_program(p, folder / Path(p.name).name, passes) for p in result.programs}


def ir_of(program):
    return toolchain.run("opt", "-S", stdin=program.bitcode).decode(errors="replace")


def shell(command, cwd=None):
    done = subprocess.run(str(command), shell=True, cwd=cwd, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
