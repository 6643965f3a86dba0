"""Limits on how outlines run over each other.

Intersecting shapes takes time and memory in the square of their tangles, so a small file could
stall a run. Counting them first takes neither.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from lobule.outlines.outline import OutlineError, Points

MAX_CROSSINGS = 50_000
MAX_NEIGHBOURS = 30  # on average, that a stroke's or a shape's bounding box may meet
_SPARE_NEIGHBOURS, _AT_ONCE = 200_000, 25
_COMPLAINT = "too many of them cross, or lie on top of each other. Merge or simplify them"


def refuse_scribbles(rings: Sequence[Points]) -> None:
    ends = [np.stack([ring, np.roll(ring, -1, axis=0)], axis=1) for ring in rings if len(ring) > 2]
    if not ends:
        return
    joined = np.concatenate(ends)
    strokes = shapely.linestrings(joined[(joined[:, 0] != joined[:, 1]).any(axis=1)])
    refuse_piles(strokes)  # far quicker than finding crossings
    crossings = 0
    for first, second in _neighbours(strokes):
        apart = second > first + 1
        crossings += shapely.crosses(strokes[first[apart]], strokes[second[apart]]).sum()
        if crossings > MAX_CROSSINGS:
            raise OutlineError(_COMPLAINT)


def refuse_piles(shapes: Any) -> None:
    for _ in _neighbours(shapes):
        pass


def _neighbours(shapes: Any) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """The pairs whose boxes meet, a few at a time; raises once there are too many."""
    allowed = MAX_NEIGHBOURS * len(shapes) + _SPARE_NEIGHBOURS
    tree = shapely.STRtree(shapes)
    for start in range(0, len(shapes), _AT_ONCE):
        first, second = tree.query(shapes[start : start + _AT_ONCE])
        allowed -= len(first)
        if allowed < 0:
            raise OutlineError(_COMPLAINT)
        yield first + start, second
