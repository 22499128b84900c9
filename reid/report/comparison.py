"""Methods side by side."""

from collections.abc import Sequence

from reid.evaluation.intervals import Estimate, paired_gain
from reid.evaluation.results import ON, MethodResult
from reid.evaluation.scores import cmc, summarise
from reid.evaluation.shapes import ScoreName, Scores
from reid.report.published import published_for

VIEWS = {
    "reranked": "After k-reciprocal re-ranking",
    "reversed": "With queries and gallery swapped",
}


class Comparison:
    """`scores` are over each method's own trials; all else is over the trials that they share."""

    def __init__(self, results: Sequence[MethodResult]) -> None:
        self.results = {result.method: result for result in results}
        self.protocol = results[0].protocol
        self.published = published_for(self.protocol)
        self._by_view = {result.method: result.scores() for result in results}
        self.scores = self.scores_in("plain")
        self.shared_trials = min(scores["trials"] for scores in self.scores.values())
        self.uneven = any(scores["trials"] > self.shared_trials for scores in self.scores.values())
        plain = {result.method: result.views["plain"] for result in results}
        shared = {name: rows[rows.trial < self.shared_trials] for name, rows in plain.items()}
        self.whose = "validation" if self.protocol.name.endswith("-validation") else "test"
        first = results[0].views["plain"]
        self.people = first.person_id[(first.trial == 0) & (first["first"] > 0)].nunique()
        self.shared = {name: summarise(rows) for name, rows in shared.items()}
        self.curves = {name: cmc(rows) for name, rows in shared.items()}
        self.best = max(shared, key=lambda name: self.shared[name]["mAP"])
        self.gaps: dict[str, dict[ScoreName, Estimate]] = {
            name: paired_gain([rows], [shared[self.best]])
            for name, rows in shared.items()
            if name != self.best
        }
        self.views = {view: title for view, title in VIEWS.items() if view in results[0].views}
        for view, facts in results[0].targets.items():
            title = f"On {view.removeprefix(ON)}, under the protocol {facts['protocol']}"
            if left_out := max(result.targets[view]["left_out"] for result in results):
                title += f", without up to {left_out} people whom a model has trained on"
            self.views[view] = title

    def scores_in(self, view: str) -> dict[str, Scores]:
        """By method."""
        return {method: views[view] for method, views in self._by_view.items()}

    @property
    def metrics(self) -> dict[str, dict[str, object]]:
        """What metrics.json holds: each method's plain scores, and among them its other views."""
        entries = {}
        for method, views in self._by_view.items():
            result = self.results[method]
            others = {
                view: {**scores, **result.targets.get(view, {})}
                for view, scores in views.items()
                if view != "plain"
            }
            entries[method] = {**views["plain"], "protocol": result.protocol.label, **others}
        return entries

    @property
    def headline(self) -> dict[str, dict[str, float]]:
        return {
            method: {
                "mAP": round(views["plain"]["mAP"], 2),
                "rank1": round(views["plain"]["rank1"], 2),
            }
            | {f"{view}_mAP": round(views[view]["mAP"], 2) for view in self.views}
            for method, views in self._by_view.items()
        }
