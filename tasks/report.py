"""Stage: the metrics, the CMC table and the report, from the methods that finished."""

from collections.abc import Mapping
from contextlib import suppress

import pandas as pd
from mlflow.exceptions import MlflowException

from reid.data.image_table import ImageTable
from reid.data.splits import Split
from reid.evaluation.results import MethodResult
from reid.report.comparison import Comparison
from reid.report.page import Report
from reid.report.terminal import summary_text
from reid.settings.schema import NETWORK
from reid.storage.files import read_json, write_json, write_text
from reid.tasks.plans import ReportPlan
from reid.tracking.logging_results import log_report
from reid.tracking.runs import Run
from reid.tracking.store import Store
from reid.workspace.paths import Workspace


def run(plan: ReportPlan, workspace: Workspace, failed: Mapping[str, str] | None = None) -> None:
    """`failed` maps the methods that did not finish to the cause."""
    failed, split = failed or {}, Split.read(workspace.splits)
    ran = [name for name in plan.methods if name == NETWORK or split.supports_the_baseline]
    results = [MethodResult.read(workspace.scores(name)) for name in ran if name not in failed]
    if plan.targets and not failed:
        results = [r.with_targets(workspace.target_scores(r.method)) for r in results]
    scored = [result for result in results if "plain" in result.views]
    comparison = Comparison(scored) if scored else None
    write_json(workspace.metrics, comparison.metrics if comparison else {})
    write_json(workspace.headline, comparison.headline if comparison else {})
    curves = [
        (method, rank, round(value, 4))
        for method, curve in (comparison.curves if comparison else {}).items()
        for rank, value in enumerate(curve, 1)
    ]
    table = pd.DataFrame(curves, columns=["method", "rank", "matched"])
    write_text(workspace.cmc, table.to_csv(index=False))
    write_text(workspace.summary, summary_text(comparison, skipped=len(ran) < len(plan.methods)))

    report = Report(results, comparison, split, read_json(workspace.dataset), plan.recipe, failed)
    write_text(workspace.report, report.render(ImageTable(workspace.images)))
    without_people = report.render(None)
    for result in results:
        with suppress(MlflowException):  # A result that DVC has restored may be another store's.
            run = Run(Store(workspace), result.run_id)
            log_report(run, without_people)
