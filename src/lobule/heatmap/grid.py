"""Four probabilities for each patch of a regular grid."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lobule.geometry import UM2_PER_MM2, Box, Floats, Mask


def calls_of(probabilities: Floats) -> NDArray[np.intp]:
    """The index of the diagnosis for each four probabilities: cancer or not, and then which kind.

    The likeliest of the four can be normal while DCIS and invasive together are likelier.
    """
    normal, benign, dcis, invasive = np.moveaxis(probabilities, -1, 0)
    cancer = dcis + invasive > normal + benign
    return np.asarray(np.where(cancer, 2 + (invasive > dcis), benign > normal), np.intp)


@dataclass(frozen=True)
class Heatmap:
    """The grid starts at the slide's top left corner, so its last row and column may overhang."""

    patch_um: float
    probabilities: Floats  # (rows, columns, 4) in the order of DIAGNOSES; 0 where nothing was read
    tissue: Floats  # (rows, columns): the share of each patch that is tissue and was read

    @property
    def read(self) -> Mask:
        return np.asarray(self.tissue > 0)

    @property
    def calls(self) -> NDArray[np.intp]:
        """The index of each patch's diagnosis; normal where nothing was read."""
        return calls_of(self.probabilities)

    @property
    def areas_mm2(self) -> Floats:
        """The tissue that was read in each patch."""
        return self.tissue * (self.patch_um**2 / UM2_PER_MM2)

    def box(self, row: int, column: int) -> Box:
        return Box(column * self.patch_um, row * self.patch_um, self.patch_um, self.patch_um)

    def only(self, kept: Mask) -> "Heatmap":
        """As if no other patch had been read."""
        return Heatmap(self.patch_um, self.probabilities * kept[..., None], self.tissue * kept)
