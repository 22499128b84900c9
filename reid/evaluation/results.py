"""One method's results: every query's outcome, and what was found on looking closer."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TypedDict

import pandas as pd

from reid.data.features import FeatureTable
from reid.data.protocol import Protocol
from reid.evaluation.diagnostics import camera_pairs, examples
from reid.evaluation.intervals import Runs, intervals
from reid.evaluation.scores import Sides, evaluate, summarise
from reid.evaluation.shapes import Findings, Scores, StoredThreshold
from reid.evaluation.suspects import suspects
from reid.settings.recipes import Changes
from reid.storage.files import atomic, read_json, write_json
from reid.storage.tables import write_frame
from reid.storage.versions import stamped, unstamped

# The view of a dataset in `evaluate.targets` has this before its name.
ON = "on_"


class TargetFacts(TypedDict):
    """`left_out` counts the target's people whom the model has trained on."""

    protocol: str
    left_out: int


class RunFacts(TypedDict, total=False):
    """The settings that a method ran with, and its threshold among validation people."""

    params: Changes
    run_name: str
    threshold: StoredThreshold | None
    targets: dict[str, TargetFacts]


@dataclass(frozen=True)
class MethodResult:
    """`views` maps `plain`, and perhaps `reranked` and `reversed`, to per-query results.

    It is empty for a model that had no labelled people to be scored on.
    """

    method: str
    protocol: Protocol
    views: dict[str, pd.DataFrame]
    findings: Findings
    history: list[dict[str, float]]
    run_id: str
    facts: RunFacts = field(default_factory=RunFacts)

    def scores(self) -> dict[str, Scores]:
        """By view."""
        return {view: scores_of([rows]) for view, rows in self.views.items()}

    @property
    def targets(self) -> dict[str, TargetFacts]:
        """By view."""
        return self.facts.get("targets", {})

    def with_targets(self, folder: Path) -> "MethodResult":
        other = MethodResult.read(folder)
        return replace(self, views=self.views | other.views, facts=self.facts | other.facts)

    def protocol_of(self, view: str) -> str:
        return self.targets[view]["protocol"] if view in self.targets else self.protocol.label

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
) -> tuple[dict[str, pd.DataFrame], Findings]:
    """A result's `views` and `findings`."""
    views = {"plain": (plain := evaluate(table))}
    if rerank:
        views["reranked"] = evaluate(table, rerank=True)
    if reverse:
        views["reversed"] = evaluate(table, reverse=True)
    _, first = next(table.trials())
    sides = Sides.of(first)
    findings = examples(sides, plain[(plain.trial == 0) & (plain.draw == 0)])
    findings["camera_pairs"] = camera_pairs(sides)
    return views, findings | suspects(first)


def scores_of(runs: Runs) -> Scores:
    """Scores with their 95% intervals, over one or more seeds."""
    scores, estimates = summarise(runs[0]), intervals(runs)
    for name, estimate in estimates.items():
        scores[name] = estimate.value
    scores["intervals"] = {name: [each.low, each.high] for name, each in estimates.items()}
    return scores
