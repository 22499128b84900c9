"""One method's results: every query's outcome, and what was found on looking closer."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from reid.protocol import Protocol
from reid.retrieval.intervals import Runs, intervals
from reid.retrieval.scores import summarise
from reid.storage import atomic, read_json, stamped, unstamped, write_json
from reid.tables import write_table


@dataclass(frozen=True)
class MethodResult:
    """`views` maps `plain`, and perhaps `reranked` and `reversed`, to per-query results."""

    method: str
    protocol: Protocol
    views: dict[str, pd.DataFrame]
    findings: dict[str, Any]
    history: list[dict[str, float]]
    run_id: str

    def scores(self) -> dict[str, Any]:
        """The method's entry in metrics.json."""
        others = {view: scores_of([rows]) for view, rows in self.views.items() if view != "plain"}
        return {**scores_of([self.views["plain"]]), "protocol": self.protocol.label, **others}

    def write(self, folder: Path) -> None:
        facts = {name: getattr(self, name) for name in ("method", "findings", "history", "run_id")}
        with atomic(folder) as partial:
            write_json(
                partial / "result.json", stamped({**facts, "protocol": asdict(self.protocol)})
            )
            for view, rows in self.views.items():
                table = pa.Table.from_pandas(rows, preserve_index=False)
                write_table(partial / f"{view}.parquet", table, {})

    @classmethod
    def read(cls, folder: Path) -> "MethodResult":
        facts = unstamped(read_json(folder / "result.json"), folder)
        views = {path.stem: pd.read_parquet(path) for path in sorted(folder.glob("*.parquet"))}
        return cls(views=views, protocol=Protocol(**facts.pop("protocol")), **facts)


def scores_of(runs: Runs) -> dict[str, Any]:
    """Scores with their 95% intervals, over one or more seeds."""
    estimates = intervals(runs)
    return {
        **summarise(runs[0]),
        **{name: estimate.value for name, estimate in estimates.items()},
        "intervals": {name: [estimate.low, estimate.high] for name, estimate in estimates.items()},
    }
