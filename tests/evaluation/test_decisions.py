"""What is decided on held-out people: promotions, thresholds, fusion weights and suspects."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from reid.evaluation.calibration import Calibration, calibrate
from reid.evaluation.diagnostics import camera_pairs, examples
from reid.evaluation.gate import against_champion, as_first_champion
from reid.evaluation.neighbours import nearest
from reid.evaluation.scores import Sides, evaluate
from reid.evaluation.suspects import suspects
from reid.evaluation.track_means import TrackMeans
from reid.models.fusion import choose_weights
from tests.tables import clustered


def test_only_a_clear_gain_promotes():
    good, bad = (clustered(0, noise=noise) for noise in (0.5, 1.0))
    assert against_champion(good, bad).promote
    assert not against_champion(bad, good).promote
    assert not against_champion(bad, bad).promote
    alike = clustered(1, noise=1.0)
    both_ways = against_champion(alike, bad), against_champion(bad, alike)
    lucky = max(both_ways, key=lambda result: result.figures["gain"])
    assert lucky.figures["gain"] > 0 and not lucky.promote


def test_a_handful_of_people_promotes_nobody():
    result = against_champion(clustered(0, 3, noise=0.1), clustered(0, 3, noise=9))
    assert result.figures["gain_low"] > 0 and not result.promote


def test_the_first_champion_must_beat_lomo_and_the_floor():
    fair, good, useless = (clustered(0, noise=noise) for noise in (0.8, 0.3, 50))
    assert as_first_champion(fair, useless, 0.1).promote
    assert not as_first_champion(fair, good, 0.1).promote
    assert not as_first_champion(fair, useless, 0.9).promote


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


def matching(gallery, queries):
    """For each query and each gallery image, whether a search calls it a match."""
    calibration, images = Calibration.of(gallery), np.arange(len(gallery))
    backgrounds = TrackMeans(gallery.embeddings, images).background(queries)
    limits = [calibration.threshold(0.05, background).distance for background in backgrounds]
    return cdist(queries, gallery.embeddings) < np.array(limits)[:, None]


@pytest.mark.parametrize("size", [120, 1200, 6000])
def test_a_verdict_holds_in_a_gallery_of_any_size(size):
    table = clustered(0, people=2500, each=4, noise=0.45, dim=16)
    shot, person = np.arange(len(table)) % 4, np.arange(len(table)) // 4
    gallery = table.take((person < size // 3) & (shot < 3))
    assert matching(gallery, table.embeddings[person >= 2200]).any(1).mean() <= 0.08
    known = np.arange(size // 3)[:600]
    by_person = matching(gallery, table.embeddings[4 * known + 3]).reshape(len(known), -1, 3)
    printed = Calibration.of(gallery).threshold(0.05, 1).true_match_rate
    assert printed == pytest.approx(by_person[known, known, 1:].any(1).mean(), abs=0.15)


def test_too_few_people_give_no_verdict_and_unknown_cameras_no_matches():
    assert Calibration.of(clustered(0, people=19)).threshold(0.05, 1) is None
    table = clustered(0, people=30)
    unknown = replace(table.labels(), group=np.full(len(table), -1))
    assert calibrate(table.embeddings, unknown).true_match_rate is None


def test_a_decision_says_how_many_known_people_are_found():
    result = against_champion(clustered(0, noise=0.05), clustered(0))
    assert "finds 100% of known people" in result.reason
