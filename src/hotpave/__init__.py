"""A profile-guided optimizer for C and C++."""

import importlib
from typing import TYPE_CHECKING, Any

from hotpave.model.errors import HotpaveError

if TYPE_CHECKING:
    from hotpave.pipeline.api import apply, clone, optimize

__all__ = ["HotpaveError", "apply", "clone", "optimize"]


def __getattr__(name: str) -> Any:
    """Loads the API on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'hotpave' has no attribute '{name}'")
    return getattr(importlib.import_module("hotpave.pipeline.api"), name)
