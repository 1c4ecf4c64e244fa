import subprocess
import sys

SURVEY_SIDE_BY_SIDE = """
from pathlib import Path
from hotpave.toolchain import parallel
from hotpave.toolchain.compile import as_file
from hotpave.layout.codegen import Code
from hotpave.layout.targets import target_of

parallel.cores = lambda: 2
triple = "x86_64-pc-linux-gnu"
modules = [f'target triple = "{triple}" define void @f{number}() {{ ret void }}' for number in range(4)]
codes = [Code(as_file(module.encode(), Path.cwd(), ".ll"), (), target_of(triple)) for module in modules]
print(parallel.in_parallel(lambda code: list(code.functions), codes))
"""


def test_jobs_that_survey_modules_do_not_deadlock(tmp_path, monkeypatch):
    """With nothing cached, each job gives up its turn to wait for the code generator."""
    monkeypatch.setenv("HOTPAVE_CACHE", str(tmp_path))
    printed = subprocess.check_output(
        [sys.executable, "-c", SURVEY_SIDE_BY_SIDE], cwd=tmp_path, text=True, timeout=60
    )
    assert printed.strip() == "[['f0'], ['f1'], ['f2'], ['f3']]"
