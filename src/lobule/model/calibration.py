"""Calibrated probabilities, and the diagnoses that they cannot rule out."""

import numpy as np
from pydantic import BaseModel, ConfigDict

from lobule.geometry import Floats
from lobule.heatmap import calls_of
from lobule.labels import CANCERS, DIAGNOSES, Diagnosis
from lobule.patches.head import softmax

Four = tuple[float, float, float, float]
OUTSIDER = 0.1


class Calibration(BaseModel):
    """The defaults stand behind nothing."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    temperature: float = 1.0
    shifts: Four = (0, 0, 0, 0)
    rules_out_below: float = 0.0  # any diagnosis, by its own probability
    rules_out_cancer_below: float = 0.0  # cancer, by the probability of DCIS or invasion
    unfamiliar_beyond: float = 1e9
    promise: str = ""

    def probabilities(self, raw: Floats) -> Floats:
        return softmax(np.log(np.maximum(raw, 1e-9)) / self.temperature + np.array(self.shifts))

    def differential(self, probabilities: Floats) -> list[Diagnosis]:
        """The conformal prediction set: the diagnosis, and then the others by probability."""
        call = DIAGNOSES[int(calls_of(probabilities))]
        chance = dict(zip(DIAGNOSES, probabilities, strict=True))
        ranked = sorted(DIAGNOSES, key=lambda name: (name != call, -chance[name]))
        kept = {ranked[0]}
        if chance[ranked[1]] >= self.rules_out_below or chance[ranked[0]] <= 0.5:
            kept.add(ranked[1])
        if sum(chance[name] for name in CANCERS) >= self.rules_out_cancer_below:
            kept.add(next(name for name in ranked if name in CANCERS))
        if len(kept) > 1:  # whoever reviews it should hear of the outsiders too
            kept |= {name for name in ranked if chance[name] >= min(self.rules_out_below, OUTSIDER)}
        return [name for name in ranked if name in kept]
