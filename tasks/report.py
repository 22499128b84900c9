"""Stage: the metrics, the CMC table and the report, from the methods that finished."""

from collections.abc import Mapping

import pandas as pd

from reid.data.image_table import ImageTable
from reid.report.comparison import Comparison
from reid.report.page import render_report
from reid.report.terminal import summary_text
from reid.results import MethodResult
from reid.storage import read_json, write_json, write_text
from reid.tasks import paths
from reid.tasks.plan import Plan


def run(plan: Plan, failed: Mapping[str, str] | None = None) -> None:
    """`failed` maps the methods that did not finish to the cause."""
    failed = failed or {}
    finished = [name for name in plan.settings["methods"] if name not in failed]
    comparison = Comparison([MethodResult.read(paths.scores(name)) for name in finished])
    write_json(paths.METRICS, comparison.scores)
    curves = [
        {"method": method, "rank": rank, "matched": round(value, 4)}
        for method, curve in comparison.curves.items()
        for rank, value in enumerate(curve, 1)
    ]
    write_text(paths.CMC, pd.DataFrame(curves).to_csv(index=False))
    facts = {**read_json(paths.DATASET), "recipe": plan.settings["recipe"]}
    write_text(paths.REPORT, render_report(comparison, facts, failed, ImageTable(paths.IMAGES)))
    write_text(paths.SUMMARY, summary_text(comparison))
