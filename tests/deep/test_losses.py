import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from reid.deep.losses import METRIC_LOSSES, metric_loss
from reid.deep.schedules import learning_rate, margin
from reid.deep.settings import LossSettings, TrainSettings


def weighted(distances, sign):
    weights = [math.exp(sign * d) for d in distances]
    return np.dot(weights, distances) / sum(weights)


TWINS = {
    "adaptive": lambda p, n, m: max(0, weighted(p, 1) - weighted(n, -1) + m),
    "trihard": lambda p, n, m: max(0, max(p) - min(n) + m),
    "triplet": lambda p, n, m: np.mean([max(0, a - b + m) for a in p for b in n]),
}


@given(st.integers(0, 999), st.sampled_from(list(TWINS)))
def test_losses_agree_with_loops_over_anchors(seed, name):
    rng = np.random.default_rng(seed)
    x, labels, terms = rng.normal(size=(9, 4)), [0, 0, 1, *rng.integers(0, 5, 6)], []
    for a in range(9):
        others = [(math.dist(x[a], x[b]), labels[a] == labels[b]) for b in range(9) if b != a]
        if positives := [d for d, same in others if same]:
            terms.append(TWINS[name](positives, [d for d, same in others if not same], 0.4))
    loss, active = metric_loss(name, torch.tensor(x), torch.tensor(labels), 0.4)
    assert loss.item() == pytest.approx(np.mean(terms), abs=1e-4)
    assert active.item() == pytest.approx(np.mean(np.array(terms) > 0))
    order = rng.permutation(9)
    shuffled, _ = metric_loss(name, torch.tensor(x[order]), torch.tensor(labels)[order], 0.4)
    assert shuffled.item() == pytest.approx(loss.item(), abs=1e-5)


def test_anchors_without_a_positive_add_nothing():
    x, labels = torch.tensor([[0.0], [2], [3], [9]]), torch.tensor([1, 1, 3, 4])
    assert metric_loss("trihard", x, labels, 0.5)[0].item() == pytest.approx((0 + 1.5) / 2)


def test_the_top_heavy_loss_tells_a_good_ranking_from_a_bad_one():
    x = torch.tensor([[1.0, 0], [1, 0], [-1, 0], [-1, 0]])
    assert metric_loss("top_heavy", x, torch.tensor([0, 0, 1, 1]), 0)[0] == 0
    assert metric_loss("top_heavy", x, torch.tensor([0, 1, 0, 1]), 0)[0] == pytest.approx(5)


@pytest.mark.parametrize("name", METRIC_LOSSES)
@pytest.mark.parametrize("labels", [[1, 1, 3, 4], [1, 2, 3, 4], [1, 1, 1, 1]])
def test_identical_rows_and_large_norms_stay_finite_under_mixed_precision(name, labels):
    x = (torch.tensor([[1.0, 2], [1, 2], [1, 2], [3, 1]]) * 3e4).bfloat16().requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        loss, _ = metric_loss(name, x, torch.tensor(labels), 0.3)
    loss.backward()
    assert loss.dtype == torch.float32 and loss.isfinite() and x.grad.isfinite().all()


@pytest.mark.parametrize(
    ("metric", "growing", "last"),
    [
        ("adaptive", None, 1.2),
        ("adaptive", False, 0.3),
        ("trihard", None, 0.3),
        ("trihard", True, 1.2),
    ],
)
def test_the_margin_grows_apart_from_the_weighting(metric, growing, last):
    settings = LossSettings(metric=metric, growing_margin=growing)
    assert [margin(settings, epoch, 200) for epoch in (0, 199)] == pytest.approx([0.3, last])


def test_the_papers_rate_steps_at_140_and_180():
    rates = [learning_rate(TrainSettings(), epoch / 200) for epoch in (0, 139, 140, 179, 180)]
    assert rates == pytest.approx([2e-4, 2e-4, 2e-5, 2e-5, 2e-6])
