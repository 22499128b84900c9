"""Market-1501's files as the benchmarks need them, with no workspace."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from reid.arrays import Floats
from reid.data.datasets.market1501 import JUNK
from reid.data.market_layout import scan_folders
from reid.embedding import embed_all
from reid.protocol import Protocol
from reid.retrieval.features import FeatureTable
from reid.retrieval.scores import evaluate, summarise


def market_rows(source: Path, *subsets: str, people: int | None = None) -> pd.DataFrame:
    """The images of these subsets, without junk; or only those of the last `people` ids."""
    rows = pd.DataFrame(scan_folders(source, "Market-1501").entries).assign(trial=0)
    rows = rows[rows.subset.isin(subsets) & (rows.person_id != JUNK)]
    if people:
        rows = rows[rows.person_id.isin(sorted(set(rows.person_id))[-people:])]
    return rows.reset_index(drop=True)


def market_scores(
    source: Path, embed: Callable[[Sequence[bytes]], Floats], people: int | None = None
) -> dict[str, Any]:
    rows = market_rows(source, "query", "gallery", people=people)
    files = [(list(rows.index), [path.read_bytes() for path in rows.path])]
    vectors = embed_all(embed, files, len(rows))
    return summarise(evaluate(FeatureTable(rows, vectors, Protocol("market1501", "single"))))
