"""The HTML report: one file, with its plots and pictures inside it."""

import base64
import io
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from reid.data.image_table import ImageTable
from reid.data.images import open_image
from reid.protocol import RULES
from reid.report.comparison import Comparison
from reid.report.plots import cmc_figure, training_figure
from reid.retrieval.scores import SCORES

THUMBNAIL = (64, 128)


def render_report(
    comparison: Comparison, facts: Mapping[str, Any], failed: Mapping[str, str], images: ImageTable
) -> str:
    results = comparison.results
    names = sorted(_strings([r.findings for r in results.values()]) & set(images.index.image_id))
    pictures = {
        names[position]: _thumbnail(file)
        for positions, files in images.read(names)
        for position, file in zip(positions, files, strict=True)
    }
    histories = {name: result.history for name, result in results.items() if result.history}
    # The network also embeds a team's training images, so its suspects cover everyone.
    inspector = results.get("two_branch", results[comparison.best])
    loader = PackageLoader("reid.report", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    return environment.get_template("report.html.j2").render(
        c=comparison,
        facts=facts,
        failed=failed,
        rule=RULES[comparison.protocol.rule],
        score_names=SCORES,
        pictures=pictures,
        inspector=inspector,
        cmc=_plot(cmc_figure(comparison.curves)),
        training=_plot(training_figure(histories)) if histories else None,
    )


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
