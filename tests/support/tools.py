import os
import platform
import shutil
from pathlib import Path

import pytest

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")


def lacking(reason):
    """Skips a test that cannot run here. CI has to provide everything, so there it fails."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def need(program):
    """The path of a program that the test cannot do without."""
    return shutil.which(program) or lacking(f"{program} is not installed")


def need_header(name):
    if not Path("/usr/include", name).exists():
        lacking(f"{name} is not installed")
