"""From an open slide to a diagnosis with a status. `examination.py` is the place to start."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lobule.diagnosis.examination import Examination, examine

__all__ = ["Examination", "examine"]


def __getattr__(name: str) -> Any:
    # Reading a stored result should not load the network's runtime.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("lobule.diagnosis.examination"), name)
