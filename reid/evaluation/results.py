"""One method's results: every query's outcome, and what was found on looking closer."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from reid.data.features import FeatureTable
from reid.data.protocol import Protocol
from reid.evaluation.diagnostics import camera_pairs, examples
from reid.evaluation.intervals import Runs, intervals
from reid.evaluation.scores import Sides, evaluate, summarise
from reid.evaluation.suspects import suspects
from reid.storage.files import atomic, read_json, write_json
from reid.storage.tables import write_frame
from reid.storage.versions import stamped, unstamped

# The view of a dataset in `evaluate.targets` has this before its name.
ON = "on_"


@dataclass(frozen=True)
class MethodResult:
    """`views` maps `plain`, and perhaps `reranked` and `reversed`, to per-query results.

    It is empty for a model that had no labelled people to be scored on. `facts` are the `params`
    that it ran with, its `run_name`, and its `threshold` among validation people.
    """

    method: str
    protocol: Protocol
    views: dict[str, pd.DataFrame]
    findings: dict[str, Any]
    history: list[dict[str, float]]
    run_id: str
    facts: dict[str, Any] = field(default_factory=dict)

    def scores(self) -> dict[str, Any]:
        """The method's entry in metrics.json."""
        others = {view: scores_of([rows]) for view, rows in self.views.items() if view != "plain"}
        for view, facts in self.targets.items():
            others[view] |= facts
        return {**scores_of([self.views["plain"]]), "protocol": self.protocol.label, **others}

    @property
    def targets(self) -> dict[str, dict[str, Any]]:
        """For each target's view, its `protocol` and the people `left_out` as trained on."""
        return dict(self.facts.get("targets", {}))

    def with_targets(self, folder: Path) -> "MethodResult":
        other = MethodResult.read(folder)
        return replace(self, views=self.views | other.views, facts=self.facts | other.facts)

    def protocol_of(self, view: str) -> str:
        return str(self.targets[view]["protocol"]) if view in self.targets else self.protocol.label

    def write(self, folder: Path) -> None:
        names = ("method", "findings", "history", "run_id", "facts")
        facts = {name: getattr(self, name) for name in names}
        with atomic(folder) as partial:
            write_json(
                partial / "result.json", stamped({**facts, "protocol": asdict(self.protocol)})
            )
            for view, rows in self.views.items():
                write_frame(partial / f"{view}.parquet", rows, {})

    @classmethod
    def read(cls, folder: Path) -> "MethodResult":
        facts = unstamped(read_json(folder / "result.json"), folder)
        views = {path.stem: pd.read_parquet(path) for path in sorted(folder.glob("*.parquet"))}
        return cls(views=views, protocol=Protocol(**facts.pop("protocol")), **facts)


def score_method(
    table: FeatureTable, rerank: bool, reverse: bool
) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """A result's `views` and `findings`."""
    views = {"plain": (plain := evaluate(table))}
    if rerank:
        views["reranked"] = evaluate(table, rerank=True)
    if reverse:
        views["reversed"] = evaluate(table, reverse=True)
    _, first = next(table.trials())
    sides = Sides.of(first)
    findings = examples(sides, plain[(plain.trial == 0) & (plain.draw == 0)])
    return views, findings | {"camera_pairs": camera_pairs(sides)} | suspects(first)


def scores_of(runs: Runs) -> dict[str, Any]:
    """Scores with their 95% intervals, over one or more seeds."""
    estimates = intervals(runs)
    return {
        **summarise(runs[0]),
        **{name: estimate.value for name, estimate in estimates.items()},
        "intervals": {name: [estimate.low, estimate.high] for name, estimate in estimates.items()},
    }
