import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from reid.settings.training import LossSettings, TrainSettings
from reid.training.losses import METRIC_LOSSES, metric_loss
from reid.training.objectives.labelled import LabelledObjective
from reid.training.schedules import Pace, learning_rate, margin


def weighted(distances, sign):
    weights = [math.exp(sign * d) for d in distances]
    return np.dot(weights, distances) / sum(weights)


TWINS = {
    "adaptive": lambda p, n, m: max(0, weighted(p, 1) - weighted(n, -1) + m),
    "trihard": lambda p, n, m: max(0, max(p) - min(n) + m),
    "soft_trihard": lambda p, n, m: math.log1p(math.exp(max(p) - min(n))),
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
    loss, active = metric_loss(METRIC_LOSSES[name], torch.tensor(x), torch.tensor(labels), 0.4)
    assert loss.item() == pytest.approx(np.mean(terms), abs=1e-4)
    assert active.item() == pytest.approx(np.mean(np.array(terms) > 0))
    order = rng.permutation(9)
    shuffled, _ = metric_loss(
        METRIC_LOSSES[name], torch.tensor(x[order]), torch.tensor(labels)[order], 0.4
    )
    assert shuffled.item() == pytest.approx(loss.item(), abs=1e-5)


def test_the_adaptive_loss_pulls_every_positive_and_pushes_every_negative_by_its_weight():
    x = torch.tensor([[0.0], [1], [5], [2], [6]], requires_grad=True)
    positive = torch.tensor([False, True, True, False, False]).expand(5, -1)
    negative = torch.tensor([False, False, False, True, True]).expand(5, -1)
    METRIC_LOSSES["adaptive"](x, positive, negative, 0.3)[0].backward()
    easy, hard = 1 / (1 + math.exp(4)), 1 / (1 + math.exp(-4))
    assert x.grad[1:, 0].tolist() == pytest.approx([easy, hard, -hard, -easy], abs=1e-4)


def test_anchors_without_a_positive_add_nothing():
    x, labels = torch.tensor([[0.0], [2], [3], [9]]), torch.tensor([1, 1, 3, 4])
    assert metric_loss(METRIC_LOSSES["trihard"], x, labels, 0.5)[0].item() == pytest.approx(
        (0 + 1.5) / 2
    )


def test_the_top_heavy_loss_tells_a_good_ranking_from_a_bad_one():
    x = torch.tensor([[1.0, 0], [1, 0], [-1, 0], [-1, 0]])
    assert metric_loss(METRIC_LOSSES["top_heavy"], x, torch.tensor([0, 0, 1, 1]), 0)[0] == 0
    assert metric_loss(METRIC_LOSSES["top_heavy"], x, torch.tensor([0, 1, 0, 1]), 0)[
        0
    ] == pytest.approx(5)


@pytest.mark.parametrize("name", METRIC_LOSSES)
@pytest.mark.parametrize("labels", [[1, 1, 3, 4], [1, 2, 3, 4], [1, 1, 1, 1]])
def test_identical_rows_and_large_norms_stay_finite_under_mixed_precision(name, labels):
    x = (torch.tensor([[1.0, 2], [1, 2], [1, 2], [3, 1]]) * 3e4).bfloat16().requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        loss, _ = metric_loss(METRIC_LOSSES[name], x, torch.tensor(labels), 0.3)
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
    assert [margin(settings, epoch / 200, 200) for epoch in (0, 199)] == pytest.approx([0.3, last])


def test_the_papers_rate_steps_at_140_and_180():
    rates = [learning_rate(TrainSettings(), epoch / 200) for epoch in (0, 139, 140, 179, 180)]
    assert rates == pytest.approx([2e-4, 2e-4, 2e-5, 2e-5, 2e-6])


def test_the_cosine_loss_on_a_batch_worked_by_hand():
    x, labels = torch.tensor([[2.0, 0], [0, 3], [1, 1]]), torch.tensor([0, 0, 1])
    loss, _ = metric_loss(METRIC_LOSSES["adaptive_cosine"], x, labels, 0)
    assert loss.item() == pytest.approx(math.log1p(math.exp(16 * 0.5**0.5)))


def test_the_cosine_classifier_ignores_lengths_and_takes_its_margin():
    objective = LabelledObjective(
        LossSettings(classifier="cosine", metric="none"), 1, 2, np.arange(2)
    )
    objective.classifiers.data = torch.tensor([[[5.0, 0], [0, 0.1]]])
    x = torch.tensor([[3.0, 3], [0.1, 0.1]])
    loss, _ = objective([(x, x)], torch.tensor([0, 1]), 0)
    assert loss.item() == pytest.approx(math.log1p(math.exp(24 * 0.2)))


def paced(seconds_each, steps, minutes):
    pace, shares, clock = Pace(steps, minutes), [], 0
    for step, seconds in enumerate(seconds_each, 1):
        pace.advance(step, clock := clock + seconds)
        shares.append(pace.done)
        if pace.done >= 1:
            break
    return np.array(shares), clock


def test_compiling_comes_off_the_budget_without_moving_the_schedule():
    shares, seconds = paced([90, *[0.01] * 10**5], 10**5, 3)
    assert seconds == pytest.approx(180, abs=0.02) and len(shares) > 8990
    assert np.diff(shares, prepend=0).max() < 2e-4


@given(st.integers(0, 999))
def test_a_shrunken_schedule_only_moves_forward_and_ends_in_time(seed):
    times = np.random.default_rng(seed).exponential(1, 500)
    shares, seconds = paced(times, 200, 3)
    assert (np.diff(shares) >= 0).all() and shares[-1] == 1
    assert seconds < 180 + times.max()


def test_an_ample_budget_changes_nothing():
    assert list(paced([30, *[1] * 99], 100, 60)[0]) == [n / 100 for n in range(1, 101)]
