"""95% intervals, by bootstrap over people.

One person's queries succeed or fail together, so people are drawn, not queries. The same draw
serves every trial and both methods of a comparison. The gallery and the trained models stay fixed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from reid.evaluation.scores import SCORES, query_scores
from reid.evaluation.shapes import ScoreName

DRAWS = 2000
Runs = Sequence[pd.DataFrame]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @property
    def within_noise(self) -> bool:
        return self.low <= 0 <= self.high


def intervals(runs: Runs) -> dict[ScoreName, Estimate]:
    """The scores of one method, from its per-query results under one or more seeds.

    A bootstrap cannot draw a kind of person who is not in the sample, so if all 13 people are found
    it gives 100 to 100. The interval therefore reaches at least as far as such people could move
    the score, at the greatest share that a sample of this size misses one time in forty.
    """
    missed = 1 - 0.025 ** (1 / query_scores(runs[0]).person_id.nunique())
    widened = {}
    for name, estimate in _estimate([(1, runs)]).items():
        value = estimate.value
        low = min(estimate.low, round(value - missed * value, 4))
        high = max(estimate.high, round(value + missed * (100 - value), 4))
        widened[name] = Estimate(value, max(low, 0), min(high, 100))
    return widened


def paired_gain(first: Runs, second: Runs) -> dict[ScoreName, Estimate]:
    """First minus second, on the trials and the people that they share."""
    keys = [pd.MultiIndex.from_frame(run[["trial", "person_id"]]) for run in (first[0], second[0])]
    shared = keys[0].unique().intersection(keys[1].unique())

    def restricted(runs: Runs) -> Runs:
        return [r[pd.MultiIndex.from_frame(r[["trial", "person_id"]]).isin(shared)] for r in runs]

    return _estimate([(1, restricted(first)), (-1, restricted(second))])


def _estimate(terms: list[tuple[int, Runs]]) -> dict[ScoreName, Estimate]:
    """A signed sum of mean scores. The spread over seeds widens the interval in quadrature."""
    people = sorted({p for _, runs in terms for p in query_scores(runs[0]).person_id})
    rng = np.random.default_rng(0)
    counts = rng.multinomial(len(people), np.full(len(people), 1 / len(people)), DRAWS)
    weights = np.vstack([np.ones(len(people)), counts])  # Row 0 is the sample as it is.
    total, variances = np.zeros((DRAWS + 1, len(SCORES))), []
    for sign, runs in terms:
        by_seed = np.stack([_weighted_scores(run, people, weights) for run in runs])
        total += sign * by_seed.mean(0)
        if len(runs) > 1:
            variances.append((by_seed[:, 0].var(0, ddof=1) / len(runs), len(runs) - 1))
    value, (low, high) = total[0], np.nanpercentile(total[1:], [2.5, 97.5], axis=0)
    seeds = _welch_half_width(variances)
    low, high = value - np.hypot(value - low, seeds), value + np.hypot(high - value, seeds)
    rows = np.stack([value, low, high], 1).round(4).tolist()
    return {name: Estimate(*row) for name, row in zip(SCORES, rows, strict=True)}


def _weighted_scores(
    run: pd.DataFrame, people: list[str], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    by_trial = []
    for _, rows in query_scores(run).assign(queries=1).groupby("trial"):
        sums = rows.groupby("person_id")[[*SCORES, "queries"]].sum().reindex(people, fill_value=0)
        drawn = weights @ sums.to_numpy()
        with np.errstate(invalid="ignore"):  # A draw may miss all of a small trial's people.
            by_trial.append(drawn[:, :-1] / drawn[:, -1:])
    return np.stack(by_trial).mean(0)


def _welch_half_width(variances: list[tuple[NDArray[np.float64], int]]) -> NDArray[np.float64]:
    if not variances:
        return np.zeros(len(SCORES))
    floored = [(variance + 1e-18, freedom) for variance, freedom in variances]
    total = np.sum([variance for variance, _ in floored], 0)
    freedom = total**2 / np.sum([variance**2 / freedom for variance, freedom in floored], 0)
    return np.asarray(stdtrit(freedom, 0.975) * np.sqrt(total))
