"""A concept-drift monitor for Kafka streams that says whether, where and how much the concept changed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftwatch.api.compare import Comparison, compare
    from driftwatch.api.forest import Forest
    from driftwatch.api.frames import events_frame
    from driftwatch.api.monitor import Monitor
    from driftwatch.api.similarity import Similarity, similarity
    from driftwatch.api.tree import Tree, grow
    from driftwatch.errors import InputError

__all__ = [
    "Comparison",
    "Forest",
    "InputError",
    "Monitor",
    "Similarity",
    "Tree",
    "compare",
    "events_frame",
    "grow",
    "similarity",
]

_HOMES = {
    "Comparison": "api.compare",
    "compare": "api.compare",
    "events_frame": "api.frames",
    "Forest": "api.forest",
    "InputError": "errors",
    "Monitor": "api.monitor",
    "Similarity": "api.similarity",
    "similarity": "api.similarity",
    "Tree": "api.tree",
    "grow": "api.tree",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `driftwatch --help` does not wait for numba.
    if name not in _HOMES:
        raise AttributeError(f"module 'driftwatch' has no attribute {name!r}")
    return getattr(import_module(f"driftwatch.{_HOMES[name]}"), name)
