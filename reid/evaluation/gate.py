"""Whether a challenger may replace the champion."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from reid.data.features import FeatureTable
from reid.evaluation.calibration import FALSE_MATCH_RATE, share_found
from reid.evaluation.intervals import paired_gain
from reid.evaluation.scores import evaluate, query_scores, summarise

MIN_PEOPLE = 5  # A bootstrap over fewer finds a gain in luck.


@dataclass(frozen=True)
class GateResult:
    promote: bool
    reason: str
    figures: Mapping[str, float]


def against_champion(challenger: FeatureTable, champion: FeatureTable) -> GateResult:
    """Both tables hold the same gate people."""
    return _with_share_found(
        _by_map(challenger, champion, "champion", "the champion's"), challenger
    )


def as_first_champion(challenger: FeatureTable, lomo: FeatureTable, floor: float) -> GateResult:
    """It must beat plain LOMO, and come a share `floor` of the way from chance's mAP to 100."""
    result = _by_map(challenger, lomo, "lomo", "plain LOMO's")
    noise = np.random.default_rng(0).random((len(challenger), 32), np.float32)
    chance = summarise(evaluate(replace(challenger, embeddings=noise)))["mAP"]
    needed = chance + floor * (100 - chance)
    result = GateResult(
        result.promote and result.figures["challenger_mAP"] >= needed,
        f"{result.reason} A first champion also needs an mAP of {needed:.1f}.",
        {**result.figures, "floor_mAP": needed},
    )
    return _with_share_found(result, challenger)


def _by_map(challenger: FeatureTable, rival: FeatureTable, name: str, whose: str) -> GateResult:
    """The rival yields only if the paired interval of the gain in mAP lies above zero."""
    ours, theirs = evaluate(challenger), evaluate(rival)
    mean_ap, people = summarise(ours)["mAP"], _people(ours)
    gain = paired_gain([ours], [theirs])["mAP"]
    figures = {"people": people, "challenger_mAP": mean_ap, f"{name}_mAP": summarise(theirs)["mAP"]}
    figures |= {"gain": gain.value, "gain_low": gain.low, "gain_high": gain.high}
    reason = (
        f"Its gate mAP is {mean_ap:.1f}, {gain.value:+.1f} against {whose} "
        f"(95% interval {gain.low:+.1f} to {gain.high:+.1f}, on {people} gate people). "
        "The rule: a challenger is promoted only if that whole interval is above zero."
    )
    if people < MIN_PEOPLE:
        return GateResult(False, f"{reason} A promotion needs {MIN_PEOPLE} gate people.", figures)
    return GateResult(gain.low > 0, reason, figures)


def _with_share_found(result: GateResult, challenger: FeatureTable) -> GateResult:
    if (found := share_found(challenger)) is None:
        return result
    reason = (
        f"{result.reason} Among the gate's {len(challenger)} images it finds {found:.0%} of "
        f"known people, where {FALSE_MATCH_RATE:.0%} of strangers match."
    )
    return GateResult(result.promote, reason, {**result.figures, "known_people_found": found})


def _people(results: pd.DataFrame) -> int:
    return int(query_scores(results).person_id.nunique())
