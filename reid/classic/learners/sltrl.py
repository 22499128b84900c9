from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from reid.classic.learners.base import Learner, Sample
from reid.classic.projection import Projection


class Sltrl(Learner):
    """Similarity learning with a top-heavy ranking loss (Wang, Sang, Wang and Gao, 2016).

    f(x) = tanh(Wᵀx + b) / ‖tanh(Wᵀx + b)‖ and s(x, y) = ⟨f(x), f(y)⟩, from W = I and b = 0. Every
    image is a probe against all images of other people. The loss is in `reid.listwise`.
    """

    components: PositiveInt = 600
    """leading principal components to learn from, and the length of the output"""
    loss: Literal["top", "auc", "zero_one", "triplet"] = "top"
    """top, auc, zero_one or triplet"""
    activation: Literal["tanh", "relu", "sigmoid"] = "tanh"
    """tanh; relu, which needs a lower rate; or sigmoid, which needs adam"""
    scale: PositiveFloat = 4
    """the loss's factor on similarities, times the number of negatives"""
    margin: PositiveFloat = 0.5
    """margin of the triplet loss, on squared distances"""
    optimizer: Literal["adam", "sgd"] = "adam"
    """adam on the mean over probes, or the authors' sgd on their sum"""
    learning_rate: PositiveFloat = 2e-3
    """learning rate"""
    weight_decay: NonNegativeFloat = 0
    """weight decay"""
    steps: PositiveInt = 400
    """gradient steps"""
    probes: PositiveInt = 512
    """probes in a step, each with one positive"""

    def learn(self, sample: Sample, rng: np.random.Generator) -> Projection:
        import torch

        from reid.classic.learners.descent import Probes, descend
        from reid.listwise import listwise_loss

        x, probes = torch.from_numpy(sample.x), Probes(sample, self.probes, rng)
        weight = torch.eye(x.shape[1], requires_grad=True)
        bias = torch.zeros(x.shape[1], requires_grad=True)

        def loss() -> torch.Tensor:
            probe, match, negative = probes.draw()
            f = torch.nn.functional.normalize(getattr(torch, self.activation)(x @ weight + bias))
            similarity = f.index_select(0, probe) @ f.T
            positive = similarity.gather(1, match[:, None])
            if self.loss == "triplet":
                hinge = (self.margin - 2 * (positive - similarity)).relu()
                losses = (hinge * negative).sum(1) / negative.sum(1)
            else:
                losses = listwise_loss(positive[:, 0], similarity, negative, self.loss, self.scale)
            return losses.sum() if self.optimizer == "sgd" else losses.mean()

        kind = {"adam": torch.optim.Adam, "sgd": torch.optim.SGD}[self.optimizer]
        optimizer = kind([weight, bias], self.learning_rate, weight_decay=self.weight_decay)
        history = descend("sltrl", loss, optimizer, self.steps)
        return Projection(weight.detach().numpy(), bias.detach().numpy(), self.activation, history)
