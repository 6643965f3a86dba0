"""The patch probabilities of a slide, and what is derived from them."""

from lobule.heatmap.grid import Heatmap

__all__ = ["Heatmap"]
