"""Heatmaps drawn by hand."""

import numpy as np

from lobule.heatmap import Heatmap


def heatmap_of(calls, confidence=0.9, noise=0.0, seed=0):
    """`calls` holds the index of each 100 µm patch's diagnosis, or -1 for glass."""
    calls = np.asarray(calls)
    probabilities = np.where(np.eye(4)[calls], confidence, (1 - confidence) / 3)
    probabilities *= np.exp(np.random.default_rng(seed).normal(0, noise, probabilities.shape))
    probabilities /= probabilities.sum(axis=-1, keepdims=True)
    return Heatmap(100.0, probabilities, np.ones(calls.shape)).only(calls >= 0)
