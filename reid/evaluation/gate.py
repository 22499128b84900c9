"""Whether a challenger may replace the champion."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from reid.data.features import FeatureTable
from reid.evaluation.calibration import calibrate
from reid.evaluation.intervals import paired_gain
from reid.evaluation.scores import evaluate, query_scores, summarise

MIN_PEOPLE = 5  # A bootstrap over fewer finds a gain in luck.


@dataclass(frozen=True)
class Decision:
    promote: bool
    reason: str
    figures: Mapping[str, float]


def decide(challenger: FeatureTable, champion: FeatureTable | None, floor: float) -> Decision:
    """By mAP. The reason also says how many known people the challenger's verdicts would find."""
    decision = _by_map(challenger, champion, floor)
    threshold = calibrate(challenger.embeddings, challenger.labels())
    if threshold is None or (found := threshold.true_match_rate) is None:
        return decision
    reason = (
        f"{decision.reason} Among the gate's {len(challenger)} images it finds {found:.0%} of "
        f"known people, where {threshold.false_match_rate:.0%} of strangers match."
    )
    return Decision(decision.promote, reason, {**decision.figures, "known_people_found": found})


def _by_map(challenger: FeatureTable, champion: FeatureTable | None, floor: float) -> Decision:
    """Both tables hold the same gate people.

    A champion yields only if the paired interval of the mAP gain lies above zero. The first model
    must come a share `floor` of the way from the mAP of random vectors to 100.
    """
    ours = evaluate(challenger)
    mean_ap, people = summarise(ours)["mAP"], _people(ours)
    figures = {"people": people, "challenger_mAP": mean_ap}
    if champion is None:
        noise = np.random.default_rng(0).random((len(challenger), 32), np.float32)
        chance = summarise(evaluate(replace(challenger, embeddings=noise)))["mAP"]
        needed = chance + floor * (100 - chance)
        reason = (
            f"Its gate mAP is {mean_ap:.1f} on {people} people, and the rule for a first "
            f"champion asks for {needed:.1f}."
        )
        return Decision(mean_ap >= needed, reason, {**figures, "floor_mAP": needed})
    theirs = evaluate(champion)
    gain = paired_gain([ours], [theirs])["mAP"]
    figures |= {"champion_mAP": summarise(theirs)["mAP"], "gain": gain.value}
    figures |= {"gain_low": gain.low, "gain_high": gain.high}
    reason = (
        f"Its gate mAP is {mean_ap:.1f}, {gain.value:+.1f} against the champion's "
        f"(95% interval {gain.low:+.1f} to {gain.high:+.1f}, on {people} gate people). "
        "The rule: a challenger is promoted only if that whole interval is above zero."
    )
    if people < MIN_PEOPLE:
        return Decision(False, f"{reason} A promotion needs {MIN_PEOPLE} gate people.", figures)
    return Decision(gain.low > 0, reason, figures)


def _people(results: pd.DataFrame) -> int:
    return int(query_scores(results).person_id.nunique())
