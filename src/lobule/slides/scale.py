"""The size of a pixel: taken from the user or the file, and never assumed."""

import math
from collections.abc import Callable

from lobule.errors import SlideError
from lobule.slides.pyramid import Pyramid

Mpp = tuple[float, float]  # across and down

COARSEST_MPP = 2.5
_FINEST_MPP = 0.02  # a tenth of what light resolves
_PRINT_MPP = 40.0  # 600 dpi is 42 µm/px: a setting for paper, not a measurement
_FINEST_PRINT_MPP = 10.0  # 2,400 dpi: beside a scanner's own statement, such a tag is a default
_SAME_WITHIN = 0.05
_SETTLE = "give the right one in the cohort table's mpp column"
_REMEDY = "give the microns per pixel with --mpp, or in the cohort table's mpp column"


def positive_number(text: object) -> float | None:
    """A length from metadata, which scanners write with their locale's decimal mark."""
    try:
        number = float(str(text).replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) and number > 0 else None


def mpp_pair(x: object, y: object) -> Mpp | None:
    across, down = positive_number(x), positive_number(y)
    return (across, down or across) if across else None


def choose_scale(
    pyramid: Pyramid, given: float | None, is_fallback: bool, estimate: Callable[[], float | None]
) -> tuple[Mpp, tuple[str, ...]]:
    """The microns per pixel across and down, and any doubts about them. Raises SlideError.

    A given scale wins, unless it is only a fallback and the file has one. `estimate` gives the
    scale that the tissue shows, and is called only where it is needed.
    """
    stated, rival = pyramid.mpp, pyramid.rival_mpp
    if given is not None and not _FINEST_MPP <= given < math.inf:
        raise SlideError(
            f"{given:g} µm per pixel is not a microscope's scale; "
            "a 40× scan has about 0.25 and a 20× scan about 0.5."
        )
    if given is not None and not (is_fallback and stated and _is_believable(stated)):
        if given > COARSEST_MPP:
            raise SlideError(f"{_too_coarse(given)}; use an image at higher magnification.")
        return (given, given), ()
    if stated is None:
        raise SlideError(f"The file does not state its scale; {_REMEDY}.{_offer(estimate())}")
    if not _is_believable(stated):
        scale = " × ".join(dict.fromkeys(f"{side:.5g}" for side in stated))
        raise SlideError(
            f"The file's scale, {scale} µm per pixel, cannot be right; {_REMEDY}."
            f"{_offer(estimate())}"
        )
    chosen, doubts = stated, list[str]()
    if (
        rival
        and _is_believable(rival)
        and max(rival) < _FINEST_PRINT_MPP
        and _differ(stated, rival)
    ):
        borne_out = _borne_out(stated, rival, estimate())
        chosen = borne_out or stated
        if borne_out is None:
            doubts = [
                f"The file states two scales, {stated[0]:.3g} and {rival[0]:.3g} µm per pixel, and "
                f"was read at the first; {_SETTLE}."
            ]
    if given is not None and _differ(chosen, (given, given)):
        own, chosen = chosen, _borne_out(chosen, (given, given), estimate()) or chosen
        doubts = [
            f"--mpp gives {given:g} µm per pixel, but the file's own scale is {own[0]:.3g}. It was "
            f"read at {chosen[0]:.3g}; {_SETTLE}."
        ]
    if round(max(chosen), 3) > COARSEST_MPP:  # resolution tags are inexact fractions
        despite = f" (--mpp gives {given:g}, but serves only files with no scale)" if given else ""
        raise SlideError(
            f"{_too_coarse(max(chosen))}{despite}; use the full-resolution scan or, if the file's "
            f"scale is wrong, {_SETTLE}.{_offer(estimate(), finer_than=max(chosen) / 2)}"
        )
    return chosen, tuple(doubts)


def _is_believable(mpp: Mpp) -> bool:
    return min(mpp) >= _FINEST_MPP and max(mpp) <= min(_PRINT_MPP, 4 * min(mpp))


def _differ(one: Mpp, other: Mpp) -> bool:
    return not math.isclose(one[0], other[0], rel_tol=_SAME_WITHIN)


def _borne_out(one: Mpp, other: Mpp, estimate: float | None) -> Mpp | None:
    """The scale that is plainly nearer to the tissue's own."""
    if estimate is None:
        return None
    first, second = (abs(math.log2(mpp[0] / estimate)) for mpp in (one, other))
    if abs(first - second) < 0.4:
        return None
    return one if first < second else other


def _offer(estimate: float | None, finer_than: float = math.inf) -> str:
    if estimate is None or estimate > finer_than:
        return ""
    return f" The size of its nuclei suggests about {estimate:.2g}, which is only an estimate."


def _too_coarse(mpp: float) -> str:
    return (
        f"At {mpp:.3g} µm per pixel the image is too coarse to diagnose, "
        f"which needs {COARSEST_MPP} µm per pixel or finer"
    )
