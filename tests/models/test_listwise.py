import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from reid.models.listwise import listwise_loss

WEIGHTS = {"top": lambda j: 1 / j**2, "auc": lambda j: 1, "zero_one": lambda j: j == 1}


def by_trying_every_k(positive, negatives, weights):
    delta, n = (positive - negatives).sort().values, len(negatives)
    a = [WEIGHTS[weights](j) for j in range(1, n + 1)]
    return max(sum(a[:k]) / sum(a) - 4 / n * delta[:k].sum() for k in range(n + 1))


@given(st.integers(0, 999), st.sampled_from(list(WEIGHTS)))
def test_values_and_gradients_agree_with_the_definition(seed, weights):
    rng = np.random.default_rng(seed)
    s = torch.tensor(rng.uniform(-1, 1, (5, 9)), requires_grad=True)
    negative = torch.tensor(rng.random((5, 9)) < 0.7)
    negative[:, 0], negative[:, 1] = False, True
    got = listwise_loss(s[:, 0], s, negative, weights)
    rows = zip(s, negative, strict=True)
    wanted = torch.stack([by_trying_every_k(row[0], row[mask], weights) for row, mask in rows])
    torch.testing.assert_close(got, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(loss.sum(), s) for loss in (got, wanted)))


def test_a_hand_worked_probe():
    similarity = torch.tensor([[0.6, -0.5]])
    loss = listwise_loss(torch.tensor([0.5]), similarity, torch.ones(1, 2, dtype=bool))
    assert loss.item() == pytest.approx(1 / 1.25 + 2 * 0.1)
