import numpy as np
import pandas as pd
import pytest

from reid.evaluation.intervals import intervals, paired_gain
from reid.evaluation.results import scores_of
from reid.evaluation.scores import evaluate
from tests.tables import clustered


def results(ap, each=1, trial=0):
    ap = np.repeat(ap, each)
    people = (np.arange(len(ap)) // each).astype(str)
    return pd.DataFrame({"trial": trial, "person_id": people, "first": 1, "ap": ap, "inp": ap})


AP = np.random.default_rng(0).uniform(0.1, 0.8, 200)


def test_the_interval_is_that_of_a_mean_over_people():
    got = intervals([results(AP)])["mAP"]
    assert got.high - got.low == pytest.approx(2 * 196 * AP.std() / 200**0.5, rel=0.08)
    assert intervals([results(AP, each=9)])["mAP"] == got


def test_pairing_finds_a_gain_that_separate_intervals_would_hide():
    better = results(AP + np.random.default_rng(1).normal(0.01, 0.01, 200))
    assert intervals([better])["mAP"].low < intervals([results(AP)])["mAP"].high
    assert paired_gain([better], [results(AP)])["mAP"].low > 0
    assert paired_gain([better], [better])["mAP"].within_noise


def test_the_spread_over_seeds_can_swallow_a_gain():
    steady, shaky = ([results(AP + 0.01 + n * step) for n in (-1, 0, 1)] for step in (1e-4, 0.02))
    assert not paired_gain(steady, [results(AP)])["mAP"].within_noise
    gain = paired_gain(shaky, [results(AP)])["mAP"]
    assert gain.high == pytest.approx(1 + 4.303 * 2 / 3**0.5, abs=0.01)


def test_methods_are_compared_on_the_trials_that_they_share():
    two_trials = pd.concat([results(AP), results(AP / 2, trial=1)])
    assert paired_gain([two_trials], [results(AP)])["mAP"].value == 0


def test_a_perfect_score_of_few_people_is_not_certain():
    low, high = scores_of([evaluate(clustered(0, people=13, noise=0.01))])["intervals"]["rank1"]
    assert (low, high) == (
        pytest.approx(75.3, abs=0.1),
        100,
    )  # Clopper and Pearson's, for 13 of 13.
