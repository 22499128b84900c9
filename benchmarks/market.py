"""Market-1501's files as the benchmarks need them, with no workspace."""

from pathlib import Path

import pandas as pd

from reid.data.datasets.market1501 import JUNK
from reid.data.market_layout import scan_folders


def market_rows(source: Path, *subsets: str, people: int | None = None) -> pd.DataFrame:
    """The images of these subsets, without junk; or only those of the last `people` ids."""
    rows = pd.DataFrame(scan_folders(source, "Market-1501").entries).assign(trial=0)
    rows = rows[rows.subset.isin(subsets) & (rows.person_id != JUNK)]
    if people:
        rows = rows[rows.person_id.isin(sorted(set(rows.person_id))[-people:])]
    return rows.reset_index(drop=True)
