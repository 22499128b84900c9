import json
from dataclasses import replace

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reid.data.features import FeatureTable
from reid.data.labels import Labels
from reid.errors import ReidError
from reid.evaluation.ranking import rank_distances, rank_embeddings
from reid.evaluation.scores import evaluate, summarise
from tests.tables import clustered, feature_table


def by_sorting(distances, q, g):
    """The slow twin: sort the gallery, with strangers first among equals."""
    rows = []
    for row, person, camera in zip(distances, q.person, q.group, strict=True):
        gallery = zip(row, g.person, g.group, strict=True)
        order = sorted((d, p == person) for d, p, c in gallery if (p, c) != (person, camera))
        ranks = [rank for rank, (_, match) in enumerate(order, 1) if match]
        precisions = [found / rank for found, rank in enumerate(ranks, 1)]
        rows.append((ranks[0], np.mean(precisions), precisions[-1]) if ranks else (0, 0, 0))
    return np.array(rows).T


def scores(*arguments, **options):
    return summarise(evaluate(feature_table(*arguments, **options)))


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 70), st.booleans())
def test_counting_agrees_with_sorting(seed, block_rows, block_columns, with_ties):
    rng = np.random.default_rng(seed)
    x = (rng.integers(0, 3, (70, 4)) if with_ties else rng.normal(size=(70, 4))).astype(np.float32)
    labels = Labels(rng.integers(0, 12, 70), rng.integers(0, 3, 70))
    q, g = labels[np.arange(12)], labels[np.arange(12, 70)]
    distances = ((x[:12, None].astype(np.float64) - x[12:]) ** 2).sum(2)
    numba.set_num_threads(1 + seed % numba.config.NUMBA_NUM_THREADS)
    blocks = np.array_split(distances, block_rows)
    embedded = rank_embeddings(x[:12], x[12:], q, g, (block_rows, block_columns))
    for ranks in (embedded, rank_distances(blocks, q, g)):
        np.testing.assert_allclose([ranks.first, ranks.ap, ranks.inp], by_sorting(distances, q, g))


def test_the_only_match_at_rank_two_in_a_gallery_of_five():
    got = scores(range(6), list("abacde"), [1, 2, 2, 2, 2, 2], ["query"] + ["gallery"] * 5)
    assert (got["rank1"], got["rank3"], got["rank20"], got["mAP"]) == (0, 100, 100, 50)


def test_a_query_without_a_match_is_skipped_and_none_left_is_an_error():
    subsets = ["query", "query", "gallery", "gallery"]
    got = scores([0, 5, 0, 5], list("abab"), [1, 1, 2, 1], subsets)
    assert (got["queries"], got["skipped"], got["mAP"]) == (1, 1, 100)
    with pytest.raises(ReidError, match="No query has a match"):
        scores([0, 5, 0, 5], list("abcd"), [1, 1, 2, 2], subsets)


@pytest.mark.parametrize("rerank", [False, True])
def test_constant_embeddings_get_no_credit(rerank):
    table = clustered(0)
    got = summarise(evaluate(replace(table, embeddings=np.ones_like(table.embeddings)), rerank))
    assert got["rank20"] == 0


@pytest.mark.parametrize("rerank", [False, True])
def test_row_order_and_a_large_offset_change_nothing(rerank):
    table = clustered(1)
    wanted = summarise(evaluate(table, rerank))
    shuffled = table.take(np.random.default_rng(0).permutation(len(table)))
    shifted = replace(table, embeddings=table.embeddings.astype(np.float64) + 1e7)
    assert summarise(evaluate(shuffled, rerank)) == wanted
    assert summarise(evaluate(shifted, rerank)) == wanted


def test_without_cameras_a_query_never_matches_itself():
    got = scores([0, 9, 1, 10], list("aabb"), [None] * 4, ["gallery"] * 4, rule="self")
    assert (got["queries"], got["rank1"]) == (4, 0)


def test_an_image_from_an_unknown_camera_is_no_match():
    got = scores([0, 0, 1, 2], list("aaba"), ["1", None, "2", "2"], ["query"] + ["gallery"] * 3)
    assert got["mAP"] == 50


def test_trials_are_averaged_and_not_pooled():
    easy, hard = clustered(0, 10, noise=0.1), clustered(1, 40, noise=2)
    both = FeatureTable.concat([easy, replace(hard, rows=hard.rows.assign(trial=1))])
    mean = np.mean([summarise(evaluate(table))["mAP"] for table in (easy, hard)])
    got = summarise(evaluate(both))
    assert (got["trials"], got["mAP"]) == (2, pytest.approx(mean, abs=1e-3))


def test_single_shot_draws_one_gallery_image_a_person():
    arguments = [0, 1, 3, 2], list("aaab"), [1, 2, 2, 2], ["query"] + ["gallery"] * 3
    assert scores(*arguments)["rank1"] == 100
    assert 35 < scores(*arguments, single_shot=True)["rank1"] < 65


@pytest.mark.realdata
@pytest.mark.parametrize("view", ["plain", "reranked"])
def test_scores_agree_with_torchreid(shared, view):
    table = FeatureTable.read(shared / "reference/market-features.parquet")
    wanted = json.loads((shared / "reference/market-features.json").read_text())[view]
    got = summarise(evaluate(table, rerank=view == "reranked"))
    assert {name: got[name] for name in wanted} == pytest.approx(wanted, abs=0.001)
