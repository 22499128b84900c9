"""What PCA and every learner produce: an affine map, and for SLTRL a non-linearity after it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from reid.arrays import Floats

ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": expit,
}


@dataclass(frozen=True)
class Projection:
    """x ↦ xW + b on x's leading columns; with an activation, g(xW + b) at unit length."""

    weight: Floats
    bias: Floats
    activation: str | None = None
    history: list[dict[str, float]] = field(default_factory=list)

    @classmethod
    def linear(cls, weight: Floats, history: Sequence[dict[str, float]] = ()) -> "Projection":
        bias = np.zeros(weight.shape[1], np.float32)
        return cls(weight.astype(np.float32), bias, history=list(history))

    def __call__(self, x: Floats) -> Floats:
        y: Floats = x[:, : len(self.weight)] @ self.weight + self.bias
        if self.activation is None:
            return y
        y = ACTIVATIONS[self.activation](y)
        return y / np.linalg.norm(y, axis=1, keepdims=True).clip(1e-12)

    def after(self, first: "Projection") -> "Projection":
        """One map that applies the affine map `first` and then this one."""
        used = len(self.weight)
        weight, bias = first.weight[:, :used] @ self.weight, first.bias[:used] @ self.weight
        return replace(self, weight=weight, bias=bias + self.bias)
