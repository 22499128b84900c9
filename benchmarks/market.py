"""Market-1501's files as the benchmarks need them, with no workspace."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from reid.arrays import Floats
from reid.data.datasets.market1501 import DISTRACTOR, JUNK, Market1501
from reid.data.features import FeatureTable
from reid.data.listing import read_from_disk, typed
from reid.data.protocol import Protocol
from reid.data.sources.market_names import scan_folders
from reid.data.splits import with_validation
from reid.evaluation.intervals import intervals
from reid.evaluation.scores import evaluate, summarise
from reid.models.embedding import embed_all
from reid.settings.dataset import DatasetSettings
from reid.settings.recipes import Changes
from reid.storage.digests import file_digest
from reid.training.fit import Examples

Embed = Callable[[Sequence[bytes]], Floats]
# Settings that name no dataset are the demo's, which shortens every recipe.
MARKET: Changes = {"dataset.name": "market1501"}


def market_rows(source: Path, *subsets: str, people: int | None = None) -> pd.DataFrame:
    """The images of these subsets, without junk; or only those of the last `people` ids."""
    rows = pd.DataFrame(scan_folders(source, "Market-1501").entries).assign(trial=0)
    rows = rows[rows.subset.isin(subsets) & (rows.person_id != JUNK)]
    if people:
        rows = rows[rows.person_id.isin(sorted(set(rows.person_id))[-people:])]
    return typed(rows.assign(digest=rows.path.map(file_digest))).reset_index(drop=True)


def market_split(source: Path, score_on: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows to train on and those to score, as under `dataset.score_on`."""
    training = market_rows(source, "train").sort_values("digest", ignore_index=True)
    if score_on == "test":
        return training, market_rows(source, "query", "gallery")
    rows = with_validation(training)
    held_out = rows.subset == "validation"
    return rows[~held_out].reset_index(drop=True), rows[held_out].reset_index(drop=True)


def held_out_tracks(path: Path) -> FeatureTable:
    """The people in a feature table whom its model has not trained on, cut into tracks."""
    table = FeatureTable.read(path)
    table = table.take((~table.rows.person_id.isin([DISTRACTOR, JUNK])).to_numpy())
    table = table.subset("validation", "query", "gallery")
    return replace(table, rows=Market1501(DatasetSettings(name="market1501")).tracks(table.rows))


def market_examples(source: Path, people: int | None = None) -> Examples:
    return Examples(market_rows(source, "train", people=people), read_from_disk, "market1501")


def market_scores(source: Path, embed: Embed, people: int | None = None) -> dict[str, Any]:
    return scores_of_rows(market_rows(source, "query", "gallery", people=people), embed)


def scores_of_rows(rows: pd.DataFrame, embed: Embed) -> dict[str, Any]:
    return scores_of(embedded(rows, embed))


def embedded(rows: pd.DataFrame, embed: Embed) -> FeatureTable:
    vectors = embed_all(embed, read_from_disk(rows), len(rows))
    return FeatureTable(rows, vectors, Protocol("market1501", "single"))


def scores_of(table: FeatureTable) -> dict[str, Any]:
    """The scores, and under `text` rank-1 and mAP with their intervals."""
    results = evaluate(table)
    estimates = intervals([results])
    shown = {"rank-1": estimates["rank1"], "mAP": estimates["mAP"]}
    words = [f"{name} {e.value:.1f} [{e.low:.1f}, {e.high:.1f}]" for name, e in shown.items()]
    return summarise(results) | {"text": ", ".join(words)}
