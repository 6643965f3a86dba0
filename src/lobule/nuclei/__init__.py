"""From pixels to nuclei, and from nuclei to the 392 features of Dong et al.

The parts are imported on first use, so that training needs none of the slide readers.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lobule.nuclei.features import FEATURES, MEASURES, measure_each, summarise
    from lobule.nuclei.finding import Nuclei, find_nuclei
    from lobule.nuclei.measuring import measure_nuclei
    from lobule.nuclei.records import Measurement

__all__ = [
    "FEATURES",
    "MEASURES",
    "Measurement",
    "Nuclei",
    "find_nuclei",
    "measure_each",
    "measure_nuclei",
    "summarise",
]

_HOMES = {
    "Measurement": "records",
    "Nuclei": "finding",
    "find_nuclei": "finding",
    "measure_nuclei": "measuring",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'features')}"), name)
