import numpy as np
from pydantic import PositiveFloat, PositiveInt

from reid.models.classic.learners.base import Learner, Sample
from reid.models.classic.projection import Projection

MOST_POSITIVES, NEGATIVES_EACH = 4000, 10


class Pcca(Learner):
    """Pairwise constrained component analysis (Mignon and Jurie, CVPR 2012).

    Minimises Σ ℓ(y (‖Lᵀ(a − b)‖² − 1)) over pairs with labels y = ±1, where
    ℓ(z) = log(1 + exp(βz)) / β. There are ten negative pairs for each positive one.
    """

    dim: PositiveInt = 40
    """length of the output"""
    beta: PositiveFloat = 3
    """β: sharpness of the logistic loss"""
    learning_rate: PositiveFloat = 0.01
    """Adam's learning rate"""
    steps: PositiveInt = 100
    """gradient steps"""

    def learn(self, sample: Sample, rng: np.random.Generator) -> Projection:
        import torch

        from reid.models.classic.learners.descent import descend

        pairs = sample.draw_pairs(MOST_POSITIVES, NEGATIVES_EACH, rng)
        differences, sign = map(torch.from_numpy, pairs)
        start = torch.eye(differences.shape[1])[:, : self.dim]
        weight = (start / (differences @ start).square().sum(1).mean().sqrt()).requires_grad_()

        def loss() -> torch.Tensor:
            squared = (differences @ weight).square().sum(1)
            return torch.nn.functional.softplus(sign * (squared - 1), self.beta).mean()

        history = descend("pcca", loss, torch.optim.Adam([weight], self.learning_rate), self.steps)
        return Projection.linear(weight.detach().numpy(), history)
