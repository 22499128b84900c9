"""Telling of a night: an artifact in Prefect's UI, and notifications."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.blocks.core import Block

from reid.report.terminal import table

FIGURES = {
    "people": "Gate people",
    "challenger_mAP": "The challenger's gate mAP",
    "champion_mAP": "The champion's gate mAP",
    "lomo_mAP": "Plain LOMO's gate mAP",
    "floor_mAP": "The gate mAP that a first champion needs",
    "gain": "Gain in gate mAP",
    "gain_low": "Its 95% interval, from",
    "gain_high": "Its 95% interval, to",
    "known_people_found": "Share of known people that a search finds",
    "people_left_out": "Gate people left out",
}


def publish_decision(outcome: str, paragraphs: Sequence[str], figures: Mapping[str, float]) -> None:
    parts = [f"# {outcome}", *map(_as_text, paragraphs)]
    if rows := [[FIGURES[name], f"{value:.3g}"] for name, value in figures.items()]:
        parts.append(table(rows, ["Figure", "Value"], "github"))
    create_markdown_artifact("\n\n".join(parts), key="nightly-decision", description=outcome)


def notify(blocks: list[str], subject: str, body: str) -> None:
    for slug in blocks:
        try:
            block: Any = Block.load(slug)
            block.notify(body, f"reidflow: {subject}")
        except Exception as error:  # A message that cannot be sent must not undo the night.
            get_run_logger().warning("The notification block %s failed: %s", slug, error)


def _as_text(line: str) -> str:
    """File names must not become markup. A code block would do that too, but does not wrap."""
    return re.sub(r"[\\`*_\[\]<>&#|~]|:(?=//)", lambda mark: f"&#{ord(mark[0])};", line.strip())
