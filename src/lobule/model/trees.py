"""Predicting with an XGBoost model in its own JSON format.

Importing XGBoost takes longer than diagnosing a field, and on macOS it needs Homebrew's libomp.
"""

import json

import numpy as np

from lobule.geometry import Floats


class Trees:
    def __init__(self, text: str) -> None:
        self.text = text
        booster = json.loads(text)["learner"]["gradient_booster"]["model"]
        self._trees = list(zip(booster["tree_info"], booster["trees"], strict=True))

    def margins(self, features: Floats) -> Floats:
        """What the trees add to each diagnosis's base margin."""
        values, margins = features.astype(np.float32), np.zeros(4)
        for diagnosis, tree in self._trees:
            node, cuts = 0, tree["split_conditions"]
            while tree["left_children"][node] > node:
                below = values[tree["split_indices"][node]] < np.float32(cuts[node])
                node = tree["left_children" if below else "right_children"][node]
            margins[diagnosis] += cuts[node]  # a leaf keeps its value here
        return margins
