"""What is decided on held-out people: promotions, thresholds, fusion weights and suspects."""

from dataclasses import replace

import numpy as np
import pytest

from reid.evaluation.calibration import Calibration, calibrate
from reid.evaluation.diagnostics import camera_pairs, examples
from reid.evaluation.gate import decide
from reid.evaluation.neighbours import nearest
from reid.evaluation.scores import Sides, evaluate
from reid.evaluation.suspects import suspects
from reid.models.fusion import choose_weights
from tests.tables import clustered


def test_only_a_clear_gain_promotes():
    good, bad = (clustered(0, noise=noise) for noise in (0.5, 1.0))
    assert decide(good, bad, 0.1).promote
    assert not decide(bad, good, 0.1).promote
    assert not decide(bad, bad, 0.1).promote
    alike = clustered(1, noise=1.0)
    lucky = max(decide(alike, bad, 0.1), decide(bad, alike, 0.1), key=lambda d: d.figures["gain"])
    assert lucky.figures["gain"] > 0 and not lucky.promote


def test_a_handful_of_people_promotes_nobody():
    decision = decide(clustered(0, 3, noise=0.1), clustered(0, 3, noise=9), 0.1)
    assert decision.figures["gain_low"] > 0 and not decision.promote


def test_the_first_champion_must_beat_chance():
    assert decide(clustered(0), None, 0.1).promote
    assert not decide(clustered(0, noise=50), None, 0.1).promote


def test_the_threshold_holds_for_new_strangers():
    table = clustered(0, people=600, each=3, noise=0.3, dim=16)
    validation, gallery, strangers = (table.take(np.arange(n, n + 600)) for n in (0, 600, 1200))
    threshold = calibrate(validation.embeddings, validation.labels())
    _, squared, _ = nearest(strangers.embeddings, gallery.embeddings, 1)
    assert (np.sqrt(squared) < threshold.distance).mean() == pytest.approx(0.05, abs=0.035)
    assert threshold.gallery_size == 600 and threshold.true_match_rate > 0.9


def test_fusion_favours_the_informative_member_whatever_its_scale():
    table, noise = clustered(0), np.random.default_rng(5).normal(size=(180, 8)).astype(np.float32)
    weights, _ = choose_weights([table.embeddings / 100, noise * 100], table.labels())
    assert weights[0] > 0.8


def test_planted_labelling_mistakes_are_found():
    table = clustered(0, noise=0.2)
    assert suspects(table) == {"strays": [], "twins": []}
    people = table.rows.person_id.copy()
    people[7], people[60:62] = "20", "10"
    [stray] = suspects(replace(table, rows=table.rows.assign(person_id=people)))["strays"]
    assert (stray["image"], stray["own"]["person"], stray["other"]["person"]) == ("7", "20", "1")
    people = table.rows.person_id.mask(table.rows.index.isin([60, 61, 62]), "twin")
    [twin] = suspects(replace(table, rows=table.rows.assign(person_id=people)))["twins"]
    assert {twin["first"]["person"], twin["second"]["person"]} == {"10", "twin"}


def test_a_bad_camera_shows_in_its_pair():
    table = clustered(0, noise=0.1)
    table.embeddings[table.rows.camera_id == "2"] *= -1
    pairs = {(p["query"], p["gallery"]): p["mAP"] for p in camera_pairs(Sides.of(table))}
    assert pairs.keys() == {("0", "1"), ("0", "2")}
    assert pairs["0", "1"] > 95 > 20 > pairs["0", "2"]


def test_examples_show_the_ranking_that_was_scored():
    table = clustered(0)
    found = examples(Sides.of(table), evaluate(table))
    for example in found["best"] + found["worst"]:
        marks = [right for _, right in example["found"]]
        assert [*marks, True].index(True) + 1 == min(example["first"], 11)
    assert found["best"][0]["ap"] > found["worst"][0]["ap"]


@pytest.mark.parametrize("size", [120, 1200, 12000])
def test_a_verdict_holds_in_a_gallery_of_any_size(size):
    table = clustered(0, people=5000, each=4, noise=0.45, dim=16)
    shot, person = np.arange(len(table)) % 4, np.arange(len(table)) // 4
    gallery = table.take((person < size // 3) & (shot < 3))
    unseen = np.ones(len(gallery), bool)
    threshold = Calibration.measure(gallery.embeddings, gallery.labels(), unseen).threshold()
    _, squared, _ = nearest(table.embeddings[person >= 4000], gallery.embeddings, 1)
    assert (np.sqrt(squared) < threshold.distance).mean() <= 0.08
    known = table.embeddings[(person < size // 3) & (shot == 3)]
    own = gallery.embeddings.reshape(len(known), 3, -1)[:, 1:]
    found = np.linalg.norm(own - known[:, None], axis=2).min(1) < threshold.distance
    assert threshold.true_match_rate == pytest.approx(found.mean(), abs=0.15)


def test_too_few_people_give_no_verdict_and_unknown_cameras_no_matches():
    table = clustered(0, people=30)
    labels = table.labels()
    assert Calibration.measure(table.embeddings, labels, labels.person < 19).threshold() is None
    unknown = replace(labels, group=np.full(len(table), -1))
    assert calibrate(table.embeddings, unknown).true_match_rate is None


def test_a_decision_says_how_many_known_people_are_found():
    assert "finds 100% of known people" in decide(clustered(0, noise=0.05), None, 0.1).reason
