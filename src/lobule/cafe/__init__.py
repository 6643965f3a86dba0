"""CAFE (Radiya-Dixit, Zhu and Beck 2017): two lesions or grades told apart by nuclear features.

Loading and scoring a model needs only numpy and pydantic; the rest is imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
