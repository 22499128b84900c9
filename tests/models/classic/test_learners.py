import zipfile
from itertools import combinations

import numpy as np
import pytest

from reid.data.labels import Labels
from reid.errors import ReidError
from reid.evaluation.ranking import rank_embeddings
from reid.models.classic.learners import LEARNERS
from reid.models.classic.learners.base import Sample
from reid.models.classic.learners.covariances import pair_covariances
from reid.models.classic.model import LomoModel
from reid.models.classic.pca import fit_pca
from reid.models.classic.tuning import choose, held_out_folds
from reid.settings.loading import resolve
from reid.settings.lomo import LomoSettings


def people(seed, count=80):
    """Six numbers say who it is, and six louder ones are noise."""
    rng = np.random.default_rng(seed)
    labels = Labels(np.repeat(np.arange(count), 3), np.tile([0, 1, 1], count))
    x = rng.normal(size=(3 * count, 12)) * np.repeat([0.03, 0.25], 6)
    x[:, :6] += 0.15 * rng.normal(size=(count, 6))[labels.person]
    return x.astype(np.float32), labels


def mean_ap(x, labels):
    return rank_embeddings(x, x, labels, labels).ap.mean()


FROM_IDENTITY = {"steps": 100, "learning_rate": 0.02, "start": "identity", "scale": 4}
VARIANTS = [(name, {}) for name in LEARNERS if name not in ("euclid", "sltrl")] + [
    ("sltrl", {**FROM_IDENTITY, **changes})
    for changes in [
        {},
        {"start": "whitened", "scale": 0.5},
        {"negatives": 100},
        {"loss": "auc"},
        {"loss": "zero_one"},
        {"loss": "triplet"},
        {"activation": "relu"},
        {"activation": "sigmoid"},
        {"optimizer": "sgd"},
    ]
]


@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_every_learner_helps_on_new_people_and_repeats_itself(name, settings):
    learner, (x, labels) = LEARNERS[name](**settings), people(1)
    first, second = (learner.fit(*people(0), np.random.default_rng(0))(x) for _ in range(2))
    assert mean_ap(first, labels) > mean_ap(x, labels) + 0.25
    np.testing.assert_array_equal(first, second)


def test_covariances_agree_with_listing_the_pairs():
    x, labels = people(0, 7)
    pairs = [(a, b) for a, b in combinations(range(21), 2) if labels.group[a] != labels.group[b]]
    for same, got in zip((True, False), pair_covariances(Sample(x, labels)), strict=True):
        d = np.array(
            [x[a] - x[b] for a, b in pairs if (labels.person[a] == labels.person[b]) == same]
        )
        np.testing.assert_allclose(got, d.T @ d / len(d), atol=1e-6)


def test_no_cross_camera_pair_is_a_message():
    x, labels = people(0)
    with pytest.raises(ReidError, match="seen from two"):
        LEARNERS["xqda"]().fit(x, Labels(labels.person, 0 * labels.group), np.random.default_rng(0))


@pytest.mark.parametrize("shape", [(10, 30), (30, 10)])
def test_pca_agrees_with_the_svd(shape):
    x = np.random.default_rng(0).normal(5, 1, shape).astype(np.float32)
    u, s, _ = np.linalg.svd(x - x.mean(0), full_matrices=False)
    np.testing.assert_allclose(abs(fit_pca(x, 4)(x)), abs(u * s)[:, :4], atol=1e-3)


def test_cross_validation_holds_out_whole_people_and_picks_the_better_candidate():
    x, labels = people(0)
    folds = held_out_folds(labels, labels.person < 16, 5)
    assert (np.sum(folds, 0) == 1).all()
    assert all(not set(labels.person[fold]) & set(labels.person[~fold]) for fold in folds)
    candidates = [LEARNERS["xqda"](components=components) for components in (4, 12, 6)]
    assert choose(candidates, x, labels, folds, 0).components == 12


@pytest.mark.realdata
def test_sltrl_as_it_comes_is_near_xqda_on_viper_and_works_with_relu(shared):
    with zipfile.ZipFile(shared / "data/viper.zip") as viper:
        names = sorted(name for name in viper.namelist() if name.endswith(".bmp"))
        x = LomoModel(LomoSettings()).embed([viper.read(name) for name in names])
    labels = Labels(np.tile(np.arange(632), 2), np.repeat([0, 1], 632))
    known = labels.person % 2 == 0
    x = fit_pca(x[known], 600)(x)

    def score(name, changes):
        [learner] = resolve({"dataset.name": "viper", **changes}).learners[name]
        projection = learner.fit(x[known], labels[known], np.random.default_rng(0))
        return mean_ap(projection(x[~known]), labels[~known])

    assert score("sltrl", {}) > score("xqda", {}) - 0.03
    assert score("sltrl", {"sltrl.activation": "relu"}) > score("euclid", {}) + 0.1
