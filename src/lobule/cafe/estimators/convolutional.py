"""A convolutional network over the feature vector, in numpy: the base install has no PyTorch."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import expit

from lobule.cafe.arrays import Flags, Values, varies
from lobule.cafe.estimators.base import Patients, TwoClassEstimator
from lobule.statistics import deal_folds

Tensor = NDArray[np.floating]
_KERNEL, _POOL = 5, 2
_BATCH, _RATE, _PATIENCE = 17, 3e-3, 8


class ConvolutionalNetwork(TwoClassEstimator):
    """Two layers of filtering and pooling, a hidden layer and the output, with tanh throughout.

    The paper gives no sizes, so these are ours. Adam trains it until a random quarter of the
    patients stops improving. Filters span neighbouring columns, so their order matters.
    """

    def __init__(
        self,
        filters: tuple[int, int] = (4, 8),
        units: int = 30,
        epochs: int = 60,
        random_state: int | None = 0,
    ) -> None:
        self.filters = filters
        self.units = units
        self.epochs = epochs
        self.random_state = random_state

    def _fit(
        self, values: Values, positive: Flags, patients: Patients, random: np.random.Generator
    ) -> None:
        self.centre_ = values.mean(axis=0)
        self.spread_ = np.where(varies(values), values.std(axis=0), np.inf)
        signal = self._signal(values).astype(np.float32)
        held = deal_folds(positive, patients, 4, random) == 0
        training = np.flatnonzero(~held | held.all())
        network = Network(signal.shape[1], self.filters, self.units, random)
        adam = _Adam(network.parameters)
        least, stale = np.inf, 0
        for _ in range(self.epochs):
            for batch in np.array_split(random.permutation(training), len(training) // _BATCH or 1):
                adam.step(network.gradients(signal[batch], positive[batch]))
            stale += 1
            if (loss := network.loss(signal[held], positive[held])) < least:
                least, stale, best = loss, 0, [part.copy() for part in network.parameters]
            if stale == _PATIENCE:
                break
        network.parameters = best
        self.network_ = network

    def _log_odds(self, values: Values) -> Values:
        return np.asarray(self.network_.forward(self._signal(values))[0], np.float64)

    def _signal(self, values: Values) -> Tensor:
        """Shape (cases, length, 1), padded so that both poolings divide it."""
        padding = -values.shape[1] % _POOL**2
        return np.pad((values - self.centre_) / self.spread_, [(0, 0), (0, padding)])[..., None]


class Network:
    """Each of four layers has one matrix, whose last row is its bias."""

    def __init__(
        self, length: int, filters: tuple[int, int], units: int, random: np.random.Generator
    ) -> None:
        inputs = _KERNEL, _KERNEL * filters[0], length // _POOL**2 * filters[1], units
        self.parameters: list[Tensor] = [
            np.vstack([random.normal(0, n**-0.5, (n, width)), np.zeros(width)], dtype=np.float32)
            for n, width in zip(inputs, (*filters, units, 1), strict=True)
        ]

    def forward(self, signal: Tensor) -> tuple[Tensor, list[tuple[Tensor, Tensor, Tensor]]]:
        """The log-odds, and each layer's input, its sums and its output."""
        layers = []
        for depth, matrix in enumerate(self.parameters):
            inputs = _windows(signal) if depth < 2 else signal.reshape(len(signal), -1)
            sums = inputs @ matrix[:-1] + matrix[-1]
            signal = np.tanh(np.maximum(sums[:, ::2], sums[:, 1::2]) if depth < 2 else sums)
            layers.append((inputs, sums, signal))
        return sums[:, 0], layers

    def loss(self, signal: Tensor, positive: Flags) -> float:
        log_odds = self.forward(signal)[0]
        return float(np.logaddexp(0, np.where(positive, -log_odds, log_odds)).mean())

    def gradients(self, signal: Tensor, positive: Flags) -> list[Tensor]:
        log_odds, layers = self.forward(signal)
        slope = ((expit(log_odds) - positive) / len(positive))[:, None]
        gradients: list[Tensor] = []
        for depth, (inputs, sums, output) in reversed(list(enumerate(layers))):
            if depth < 3:
                slope = slope.reshape(output.shape) * (1 - output**2)
            if depth < 2:
                slope = _unpool(slope, sums)
            flat = slope.reshape(-1, slope.shape[-1])
            gradients.insert(0, np.vstack([inputs.reshape(len(flat), -1).T @ flat, flat.sum(0)]))
            if depth > 0:
                slope = slope @ self.parameters[depth][:-1].T
            if depth == 1:
                slope = _overlap(slope)
        return gradients


def _windows(signal: Tensor) -> Tensor:
    """From (cases, length, channels) to (cases, length, channels × kernel)."""
    padded = np.pad(signal, [(0, 0), (_KERNEL // 2, _KERNEL // 2), (0, 0)])
    return sliding_window_view(padded, _KERNEL, axis=1).reshape(*signal.shape[:2], -1)


def _overlap(windows: Tensor) -> Tensor:
    """The transpose of `_windows`."""
    cases, length, _ = windows.shape
    taps = windows.reshape(cases, length, -1, _KERNEL)
    padded = np.zeros((cases, length + _KERNEL - 1, taps.shape[2]), windows.dtype)
    for tap in range(_KERNEL):
        padded[:, tap : tap + length] += taps[..., tap]
    return padded[:, _KERNEL // 2 : length + _KERNEL // 2]


def _unpool(slope: Tensor, sums: Tensor) -> Tensor:
    first = sums[:, ::2] >= sums[:, 1::2]
    return np.stack([slope * first, slope * ~first], axis=2).reshape(sums.shape)


class _Adam:
    def __init__(self, parameters: list[Tensor]) -> None:
        self._states = [(part, np.zeros_like(part), np.zeros_like(part)) for part in parameters]
        self._steps = 0

    def step(self, gradients: list[Tensor]) -> None:
        self._steps += 1
        rate = _RATE * (1 - 0.999**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for (part, mean, square), gradient in zip(self._states, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            part -= rate * mean / (np.sqrt(square) + 1e-8)
