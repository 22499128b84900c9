"""Stage: score one method's feature table, and complete its MLflow run."""

import logging
from typing import Any

import pandas as pd

from reid.data.image_table import rows_digest
from reid.data.splits import TEST, Split
from reid.model_card import ModelCard
from reid.report.plots import cmc_figure
from reid.results import MethodResult
from reid.retrieval.diagnostics import camera_pairs, examples, suspects
from reid.retrieval.features import FeatureTable
from reid.retrieval.scores import SCORES, Sides, cmc, evaluate, summarise
from reid.tasks import paths, tracking
from reid.tasks.plan import Plan

log = logging.getLogger(__name__)


def run(plan: Plan) -> None:
    s, method = plan.settings, plan.settings["method"]
    table, card = FeatureTable.read(paths.features(method)), ModelCard.read(paths.model(method))
    views = {"plain": evaluate(table)}
    if s["rerank"]:
        views["reranked"] = evaluate(table, rerank=True)
    if s["reverse"]:
        views["reversed"] = evaluate(table, reverse=True)

    _, first = next(table.trials())
    sides, plain = Sides.of(first), views["plain"]
    findings = {
        **examples(sides, plain[(plain.trial == 0) & (plain.draw == 0)]),
        "camera_pairs": camera_pairs(sides),
        **suspects(first),
    }
    with tracking.method_run(card.key, method, s["label"], table.protocol) as run:
        result = MethodResult(method, table.protocol, views, findings, card.history, run.id)
        run.log_params({**s["params"], **_log_data(run, Split.read(paths.SPLITS))})
        run.log_curves(card.history)
        run.log_metrics(_metrics(result))
        run.log_figure(cmc_figure({method: cmc(plain)}), "cmc.png")
        if card.chosen:
            run.log_json(card.chosen, "chosen-in-each-trial.json")
        run.log_model(paths.model(method), card)
    result.write(paths.scores(method))
    log.info("rank-1 %(rank1).1f, mAP %(mAP).1f", summarise(plain))


def _metrics(result: MethodResult) -> dict[str, float]:
    """The same names for every method. `first_trial_…` compares those with unequal trials."""
    plain, scores = result.views["plain"], result.scores()
    metrics = {name: scores[name] for name in (*SCORES, "queries", "skipped", "trials")}
    first = summarise(plain[plain.trial == 0])
    for name in ("rank1", "mAP"):
        metrics[f"{name}_low"], metrics[f"{name}_high"] = scores["intervals"][name]
        metrics[f"first_trial_{name}"] = first[name]
    for view in result.views.keys() - {"plain"}:
        metrics |= {f"{view}_{name}": scores[view][name] for name in SCORES}
    return metrics


def _log_data(run: tracking.Run, split: Split) -> dict[str, Any]:
    tested = TEST if split.rows.subset.isin(TEST).any() else ["validation"]
    sides: dict[str, pd.DataFrame] = {
        "training": pd.concat(split.fitting(trial) for trial in split.trials),
        "test": split.rows[split.rows.subset.isin(tested)],
    }
    params = {}
    for side, rows in sides.items():
        digest = rows_digest(rows.drop(columns="image_id"))[:32]
        run.log_data(f"{split.protocol.dataset} {side}", digest, side)
        params[f"{side}_data_digest"] = digest
    return params
