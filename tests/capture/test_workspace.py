"""The private copy, as an ordinary user and where the kernel refuses namespaces."""

import shlex
import subprocess
import sys

import pytest

from support.projects import shell, state_of
from support.tools import need

SCRIPT = """from pathlib import Path
from hotpave.capture.shell import Conditions
from hotpave.capture.workspace import Workspace
root = Path.cwd()
workspace = Workspace(root, root.parent / "scratch", [root])
log = root.parent / "log"
workspace.run("id -u; cat file; rm file; touch new; pwd -P", log, log, {}, Conditions())
print(log.read_text(), end="")
"""
RUN = shlex.join([sys.executable, "-c", SCRIPT])


@pytest.fixture
def root(project):
    if subprocess.run([need("unshare"), "-Urm", "true"], capture_output=True).returncode:
        pytest.skip("user namespaces are forbidden here")
    root = project({"file": "content\n"})
    before = state_of(root)
    yield root
    assert state_of(root) == before


def test_an_ordinary_user_stays_that_user_at_the_trees_own_path(root):
    assert shell(f"unshare --map-user=1000 --map-group=1000 {RUN}", root) == f"1000\ncontent\n{root}\n"


def test_where_namespaces_are_refused_the_copy_is_used_as_it_is(root):
    # The limit holds only inside the namespace that this test makes.
    refusing = f"echo 0 > /proc/sys/user/max_mnt_namespaces && {RUN}"
    output = shell(f"unshare -Ur sh -c {shlex.quote(refusing)}", root)
    assert output == f"0\ncontent\n{root.parent}/scratch/mirror{root}\n"
