"""The choices that a training run offers."""

from dataclasses import dataclass, fields
from typing import Literal

from lobule.errors import LobuleError

RecipeName = Literal["fast", "finetune", "paper"]

_APPLIES_TO = {
    "fast": set[str](),
    "finetune": {"encoder", "frozen", "scale", "epochs", "steps", "device"},
    "paper": {"epochs", "steps", "device"},
}


@dataclass(frozen=True)
class Options:
    encoder: str | None = None  # a timm name, a Hugging Face repository or a local folder
    frozen: bool = False  # train only a head on that encoder
    scale: float | None = None  # the µm/px at which it looks
    epochs: int | None = None
    steps: int | None = None  # in an epoch; by default, enough to see the tissue once
    device: str | None = None  # CUDA when present

    def check(self, recipe: str) -> None:
        if recipe not in _APPLIES_TO:
            raise LobuleError(f"There is no recipe {recipe!r}. Use fast, finetune or paper.")
        given = {field.name for field in fields(self) if getattr(self, field.name) != field.default}
        if idle := given - _APPLIES_TO[recipe]:
            raise LobuleError(
                f"The {recipe} recipe does not take --{min(idle)}. Use --recipe finetune."
            )
        if self.frozen and (idle := given & {"epochs", "steps", "device"}):
            raise LobuleError(f"A frozen encoder is not trained, so leave out --{min(idle)}.")
        if self.scale is not None and not 0.1 <= self.scale <= 4:
            raise LobuleError("--scale is in µm/px, and must be between 0.1 and 4.")
        if any(count is not None and count < 1 for count in (self.epochs, self.steps)):
            raise LobuleError("--epochs and --steps must be at least 1.")
