"""From an open slide to a diagnosis with a status. `examination.py` is the place to start."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
