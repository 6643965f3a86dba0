"""Stage one: from a slide's tissue to four probabilities for each patch."""

from lobule.patches.head import Head
from lobule.patches.network import Network
from lobule.patches.reading import Reading, read_patches
from lobule.patches.windows import Optics

__all__ = ["Head", "Network", "Optics", "Reading", "read_patches"]
