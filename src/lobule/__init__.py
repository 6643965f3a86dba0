"""Lobule, a second reader for H&E breast biopsies. For research; not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lobule.errors import LobuleError

if TYPE_CHECKING:
    from lobule.diagnosis.result import Result
    from lobule.evaluation import evaluate
    from lobule.nuclei import measure_nuclei
    from lobule.runs import demo, diagnose, diagnose_all
    from lobule.training.local import calibrate
    from lobule.training.run import train
    from lobule.viewer import view

__all__ = [
    "LobuleError",
    "Result",
    "calibrate",
    "demo",
    "diagnose",
    "diagnose_all",
    "evaluate",
    "measure_nuclei",
    "train",
    "view",
]

# Loaded on first use, so that one command never pays for another's libraries.
_HOMES = {
    "Result": "diagnosis.result",
    "calibrate": "training.local",
    "demo": "runs",
    "diagnose": "runs",
    "diagnose_all": "runs",
    "evaluate": "evaluation",
    "measure_nuclei": "nuclei",
    "train": "training.run",
    "view": "viewer",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lobule' has no attribute {name!r}")
    return getattr(import_module(f"lobule.{_HOMES[name]}"), name)
