"""Scoring and re-ranking a feature table, against torchreid."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measuring import Contest, Measured, isolated, same_scores, timed
from reid.arrays import Floats
from reid.data.features import FeatureTable
from reid.evaluation.ranking import Ranks, rank_distances
from reid.evaluation.scores import Sides, evaluate, summarise


def from_distances(table: Path) -> Contest:
    ours, theirs = isolated(_count, table), isolated(_torchreid_ranker, table)
    work = "CMC and mAP from a distance matrix"
    return Contest(work, "torchreid in Cython", ours, theirs, *same_scores(ours, theirs, 0.01))


def reranking(table: Path) -> Contest:
    ours, theirs = isolated(_rerank, table), isolated(_torchreid_rerank, table)
    return Contest("Re-ranking", "torchreid", ours, theirs, *same_scores(ours, theirs, 0.2))


def _count(table: Path) -> Measured:
    sides = Sides.of(FeatureTable.read(table))
    matrix = _distances(sides.queries.embeddings, sides.gallery.embeddings)
    return timed(lambda: rank_distances([matrix], sides.q, sides.g), 7, _scores)


def _torchreid_ranker(table: Path) -> Measured:
    from torchreid.metrics.rank_cylib.rank_cy import evaluate_cy

    sides = Sides.of(FeatureTable.read(table))
    matrix = _distances(sides.queries.embeddings, sides.gallery.embeddings)
    return timed(lambda: evaluate_cy(matrix, *_their_labels(sides), 20), 3, _their_scores)


def _rerank(table: Path) -> Measured:
    features = FeatureTable.read(table)
    return timed(lambda: evaluate(features, rerank=True), 3, summarise)


def _torchreid_rerank(table: Path) -> Measured:
    from torchreid.metrics import evaluate_rank
    from torchreid.utils import re_ranking

    sides = Sides.of(FeatureTable.read(table))
    q, g = sides.queries.embeddings, sides.gallery.embeddings

    def work() -> Any:
        matrix = re_ranking(_distances(q, g), _distances(q, q), _distances(g, g))
        return evaluate_rank(matrix, *_their_labels(sides), 20)

    return timed(work, answer=_their_scores)


def _distances(a: Floats, b: Floats) -> Floats:
    out = -2 * a @ b.T
    out += (a**2).sum(1)[:, None]
    out += (b**2).sum(1)
    np.sqrt(out.clip(0, out=out), out=out)
    return out


def _scores(ranks: Ranks) -> dict[str, float]:
    scored = ranks.first > 0
    return {"rank1": 100 * (ranks.first[scored] == 1).mean(), "mAP": 100 * ranks.ap[scored].mean()}


def _their_labels(sides: Sides) -> tuple[Any, ...]:
    return sides.q.person, sides.g.person, sides.q.group, sides.g.group


def _their_scores(result: Any) -> dict[str, float]:
    return {"rank1": 100 * result[0][0], "mAP": 100 * result[1]}
