"""Which program measured the features. Two can share every column name and few values."""

from collections.abc import Sequence

from lobule.cafe.arrays import Values
from lobule.tables import name_key

PUBLISHED = "dong-2014"
UNNAMED = "unnamed"

_RUN_EMPHASES = frozenset({"meansrer", "meanlrer", "meansreg", "meanlreg"})


def extractors_of(
    features: Sequence[str], values: Values, stated: Sequence[str | None]
) -> list[str]:
    """Each case's extractor. Dong et al.'s is recognised by its runs, all one pixel long."""
    emphases = [i for i, feature in enumerate(features) if name_key(feature) in _RUN_EMPHASES]
    published = (values[:, emphases] == 1).all(axis=1) & bool(emphases)
    return [
        PUBLISHED if is_published else name or UNNAMED
        for name, is_published in zip(stated, published, strict=True)
    ]


def may_be_same(one: str, other: str) -> bool:
    """An unnamed extractor may be any but Dong et al.'s, which would have been recognised."""
    return one == other or (UNNAMED in (one, other) and PUBLISHED not in (one, other))
