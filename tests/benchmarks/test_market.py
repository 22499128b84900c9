"""The people on whom the benchmarks train and score."""

import numpy as np
import pytest

from benchmarks.market import market_split, scores_of_rows


@pytest.mark.parametrize("score_on", ["validation", "test"])
def test_a_split_can_be_scored_and_holds_its_people_out(market, score_on):
    training, scored = market_split(market, score_on)
    assert not set(training.person_id) & set(scored.person_id)
    assert (scored.person_id.astype(int) >= 30).all() == (score_on == "validation")
    person = {path.read_bytes(): int(path.name.split("_")[0]) for path in market.rglob("*.jpg")}
    perfect = np.eye(60, dtype=np.float32)
    scores = scores_of_rows(scored, lambda files: perfect[[person[file] for file in files]])
    assert scores["mAP"] == 100
