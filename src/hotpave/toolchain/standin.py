"""Stands in for the compiler or the linker during a build: runs the real one, and records what it did.

Builds delete and rewrite their files, so a record holds all that a later compilation or link needs: a
compilation its preprocessed source, and a link every file of the build that it read. An object is known by the
digest of its content. This runs as a script, without hotpave on its path:

    standin.py FOLDER ROLE REAL ARGUMENTS...
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

if TYPE_CHECKING or __package__:
    from hotpave.toolchain import flags
else:
    sys.path.append(str(Path(__file__).parent))
    import flags

THIN_ARCHIVE = b"!<thin>\n"
_DRIVER = "HOTPAVE_DRIVER"
"""The variable in which the compiler's stand-in tells the linker's how it was called."""


class Settings(TypedDict):
    llvm: str
    clang_flags: list[str]
    added: list[str]
    """The flags that the build's own compiler gets as well."""
    began: int
    """The files whose status has changed since this time are the build's own."""


class Compilation(TypedDict):
    folder: str
    source: str
    language: str
    given: list[str]
    """The build's flags for this file."""
    flags: list[str]
    """What clang takes in their place."""
    complaints: str
    """Clang's, if it could not preprocess the file."""
    output: str


class LinkLine(TypedDict):
    folder: str
    linker: str
    arguments: list[str]
    inputs: dict[str, str]
    """For each file that was read, where its content is kept."""
    output: str
    """Where the content of the output is kept."""


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def run_real(command: list[str], env: dict[str, str]) -> int:
    # The descriptors of make's job server, and files such as /dev/fd/63, stay open.
    return subprocess.call(command, env={**os.environ, **env}, close_fds=False)


def capture_output(command: list[str]) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)


def new_record(folder: Path, kind: str) -> Path:
    return Path(tempfile.mkdtemp(dir=folder / kind))


def compile_or_link(folder: Path, settings: Settings, real: str, given: list[str], *, cxx: bool) -> int:
    arguments = flags.expand(given)
    sources = flags.sources(arguments, cxx=cxx)
    records = [new_record(folder, "compilations") for _ in sources]
    added, outputs, env = list(settings["added"]), [""] * len(sources), {}
    # An object that has to stay as it is needs machine code, beside what GCC keeps for its own LTO.
    if sources and flags.lto_choice(arguments).startswith("-flto") and not is_clang(real):
        added.append("-ffat-lto-objects")
    if "-c" in arguments:
        outputs = [flags.value_of("-o", arguments) or Path(name).stem + ".o" for name, _ in sources]
    else:
        chosen = [word.partition("=")[2] for word in arguments if re.match(r"--ld-path=|-fuse-ld=/", word)]
        added += [f"--ld-path={folder}/linkers/ld"] * bool(chosen)
        asking = [real, *(word for word in arguments if word.startswith(("-B", "--target=")))]
        env = {
            "COMPILER_PATH": ":".join(filter(None, (f"{folder}/linkers", os.environ.get("COMPILER_PATH")))),
            "TMPDIR": str(new_record(folder, "temporaries")),
            _DRIVER: json.dumps([asking, chosen[-1:], list(map(str, records))]),
        }
    if status := run_real([real, *given, *added], env):
        return status
    for record, (source, language), output in zip(records, sources, outputs, strict=True):
        if Path(output).is_file():
            (record / "object").write_text(digest_of(Path(output).read_bytes()))
        own = flags.for_one_file(arguments)
        taken, complaints = preprocess(settings, real, source, language, own, record)
        compilation = Compilation(
            folder=str(Path.cwd()),
            source=source,
            language=language,
            given=own,
            flags=flags.after_preprocessing(taken),
            complaints=complaints,
            output=output,
        )
        (record / "compilation.json").write_text(json.dumps(compilation))
    return 0


def is_clang(real: str) -> bool:
    return "clang" in Path(real).resolve().name


def preprocess(
    settings: Settings, real: str, source: str, language: str, given: list[str], record: Path
) -> tuple[list[str], str]:
    """Keeps the file as clang sees it, and as the build's compiler does. Returns clang's flags and complaints."""
    clang, own = f"{settings['llvm']}/clang", flags.for_clang(given)
    if language == "ir":
        (record / "ours").write_bytes(zlib.compress(Path(source).read_bytes(), 1))
    if language not in ("c", "c++") or source == "-":
        return own, "error: the source came through a pipe" * (source == "-")
    file = [*settings["added"], "-E", "-x", language, source]
    if Path(real).resolve() != Path(clang).resolve():
        theirs = capture_output([real, *given, "-dD", *file]).stdout
        (record / "theirs").write_bytes(zlib.compress(theirs, 1))
        predefined = theirs.partition(b'\n# 1 "%b"' % os.fsencode(source))[0]
        own = [*flags.implied_flags(predefined.decode(errors="replace")), *own]
    while True:
        done = capture_output([clang, *settings["clang_flags"], "-Qunused-arguments", "-O3", *own, *file])
        complaints = done.stderr.decode(errors="replace")
        if not done.returncode:
            (record / "ours").write_bytes(zlib.compress(done.stdout, 1))
            return own, ""
        if not (refused := flags.gcc_tuning(own, complaints)):
            return own, complaints or "error: clang failed"
        own = [flag for flag in own if flag not in refused]


def link(folder: Path, settings: Settings, real: str, given: list[str]) -> int:
    """`real` is a path if the build has called the linker itself, and a name if a compiler has."""
    asking, chosen, compilations = json.loads(os.environ.pop(_DRIVER, "[[], [], []]"))
    if "/" not in real:
        os.environ.pop("COMPILER_PATH", None)
        named = chosen[0] if chosen else capture_output([*asking, f"-print-prog-name={real}"]).stdout.strip()
        real = shutil.which(os.fsdecode(named)) or real
    arguments = flags.expand(given)
    line, output = flags.for_lld(arguments)
    if (status := run_real([real, *given], {})) or not Path(output).is_file():
        return status
    temporaries = [word for word in line if word.startswith(f"{folder}/temporaries/") and word.endswith(".o")]
    if len(temporaries) == len(compilations):
        for record, path in zip(compilations, temporaries, strict=True):
            Path(record, "object").write_text(digest_of(Path(path).read_bytes()))
    inputs = {path: keep(folder, settings, Path(path)) for path in files_read(settings, line)}
    made = LinkLine(
        folder=str(Path.cwd()),
        linker=real,
        arguments=arguments,
        inputs=inputs,
        output=keep(folder, settings, Path(output)),
    )
    (new_record(folder, "links") / "line.json").write_text(json.dumps(made))
    return 0


def files_read(settings: Settings, line: list[str]) -> list[str]:
    """lld names each file as it opens it, and a last input that is missing keeps it from linking."""
    lld = [f"{settings['llvm']}/ld.lld", "--verbose", "--error-limit=0", *line, "/dev/null/stop"]
    named = re.findall(r"^ld\.lld: (.*)", os.fsdecode(capture_output(lld).stderr), re.MULTILINE)
    files = [path for path in dict.fromkeys(named) if os.access(path, os.R_OK)]
    for path in list(files):
        with Path(path).open("rb") as file:
            if file.read(len(THIN_ARCHIVE)) == THIN_ARCHIVE:
                files += os.fsdecode(
                    capture_output([f"{settings['llvm']}/llvm-ar", "t", path]).stdout
                ).splitlines()
    return files


def keep(folder: Path, settings: Settings, path: Path) -> str:
    """Copies a file of the build once, however many links read it. The system's files stay where they are."""
    status = path.stat()
    if status.st_ctime_ns < settings["began"]:
        return str(path.resolve())
    copy = folder / "files" / f"{status.st_ino}-{status.st_ctime_ns}-{status.st_size}"
    if not copy.exists():
        Path(shutil.copy(path, copy.with_suffix(f".{os.getpid()}"))).replace(copy)
    return str(copy)


def main(name: str, role: str, real: str, *given: str) -> int:
    folder, arguments = Path(name), flags.expand(list(given))
    # A wrapper such as ccache looks for the compiler on PATH, and would find this stand-in again.
    os.environ["PATH"] = ":".join(each for each in os.get_exec_path() if each != f"{folder}/bin")
    is_dull = flags.is_feature_check(str(Path.cwd()), arguments) or not flags.makes_code(arguments)
    if "/" in real and (is_dull or not (folder / "recording").exists()):
        os.execv(real, [real, *given])
    settings: Settings = json.loads((folder / "settings.json").read_bytes())
    if role == "ld":
        return link(folder, settings, real, list(given))
    return compile_or_link(folder, settings, real, list(given), cxx=role == "c++")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
