"""CAFE (Radiya-Dixit, Zhu and Beck 2017): two lesions or grades told apart by nuclear features.

Loading and scoring a model needs only numpy and pydantic; the rest is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lobule.cafe.model import CafeModel, Driver, Prediction
from lobule.cafe.storage import load_cafe_model, save_cafe_model

if TYPE_CHECKING:
    from lobule.cafe.cases import Cases, read_cases
    from lobule.cafe.prediction import predict_cafe
    from lobule.cafe.study.compare import compare_cafe
    from lobule.cafe.study.reproduce import reproduce_cafe
    from lobule.cafe.training import calibrate_cafe, calibrate_to, fit_cafe, train_cafe

__all__ = [
    "CafeModel",
    "Cases",
    "Driver",
    "Prediction",
    "calibrate_cafe",
    "calibrate_to",
    "compare_cafe",
    "fit_cafe",
    "load_cafe_model",
    "predict_cafe",
    "read_cases",
    "reproduce_cafe",
    "save_cafe_model",
    "train_cafe",
]

_HOMES = {
    "Cases": "cases",
    "calibrate_cafe": "training",
    "calibrate_to": "training",
    "compare_cafe": "study.compare",
    "fit_cafe": "training",
    "predict_cafe": "prediction",
    "read_cases": "cases",
    "reproduce_cafe": "study.reproduce",
    "train_cafe": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
