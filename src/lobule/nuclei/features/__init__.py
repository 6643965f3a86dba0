"""The 392 features of Dong et al.: 196 measures of each nucleus, and their means and SDs.

A nucleus has 12 measures of shape and, in each of 8 channels, 5 of intensity, 8 of co-occurrence
and 10 of run length. Haematoxylin's have ImageJ's names, and an SD in place of the variance.
The values differ from the published table's on purpose:

- Every image is resampled to 0.5 µm/px, and shapes are in microns; theirs are in pixels.
- Texture has 8 grey levels over each nucleus's own range. In their table every run has length 1.
- The blue ratio is computed in floating point; theirs appears to have been in integers.
- A network finds the nuclei, where they used Fiji.

Beside ImageJ 1.52's wand, two thirds of 399 perimeters were one corner longer (up to 2.8%),
probably because the trace starts elsewhere.
"""

from lobule.nuclei.features.measuring import measure_each, summarise
from lobule.nuclei.features.names import FEATURES, MEASURES, describe

__all__ = ["FEATURES", "MEASURES", "describe", "measure_each", "summarise"]
