"""Lobule, a second reader for H&E breast biopsies. For research; not a medical device."""

import os

import lazy_loader

# Read when ONNX Runtime is imported; without it, that keeps a device id under the home folder.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# `__init__.pyi` lists the names. Each loads on first use, so that no command pays for another's
# libraries.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
