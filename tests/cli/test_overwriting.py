"""No output replaces an input, or any file that the user did not name. Earlier results are replaced."""

import shutil
import subprocess

import pytest

from support.commands import SUMS, hotpave, output_of, refusal
from support.projects import state_of, write_tree

FILES = {
    "sums.c": SUMS,
    "sums.h": "int unused;\n",
    "one.ll": "define i32 @main() {\n  ret i32 0\n}\n",
    "Makefile": "sums: sums.c\n\t$(CC) -O2 sums.c -o sums\n",
    "rounds": "30\n",
    "run.sh": "$1 $(cat rounds); cksum < sample\n",
    "data.json": '{"format": 1, "rows": [1, 2]}',
    "r.json": '{"format": 1, "source": {"files": ["sums.c"]}, "programs": {}}',
    "site.report.html": "<!doctype html><title>Mine</title>",
    "cake.recipe.json": '{"eggs": 2}',
    "notes/README.txt": "mine",
}
WORK = ("--train", "sh run.sh {bin}", "--force", "unroll")
BUILD = ("optimize", "--build", "make", "--binary", "sums", *WORK)


@pytest.fixture
def project(tmp_path):
    shutil.copy("/bin/true", write_tree(tmp_path, FILES) / "sample")
    (tmp_path / "link").symlink_to("sums.c")
    return tmp_path


@pytest.mark.parametrize(
    "arguments",
    [
        ("opt", "one.ll", "-p", "unroll", "-o", "one.ll"),
        ("opt", "sums.c", "-p", "unroll", "-o", "sums.h"),
        ("cfg", "sums.c", "-o", "sums.c"),
        ("profile", "sums.c", "--train", "{bin} 1", "-o", "data.json"),
        ("profile", "sums.c", "--train", "{bin} 1", "-o", "r.json"),
        ("profile", "one.ll", "--train", "{bin}", "--ir", "one.ll"),
        ("apply", "r.json", "-o", "r.json"),
        ("clone", "sums.c", "-o", "sums.h"),
        ("schedule", "sums.c", "-o", "rounds"),
        ("schedule", "sums.c", "-o", "sample", "--train", "{bin} < sam*"),
        ("bisect", "sums.c", *WORK, "--save", "notes"),
        ("optimize", "link", *WORK, "-o", "notes/../sums.c"),
        ("optimize", "sums.c", *WORK, "-o", "rounds"),
        ("optimize", "sums.c", *WORK, "--check", "{bin} 1 < sample", "-o", "sample"),
        (*BUILD, "-o", "sums.c"),
        (*BUILD, "-o", "Makefile"),
        (*BUILD, "-o", "rounds"),
        (*BUILD, "-o", "sample"),
        (*BUILD, "-o", "sample", "--baseline", "sample"),
        (*BUILD, "-o", "site"),
        (*BUILD, "-o", "cake"),
        (*BUILD, "-o", "fast", "--dump", "notes"),
    ],
    ids=" ".join,
)
def test_an_input_or_a_foreign_file_stays(project, arguments):
    before = state_of(project)
    assert "overwrite" in refusal(project, *arguments)
    assert state_of(project) == before


def test_the_users_library_stays_and_an_earlier_result_is_replaced(tmp_path):
    files = {
        "a.c": "int seven(void) { return 7; }\n",
        "main.c": '#include <stdio.h>\nint seven(void);\nint main(void) { printf("%d\\n", seven()); }\n',
        "Makefile": "prog:\n\t$(CC) -O2 -shared -fPIC a.c -o liba.so\n"
        "\t$(CC) -O2 main.c -L. -la '-Wl,-rpath,$$ORIGIN' -o prog\n",
    }
    subprocess.run(["make", "-s"], cwd=write_tree(tmp_path, files), check=True)
    own = (tmp_path / "liba.so").read_bytes()
    options = ("--build", "make -B", "--binary", "prog", "--train", "{bin} out/fast", "--force", "unroll")
    assert "would overwrite liba.so" in refusal(tmp_path, "optimize", *options, "-o", "fast")
    for _ in range(2):
        hotpave(tmp_path, "optimize", *options, "-o", "out/fast", "--dump", "dump")
    assert output_of(tmp_path / "out/fast") == "7\n"
    assert (tmp_path / "liba.so").read_bytes() == own
