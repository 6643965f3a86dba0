"""The patch probabilities of a slide, and what is derived from them."""

from lobule.heatmap.grid import Heatmap, calls_of

__all__ = ["Heatmap", "calls_of"]
