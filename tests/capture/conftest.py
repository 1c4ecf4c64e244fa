import pytest

from support.projects import write_tree


@pytest.fixture
def project(tmp_path):
    """Writes files into the project's folder, whose name has a space in it."""
    return lambda files, name="my project": write_tree(tmp_path / name, files)


@pytest.fixture(params=["mounted", "copied"])
def either_way(request, monkeypatch):
    """Runs a test with private mounts where this machine has them, and as where they are forbidden."""
    if request.param == "copied":
        monkeypatch.setenv("HOTPAVE_NO_MOUNTS", "1")
