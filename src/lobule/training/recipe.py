"""What the recipes have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from lobule.model.manifest import TrainedOn
from lobule.patches import Network, Optics
from lobule.training.examples import Example


@dataclass(frozen=True)
class Split:
    name: str
    training: Sequence[Example]
    scored: Sequence[Example] = ()
    watched: Sequence[Example] = ()  # they choose the best epoch, so they are never scored


class Recipe(Protocol):
    """A way to get a patch network."""

    encoder: str
    optics: Optics
    settings: dict[str, Any]
    inherited: TrainedOn  # the slides that the encoder had seen before

    def splits(self, examples: Sequence[Example]) -> list[Split]:
        """The network of the last split is the one that is kept."""
        ...

    def fit(self, split: Split) -> Network: ...


def cross_validation(examples: Sequence[Example]) -> list[Split]:
    """Each fold left out in turn, and then every slide."""
    folds = sorted({example.fold for example in examples})
    return [
        Split(
            f"fold {number} of {len(folds)}",
            [example for example in examples if example.fold != fold],
            [example for example in examples if example.fold == fold],
        )
        for number, fold in enumerate(folds, 1)
    ] + [Split("all slides", examples)]
