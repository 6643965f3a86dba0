"""The last layers of the network, as plain arrays: training a new head needs no PyTorch."""

from dataclasses import dataclass

import numpy as np

from lobule.geometry import Floats


@dataclass(frozen=True)
class Head:
    """Dense layers with ReLU between them, from a patch's embedding to its four logits."""

    layers: tuple[tuple[Floats, Floats], ...]  # weights as (inputs, outputs), and biases

    def last_hidden(self, embeddings: Floats) -> Floats:
        """What the last layer is given."""
        for weights, biases in self.layers[:-1]:
            embeddings = np.maximum(embeddings @ weights + biases, 0)
        return embeddings

    def logits(self, embeddings: Floats) -> Floats:
        weights, biases = self.layers[-1]
        return self.last_hidden(embeddings) @ weights + biases

    def gradient(self, embedding: Floats, diagnosis: int) -> Floats:
        """How one logit, against the mean of the four, changes with the embedding."""
        jacobian = np.eye(len(embedding))
        for weights, biases in self.layers[:-1]:
            embedding = np.maximum(embedding @ weights + biases, 0)
            jacobian = jacobian @ weights * (embedding > 0)
        weights = self.layers[-1][0]
        return np.asarray(jacobian @ (weights[:, diagnosis] - weights.mean(axis=1)))


def softmax(logits: Floats) -> Floats:
    scaled = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(scaled / scaled.sum(axis=-1, keepdims=True))
