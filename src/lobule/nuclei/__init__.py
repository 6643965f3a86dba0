"""From pixels to nuclei, and from nuclei to the 392 features of Dong et al.

The parts are imported on first use, so that training needs none of the slide readers.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
