import math
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from reid.arrays import Floats
from reid.models.classic.learners.base import Learner, Sample
from reid.models.classic.learners.covariances import pair_covariances
from reid.models.classic.projection import Projection

PASSES = 12


class Sltrl(Learner):
    """Similarity learning with a top-heavy ranking loss (Wang, Sang, Wang and Gao, 2016).

    f(x) = tanh(Wᵀx + b) / ‖tanh(Wᵀx + b)‖ and s(x, y) = ⟨f(x), f(y)⟩, from W = I and b = 0. Every
    image is a probe against the images of other people. The loss is in `reid.models.listwise`.
    Unless `start` is the paper's, x is first whitened by the within-person covariance.
    """

    components: PositiveInt = 600
    """leading principal components to learn from, and the length of the output"""
    start: Literal["whitened", "identity"] = "whitened"
    """whitened by the within-person covariance, or the paper's identity"""
    regularisation: PositiveFloat = 0.03
    """added to that covariance, as a share of its mean eigenvalue"""
    loss: Literal["top", "auc", "zero_one", "triplet"] = "top"
    """top, auc, zero_one or triplet"""
    activation: Literal["tanh", "relu", "sigmoid"] = "tanh"
    """tanh, relu or sigmoid"""
    scale: PositiveFloat = 0.5
    """the loss's factor on similarities, times the number of negatives; the paper's is 4"""
    margin: PositiveFloat = 0.5
    """margin of the triplet loss, on squared distances"""
    optimizer: Literal["adam", "sgd"] = "adam"
    """adam on the mean over probes, or the authors' sgd on their sum"""
    learning_rate: PositiveFloat = 5e-4
    """learning rate of the first step"""
    decay: bool = True
    """lower the rate to zero over the steps"""
    weight_decay: NonNegativeFloat = 0
    """weight decay"""
    steps: PositiveInt | None = None
    """gradient steps; by default, enough for each image to be a probe 12 times"""
    probes: PositiveInt = 512
    """probes in a step, each with one positive"""
    negatives: PositiveInt = 2000
    """most images, drawn anew in each step, that the probes are ranked against"""

    def learn(self, sample: Sample, rng: np.random.Generator) -> Projection:
        import torch

        from reid.models.classic.learners.descent import Probes, descend
        from reid.models.listwise import listwise_loss

        start = self._start(sample)
        x, probes = torch.from_numpy(sample.x @ start), Probes(sample, self.probes, rng)
        weight = torch.eye(x.shape[1], requires_grad=True)
        bias = torch.zeros(x.shape[1], requires_grad=True)
        activation = getattr(torch, self.activation)

        def loss() -> torch.Tensor:
            probe, match, negative = probes.draw()
            ranked = torch.arange(len(x))
            if len(x) > self.negatives:
                ranked = torch.from_numpy(rng.choice(len(x), self.negatives, replace=False))
            needed, positions = torch.cat([probe, match, ranked]).unique(return_inverse=True)
            f = torch.nn.functional.normalize(activation(x[needed] @ weight + bias))
            f_probe, f_match, f_ranked = f.index_select(0, positions).split(
                [len(probe), len(match), len(ranked)]
            )
            positive, similarity = (f_probe * f_match).sum(1), f_probe @ f_ranked.T
            negative = negative[:, ranked]
            if self.loss == "triplet":
                hinge = (self.margin - 2 * (positive[:, None] - similarity)).relu()
                losses = (hinge * negative).sum(1) / negative.sum(1).clamp(min=1)
            else:
                losses = listwise_loss(positive, similarity, negative, self.loss, self.scale)
            return losses.sum() if self.optimizer == "sgd" else losses.mean()

        kind = {"adam": torch.optim.Adam, "sgd": torch.optim.SGD}[self.optimizer]
        optimizer = kind([weight, bias], self.learning_rate, weight_decay=self.weight_decay)
        steps = self.steps or math.ceil(PASSES * max(len(x) / self.probes, 1))
        history = descend("sltrl", loss, optimizer, steps, self.decay)
        learnt = start @ weight.detach().numpy()
        return Projection(learnt, bias.detach().numpy(), self.activation, history)

    def _start(self, sample: Sample) -> Floats:
        """The map before W. It leaves vectors about one long, where tanh is nearly linear."""
        if self.start == "identity":
            return np.eye(sample.x.shape[1], dtype=np.float32)
        values, vectors = np.linalg.eigh(pair_covariances(sample)[0])
        ridge = max(self.regularisation * values.mean(), 1e-12)
        whitening = vectors / np.sqrt(values.clip(0) + ridge) @ vectors.T
        length = np.linalg.norm(sample.x @ whitening, axis=1).mean()
        return (whitening / length).astype(np.float32)
