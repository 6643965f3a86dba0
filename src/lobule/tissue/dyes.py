"""Which dyes a section holds, from the hues of its pixels.

A hue is a pixel's optical density as shares of its sum, so it does not depend on how strong the
staining is. The limits lie outside all of the real H&E that `benchmarks/artefacts.py` reads.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from lobule.errors import RefusalError
from lobule.geometry import Floats, Mask, Pixels
from lobule.tissue.density import density, odd, without_pink

ONLY_HE = "Lobule reads only brightfield images of H&E sections."

_STAINED = 0.25  # the least density at which a hue is more than noise
_LEAST_PIXELS = 300
_NUCLEUS_UM, _AROUND_NUCLEUS_UM = 1.5, 24
_SECTION_MM2 = 3  # a field may be all tumour, but a section has stroma or blood somewhere


class Dyes(NamedTuple):
    """Shares of the stained pixels, but for the first three."""

    eosin: float  # how far the pinkest tenth lies from any mix of haematoxylin and DAB
    eosin_range: float  # between the least and the most pink tenths
    blue_nuclei: float  # how much bluer the nuclei are than the pinkest tissue would explain
    pink: float
    navy: float
    turquoise: float
    brown: float
    black: float


def measure_dyes(
    windows: Sequence[Pixels], inked: Sequence[Mask], glass: Floats, mpp: float
) -> Dyes | None:
    """From windows of tissue, less what is inked. None if too little of them is stained."""
    parts = []
    for window, ink in zip(windows, inked, strict=True):
        colours = np.dstack(density(window, without_pink(glass)))
        smooth = cv2.GaussianBlur(colours, (0, 0), _NUCLEUS_UM / mpp)
        detail = smooth - cv2.blur(colours, (odd(_AROUND_NUCLEUS_UM / mpp),) * 2)
        parts.append(np.dstack([smooth[::2, ::2], detail[::2, ::2]])[~ink[::2, ::2]])
    pixels = np.concatenate(parts)
    pixels = pixels[pixels[:, :3].max(axis=1) > _STAINED]
    if len(pixels) < _LEAST_PIXELS:
        return None
    red, green, blue = np.maximum(pixels[:, :3], 0).T
    total = red + green + blue
    blueness, pinkness = (red - blue) / total, green / total
    # Haematoxylin is at (0.22, 0.43) and DAB at (-0.32, 0.35); eosin lies far above that line.
    eosin = pinkness - (0.396 + 0.14 * blueness)
    return Dyes(
        eosin=float(np.percentile(eosin, 90)),
        eosin_range=float(np.ptp(np.percentile(eosin, [10, 90]))),
        blue_nuclei=_blue_nuclei(blueness, pinkness, pixels[:, 3:]),
        pink=float(np.mean((blueness < 0) & (pinkness > 0.42))),
        navy=float(np.mean((red > 0.92 * green) & (red > 1) & (blueness > 0.15))),
        turquoise=float(np.mean((red > 1.15 * green) & (red > 0.4))),
        brown=float(np.mean((blue > 1.1 * green) & (blue > red) & (blue > 0.4))),
        black=float(np.mean((pinkness < 0.38) & (np.abs(blueness) < 0.06) & (green > 0.8))),
    )


def _blue_nuclei(blueness: Floats, pinkness: Floats, detail: Floats) -> float:
    """Swapping red and blue changes its sign, as nuclei are picked by both colours alike."""
    darker = detail[:, 0] + detail[:, 2]
    nuclei = darker >= np.percentile(darker, 97)
    red, green, blue = detail[nuclei].mean(axis=0)
    added = (red - blue) / max(red + green + blue, 0.05)
    stroma = np.median(blueness[pinkness >= np.percentile(pinkness, 70)])
    # A logistic fit of real H&E against the same with red and blue swapped gave these weights.
    return float(0.63 * np.median(blueness[nuclei]) + 0.37 * added - 0.68 * stroma)


def judge_dyes(dyes: Dyes, tissue_mm2: float) -> tuple[str, ...]:
    """The doubts about a borderline stain. Raises RefusalError for one that is plainly not H&E."""
    is_section = tissue_mm2 >= _SECTION_MM2
    lacks_pink = is_section and dyes.pink < 0.003
    # Heavy eosin reddens nuclei too, so a pink field must be the plainer.
    red_nuclei = dyes.blue_nuclei < (-0.1 if dyes.pink > 0.4 and not is_section else -0.06)
    if red_nuclei and dyes.eosin > 0.04 and dyes.brown < 0.15:
        raise RefusalError(
            "The nuclei are redder than the tissue around them: red and blue may be swapped, "
            f"or this is another stain; {ONLY_HE}"
        )
    if dyes.brown > (0.25 if dyes.eosin > 0.1 else 0.15):
        raise _other_stain("much of it is brown or yellow", "immunohistochemistry or van Gieson")
    if dyes.turquoise > 0.15:
        raise _other_stain("much of it is blue or green", "a trichrome, Giemsa or Alcian blue")
    if dyes.black > 0.15:
        raise _other_stain("much of it is black", "a silver or elastic stain")
    # A grey camera picture of H&E shows little eosin too, but more in some places than in others.
    if dyes.eosin < (0.04 if dyes.eosin_range < 0.035 else 0.025 if is_section else 0.005):
        raise _other_stain("there is no eosin", "immunohistochemistry or a special stain")
    if lacks_pink and dyes.eosin < 0.1 and dyes.navy > 0.005:
        raise _other_stain("it has deep blue deposits and no pink", "PAS with Alcian blue")
    if dyes.blue_nuclei < -0.03:
        return (
            "The nuclei are hardly blue: check the stain, and whether red and blue are swapped.",
        )
    foreign = max(dyes.brown, dyes.turquoise, dyes.black)
    if dyes.eosin < 0.04 or foreign > 0.05 or (lacks_pink and dyes.eosin < 0.12):
        return ("The colours are unusual for H&E: check that this is not another stain.",)
    return ()


def _other_stain(sign: str, like: str) -> RefusalError:
    return RefusalError(f"The colours are not those of H&E: {sign}, as in {like}; {ONLY_HE}")
