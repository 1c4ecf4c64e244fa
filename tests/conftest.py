import os

import pytest


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache, and the user's cache out of the tests."""
    os.environ["HOTPAVE_CACHE"] = str(tmp_path_factory.mktemp("cache"))
