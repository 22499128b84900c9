"""Stage: score one method's feature table, and complete its MLflow run."""

import logging

import pandas as pd

from reid.data.features import FeatureTable
from reid.data.splits import MIN_PEOPLE, Split, all_labelled
from reid.evaluation.results import MethodResult, RunFacts, score_method
from reid.evaluation.scores import summarise
from reid.evaluation.shapes import Findings, MappedImage, Maps
from reid.models.card import ModelCard
from reid.tasks.plans import EvaluatePlan
from reid.tracking.logging_results import log_result
from reid.tracking.runs import RUN_NAME, method_run
from reid.tracking.store import Store
from reid.workspace.paths import Workspace

log = logging.getLogger(__name__)


def run(plan: EvaluatePlan, workspace: Workspace) -> None:
    split, model = Split.read(workspace.splits), workspace.model(plan.method)
    card, params = ModelCard.read(model), dict(plan.params)
    if card.kind == "network":  # A model that it started from has a shape of its own.
        params |= {f"network.{name}": value for name, value in card.network.items()}
    with method_run(Store(workspace), card.key, plan.method, plan.label, split.protocol) as run:
        views: dict[str, pd.DataFrame] = {}
        findings: Findings = {}
        table = FeatureTable.read(workspace.features(plan.method))
        # The table lacks the people whom the model's ancestors have trained on.
        if split.can_score and (all_labelled(split.rows) or _has_matches(table, split)):
            views, findings = score_method(table, plan.views.rerank, plan.views.reverse)
            findings["maps"] = _by_image(table.notes.get("maps", {}), table)
            scores = summarise(views["plain"])
            whose = "validation" if "validation" in split.scored_subsets else "test"
            log.info(
                "on the %s people: rank-1 %.1f, mAP %.1f", whose, scores["rank1"], scores["mAP"]
            )
        facts = RunFacts(params=params, run_name=run.tags[RUN_NAME], threshold=card.threshold)
        result = MethodResult(
            plan.method, split.protocol, views, findings, card.history, run.id, facts
        )
        log_result(run, result, split, model)
    result.write(workspace.scores(plan.method))


def _by_image(maps: dict[str, Maps], table: FeatureTable) -> list[MappedImage]:
    rows = table.rows[table.rows.digest.isin(list(maps))].drop_duplicates("digest")
    return [
        {"image": str(row.image_id), "branches": maps[str(row.digest)]} for row in rows.itertuples()
    ]


def _has_matches(table: FeatureTable, split: Split) -> bool:
    return Split(table.rows, split.protocol).people_with_a_match(split.scored_subsets) >= MIN_PEOPLE
