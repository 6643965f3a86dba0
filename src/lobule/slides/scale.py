"""The size of a pixel: taken from the user or the file, and never assumed."""

import math

from lobule.errors import SlideError

COARSEST_MPP = 2.5
_FINEST_MPP = 0.02  # a tenth of what light resolves
_PRINT_MPP = 40.0  # 600 dpi is 42 µm/px: a setting for paper, not a measurement
_REMEDY = "give the microns per pixel with --mpp, or in the cohort table's mpp column"


def positive_number(text: object) -> float | None:
    """A length from metadata, which scanners write with their locale's decimal mark."""
    try:
        number = float(str(text).replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) and number > 0 else None


def mpp_pair(x: object, y: object) -> tuple[float, float] | None:
    across, down = positive_number(x), positive_number(y)
    return (across, down or across) if across else None


def choose_scale(stated: tuple[float, float] | None, given: float | None) -> tuple[float, float]:
    """The microns per pixel across and down. A given scale always wins."""
    if given is not None:
        if not _FINEST_MPP <= given < math.inf:
            raise SlideError(
                f"{given:g} µm per pixel is not a microscope's scale; "
                "a 40× scan has about 0.25 and a 20× scan about 0.5."
            )
        if given > COARSEST_MPP:
            raise SlideError(f"{_too_coarse(given)}; use an image at higher magnification.")
        return given, given
    if stated is None:
        raise SlideError(f"The file does not state its scale; {_REMEDY}.")
    if min(stated) < _FINEST_MPP or max(stated) > _PRINT_MPP or max(stated) > 4 * min(stated):
        scale = " × ".join(dict.fromkeys(f"{side:.5g}" for side in stated))
        raise SlideError(f"The file's scale, {scale} µm per pixel, cannot be right; {_REMEDY}.")
    if round(max(stated), 3) > COARSEST_MPP:  # resolution tags are inexact fractions
        raise SlideError(
            f"{_too_coarse(max(stated))}; use the full-resolution scan or, "
            f"if the file's scale is wrong, {_REMEDY}."
        )
    return stated


def _too_coarse(mpp: float) -> str:
    return (
        f"At {mpp:.3g} µm per pixel the image is too coarse to diagnose, "
        f"which needs {COARSEST_MPP} µm per pixel or finer"
    )
