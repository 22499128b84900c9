"""CMC, mAP and mINP of a feature table.

AP is the mean of the precisions at a query's matches. INP (Ye et al., 2021) is the precision at its
last match. A query with no match in the gallery is skipped.
"""

import math
from dataclasses import asdict, dataclass
from typing import cast, get_args

import numpy as np
import pandas as pd

from reid.data.features import FeatureTable
from reid.data.labels import Labels
from reid.data.protocol import RULES
from reid.errors import ReidError
from reid.evaluation.ranking import Ranks, rank_distances, rank_embeddings
from reid.evaluation.shapes import ScoreName, Scores

RANKS = (1, 3, 5, 10, 15, 20)
SCORES: tuple[ScoreName, ...] = get_args(ScoreName)
SINGLE_SHOT_DRAWS = 100


@dataclass(frozen=True)
class Sides:
    """One trial's queries and gallery."""

    queries: FeatureTable
    gallery: FeatureTable
    q: Labels
    g: Labels

    @classmethod
    def of(cls, table: FeatureTable, reverse: bool = False) -> "Sides":
        """In a table without queries, each held-out image is a query against the others."""
        subset = table.rows.subset
        asks, answers = (subset.isin(names).to_numpy() for names in _scored_subsets(subset))
        if not answers.any():
            found = ", ".join(sorted(set(subset.dropna())))
            raise ReidError(f"There is no gallery to score: the table's subsets are {found}.")
        if reverse:
            asks, answers = answers, asks
        labels = table.labels()
        return cls(table.take(asks), table.take(answers), labels[asks], labels[answers])


def _scored_subsets(subset: "pd.Series[str]") -> tuple[list[str], list[str]]:
    """Those of the queries, and those of the gallery."""
    if (subset == "query").any():
        return ["query"], ["gallery", "test"]
    held_out = ["gallery", "test", "validation", "gate"]
    return held_out, held_out


def unused_rows(table: FeatureTable) -> dict[str, int]:
    """How many rows of each subset play no part in the scores."""
    asks, answers = _scored_subsets(subset := table.rows.subset)
    return {str(name): n for name, n in subset[~subset.isin(asks + answers)].value_counts().items()}


def evaluate(table: FeatureTable, rerank: bool = False, reverse: bool = False) -> pd.DataFrame:
    """A row for each query of each trial: its ids, `draw`, `first` (0 if skipped), `ap`, `inp`."""
    results = []
    for trial, part in table.trials():
        sides = Sides.of(part, reverse)
        ids = sides.queries.rows[["trial", "image_id", "person_id", "camera_id"]]
        draws = _single_shots(sides, trial) if table.protocol.single_shot else [sides]
        results += [ids.assign(draw=n, **asdict(_rank(d, rerank))) for n, d in enumerate(draws)]
        if not results[-1]["first"].any():
            raise ReidError(
                "No query has a match in the gallery, so there is nothing to score. Check "
                f"person_id and camera_id: {RULES[table.protocol.rule]}."
            )
    return pd.concat(results, ignore_index=True)


def query_scores(results: pd.DataFrame) -> pd.DataFrame:
    """Each scored query's share in every score, as percentages, with its trial and person."""
    scored = results[results["first"] > 0]
    values = [*(scored["first"] <= k for k in RANKS), scored.ap, scored.inp]
    shares = {name: 100.0 * value for name, value in zip(SCORES, values, strict=True)}
    return scored[["trial", "person_id"]].assign(**shares)


def summarise(results: pd.DataFrame) -> Scores:
    """The mean over trials of each score, and the queries scored and skipped in a trial."""
    means = query_scores(results).groupby("trial")[list(SCORES)].mean().mean()
    once, trials = results[results.draw == 0], results.trial.nunique()
    counts = {
        "queries": int((once["first"] > 0).sum()) // trials,
        "skipped": math.ceil((once["first"] == 0).sum() / trials),
        "trials": trials,
    }
    return cast(Scores, {name: round(float(means[name]), 4) for name in SCORES} | counts)


def cmc(results: pd.DataFrame, ranks: int = 20) -> list[float]:
    scored = results[results["first"] > 0]
    within = ((scored["first"] <= k).groupby(scored.trial).mean() for k in range(1, ranks + 1))
    return [100 * float(by_trial.mean()) for by_trial in within]


def _rank(sides: Sides, rerank: bool) -> Ranks:
    queries, gallery = sides.queries.embeddings, sides.gallery.embeddings
    if not rerank:
        return rank_embeddings(queries, gallery, sides.q, sides.g)
    from reid.evaluation.rerank import reranked_distances

    same = sides.queries.rows.equals(sides.gallery.rows)
    return rank_distances(reranked_distances(queries, None if same else gallery), sides.q, sides.g)


def _single_shots(sides: Sides, trial: int) -> list[Sides]:
    by_name = sides.gallery.rows.sort_values("image_id").groupby("person_id")
    rng = np.random.default_rng(trial)
    draws = [by_name.sample(random_state=rng).index.to_numpy() for _ in range(SINGLE_SHOT_DRAWS)]
    return [Sides(sides.queries, sides.gallery.take(d), sides.q, sides.g[d]) for d in draws]
