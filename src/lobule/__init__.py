"""Lobule, a second reader for H&E breast biopsies. For research; not a medical device."""

import lazy_loader

# `__init__.pyi` lists the names. Each loads on first use, so that no command pays for another's
# libraries.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
