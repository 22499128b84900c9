"""The HTML report: one file, with its plots and pictures inside it."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from reid.data.image_table import ImageTable
from reid.data.images import open_image
from reid.data.protocol import RULES
from reid.data.splits import Split
from reid.evaluation.results import MethodResult
from reid.evaluation.scores import SCORES
from reid.record.facts import DatasetFacts
from reid.report.comparison import Comparison
from reid.report.method_sentences import sentence
from reid.report.plots import cmc_figure, maps_figure, training_figure
from reid.report.terminal import NO_SCORE

THUMBNAIL = (64, 128)


@dataclass(frozen=True)
class Report:
    """comparison: None if there are no labelled people to score on.
    failed: the methods that did not finish, with the cause.
    """

    results: Sequence[MethodResult]
    comparison: Comparison | None
    split: Split
    facts: DatasetFacts
    recipe: str
    failed: Mapping[str, str]

    def render(self, images: ImageTable | None) -> str:
        """Without `images`, it shows and names nobody."""
        by_subset = self.split.select(0).groupby("subset").person_id
        loader = PackageLoader("reid.report", ".")
        environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
        return environment.get_template("report.html.j2").render(
            c=self.comparison,
            results=self.results,
            facts=self.facts,
            recipe=self.recipe,
            failed=self.failed,
            date=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
            protocol=self.split.protocol,
            rule=RULES[self.split.protocol.rule],
            subsets=by_subset.agg(people="nunique", images="size").to_dict("index"),
            no_score=NO_SCORE,
            score_names=list(dict.fromkeys(["mAP", *SCORES])),
            sentences={result.method: sentence(result) for result in self.results},
            maps=self._maps(images) if images else None,
            shows_people=images is not None,
            pictures=self._pictures(images) if images else {},
            **self._plots,
        )

    @cached_property
    def _plots(self) -> dict[str, str | None]:
        histories = {result.method: result.history for result in self.results if result.history}
        return {
            "cmc": _plot(cmc_figure(self.comparison.curves)) if self.comparison else None,
            "training": _plot(training_figure(histories)) if histories else None,
        }

    def _pictures(self, images: ImageTable) -> dict[str, str]:
        named = _strings([result.findings for result in self.results])
        return {name: _thumbnail(file) for name, file in self._files(images, named).items()}

    def _maps(self, images: ImageTable) -> str | None:
        found = [one for result in self.results for one in result.findings.get("maps", [])]
        if not found:
            return None
        files = self._files(images, {one["image"] for one in found})
        pictures = [open_image(files[one["image"]]) for one in found]
        return _plot(maps_figure(pictures, [one["branches"] for one in found]))

    def _files(self, images: ImageTable, named: set[str]) -> dict[str, bytes]:
        rows = self.split.rows[self.split.rows.image_id.isin(named)].drop_duplicates("image_id")
        return {
            rows.image_id.iloc[position]: file
            for positions, files in images.read(rows)
            for position, file in zip(positions, files, strict=True)
        }


def _strings(value: Any) -> set[str]:
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return {text for item in items for text in _strings(item)}
    return {value} if isinstance(value, str) else set()


def _thumbnail(file: bytes) -> str:
    buffer = io.BytesIO()
    open_image(file).resize(THUMBNAIL).save(buffer, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _plot(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
