"""The 392 features of Dong et al.: 196 measures of each nucleus, and their means and SDs."""

from lobule.nuclei.features.measuring import measure_each, summarise
from lobule.nuclei.features.names import FEATURES, MEASURES, describe

__all__ = ["FEATURES", "MEASURES", "describe", "measure_each", "summarise"]
