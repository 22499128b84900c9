"""What a method's run holds once the method is scored: its data, its metrics and its report."""

import json
from pathlib import Path

import pandas as pd

from reid.data.identities import rows_digest
from reid.data.splits import Split
from reid.evaluation.results import MethodResult
from reid.evaluation.scores import SCORES, cmc, summarise
from reid.evaluation.shapes import HEADLINE
from reid.models.card import ModelCard
from reid.report.plots import cmc_figure
from reid.tracking.logged_models import log_model
from reid.tracking.runs import Run


def log_result(run: Run, result: MethodResult, split: Split, model: Path) -> None:
    card = ModelCard.read(model)
    run.log_params(result.facts["params"])
    _log_rows(run, split, "training", pd.concat(map(split.fitting, split.trials)))
    run.log_curves(result.method, card.history)
    if result.views:
        _log_rows(run, split, "test", split.rows[split.rows.subset.isin(split.scored_subsets)])
        run.log_metrics(_metrics(result))
        run.log_figure(cmc_figure({result.method: cmc(result.views["plain"])}), "cmc.png")
    if card.chosen:
        run.log_text(json.dumps(card.chosen, indent=1), "chosen-in-each-trial.json")
    log_model(run, model)


def log_report(run: Run, page: str) -> None:
    """`page` must show nobody, because a store may be shared with people who may not see them."""
    info = run.store.client.get_run(run.id).info
    run.log_text(page, "report.html")
    run.describe(
        f"[Open this run's report](#/experiments/{info.experiment_id}/runs/{run.id}/artifacts/"
        "report.html), which shows no pictures of people."
    )


def _log_rows(run: Run, split: Split, side: str, rows: pd.DataFrame) -> None:
    digest, first = rows_digest(rows.drop(columns="image_id"))[:32], rows[rows.trial == 0]
    counts = {
        "images": len(first),
        "people": first.person_id.nunique(),
        "cameras": first.camera_id.nunique(),
    }
    run.log_data(f"{split.protocol.dataset} {side}", digest, side, counts)
    run.log_params({f"{side}_data_digest": digest} | {f"{side}_{n}": x for n, x in counts.items()})


def _metrics(result: MethodResult) -> dict[str, float]:
    """The same names for every method. `first_trial_…` compares those with unequal trials."""
    by_view, plain = result.scores(), result.views["plain"]
    scores, first = by_view.pop("plain"), summarise(plain[plain.trial == 0])
    metrics: dict[str, float] = {name: scores[name] for name in SCORES}
    metrics |= {name: scores[name] for name in ("queries", "skipped", "trials")}
    for name in HEADLINE:
        metrics[f"{name}_low"], metrics[f"{name}_high"] = scores["intervals"][name]
        metrics[f"first_trial_{name}"] = first[name]
    for view, other in by_view.items():
        metrics |= {f"{view}_{name}": other[name] for name in SCORES}
    return metrics
