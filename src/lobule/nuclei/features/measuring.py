"""From an image and its labels to each nucleus's measures, and from those to the features."""

import numpy as np

from lobule.errors import RefusalError
from lobule.geometry import Floats, Pixels
from lobule.nuclei.features.borders import Rings, trace
from lobule.nuclei.features.channels import channels_of
from lobule.nuclei.features.intensity import intensity_measures
from lobule.nuclei.features.names import FEATURES, HAEMATOXYLIN_INTENSITY, MEASURES
from lobule.nuclei.features.pixels import Labels, NuclearPixels
from lobule.nuclei.features.shape import shape_measures
from lobule.nuclei.features.texture import quantise, scans_of, texture_measures

FEWEST_NUCLEI = 20


def measure_each(image: Pixels, labels: Labels, mpp: float) -> Floats:
    """A row of MEASURES for each number in the labels, in order; NaN where one is undefined."""
    pixels = NuclearPixels.of(labels)
    if not len(pixels):
        return np.empty((0, len(MEASURES)))
    return measure_traced(image, pixels, trace(labels, pixels), mpp)


def measure_traced(image: Pixels, pixels: NuclearPixels, border: Rings, mpp: float) -> Floats:
    measures, scans = shape_measures(pixels, border, mpp), scans_of(pixels)
    for channel, values in channels_of(image[pixels.rows, pixels.columns]).items():
        found = intensity_measures(values, pixels)
        if channel == "HE":
            found["standard deviation"] = np.sqrt(found["variance"])
            measures |= {name: found[ours] for name, ours in HAEMATOXYLIN_INTENSITY.items()}
        found |= texture_measures(quantise(values, pixels), pixels, scans)
        for suffix in ("Lab", "Luv") if channel == "Lab" else (channel,):
            measures |= {f"{name}_{suffix}": column for name, column in found.items()}
    return np.column_stack([measures[name] for name in MEASURES])


def summarise(measures: Floats) -> tuple[dict[str, float], dict[str, int]]:
    """The FEATURES, and how many nuclei each measure leaves out as too small or too flat.

    Raises RefusalError if there are too few nuclei.
    """
    if len(measures) < FEWEST_NUCLEI:
        raise RefusalError(
            f"Too few whole nuclei were found ({len(measures)}; {FEWEST_NUCLEI} are needed). "
            "Choose a larger or more cellular region, and check the scale."
        )
    features, left_out = {}, {}
    for name, column in zip(MEASURES, measures.T, strict=True):
        defined = column[np.isfinite(column)].astype(np.float64)
        if len(defined) < 2:
            raise RefusalError(
                f"The nuclei are too small or too flat in colour to measure {name}. "
                "Check the scale, and that the image is not over- or underexposed."
            )
        if len(defined) < len(column):
            left_out[name] = len(column) - len(defined)
        features[f"Mean_{name}"] = float(defined.mean())
        features[f"SD_{name}"] = float(defined.std(ddof=1))
    return {name: features[name] for name in FEATURES}, left_out
