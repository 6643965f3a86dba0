"""Where the tissue is on a slide, which of it is spoilt, and whether it is H&E at all."""

from lobule.tissue.finding import Tissue, find_tissue
from lobule.tissue.focus import blurred

__all__ = ["Tissue", "blurred", "find_tissue"]
