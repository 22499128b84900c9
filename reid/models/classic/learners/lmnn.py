import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from reid.models.classic.learners.base import Learner, Sample
from reid.models.classic.projection import Projection

PROBES = 512


class Lmnn(Learner):
    """Large-margin nearest neighbour (Weinberger and Saul, 2009).

    (1 − μ) Σ d²(i,j) + μ Σ max(0, 1 + d²(i,j) − d²(i,l)), over target neighbours j and other
    people's images l. The targets are the images of i's person from other cameras.
    """

    push: float = Field(default=0.05, gt=0, le=1)
    """μ: weight of pushing impostors away, against pulling targets in"""
    learning_rate: PositiveFloat = 0.01
    """Adam's learning rate"""
    steps: PositiveInt = 100
    """gradient steps"""

    def learn(self, sample: Sample, rng: np.random.Generator) -> Projection:
        import torch

        from reid.models.classic.learners.descent import Probes, descend

        x, probes = torch.from_numpy(sample.x), Probes(sample, PROBES, rng)
        weight = torch.eye(x.shape[1], requires_grad=True)

        def loss() -> torch.Tensor:
            probe, target, negative = probes.draw()
            y = x @ weight
            own = y.index_select(0, probe)
            squared = own.square().sum(1, keepdim=True) + y.square().sum(1) - 2 * own @ y.T
            pull = squared.gather(1, target[:, None])
            push = ((1 + pull - squared).relu() * negative).sum(1)
            return (1 - self.push) * pull.mean() + self.push * push.mean()

        history = descend("lmnn", loss, torch.optim.Adam([weight], self.learning_rate), self.steps)
        return Projection.linear(weight.detach().numpy(), history)
