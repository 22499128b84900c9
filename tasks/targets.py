"""Stage: score one method on the datasets of `evaluate.targets`, each under its own protocol."""

import logging
from dataclasses import replace

import pandas as pd

from reid.data.features import FeatureTable
from reid.data.splits import MIN_PEOPLE, Split
from reid.errors import ReidError
from reid.evaluation.results import ON, MethodResult, TargetFacts
from reid.evaluation.scores import SCORES, evaluate, summarise
from reid.models import open_model
from reid.models.card import ModelCard
from reid.models.embedding import Model, embed_all
from reid.models.trained_on import TrainedOn
from reid.people.decisions import read_decisions
from reid.people.history import History
from reid.record.targets import Target, open_target
from reid.tasks.plans import TargetsPlan, settings_of_run
from reid.tracking.runs import method_run
from reid.tracking.store import Store
from reid.workspace.paths import Workspace

log = logging.getLogger(__name__)


def run(plan: TargetsPlan, workspace: Workspace) -> None:
    folder, result = workspace.model(plan.method), MethodResult.read(workspace.scores(plan.method))
    model, seen = (
        open_model(folder, settings_of_run(workspace).train.device),
        TrainedOn.read(folder),
    )
    history = History(read_decisions(workspace.decision_logs))
    views: dict[str, pd.DataFrame] = {}
    facts: dict[str, TargetFacts] = {}
    key, store = ModelCard.read(folder).key, Store(workspace)
    with method_run(store, key, plan.method, plan.label, result.protocol) as run:
        for number, setting in enumerate(plan.targets, 1):
            target = open_target(setting, workspace.origin, workspace.shared("targets"), history)
            view = f"{ON}{target.name}"
            view += f"_{number}" if view in views else ""
            rows, left_out = _unseen_rows(target, seen)
            views[view] = evaluate(_embedded(rows, target, model))
            facts[view] = {"protocol": target.split.protocol.label, "left_out": left_out}
            scores = summarise(views[view])
            run.log_metrics({f"{view}_{name}": scores[name] for name in SCORES})
            run.tag(view, target.split.protocol.label)
            log.info("%s: rank-1 %.1f, mAP %.1f", view, scores["rank1"], scores["mAP"])
    scored = replace(result, views=views, findings={}, history=[], facts={"targets": facts})
    scored.write(workspace.target_scores(plan.method))


def _unseen_rows(target: Target, seen: TrainedOn) -> tuple[pd.DataFrame, int]:
    """Those to be scored, and the number of people left out because the model trained on them."""
    split = target.split
    known = seen.knows(split.rows, split.protocol.dataset, target.locations)
    scored = split.rows.subset.isin(split.scored_subsets)
    rows = split.rows[scored & ~known].reset_index(drop=True)
    if Split(rows, split.protocol).people_with_a_match(split.scored_subsets) < MIN_PEOPLE:
        raise ReidError(f"The target {target.name} has too few labelled people that are unseen.")
    return rows, split.rows.person_id[scored & known].nunique()


def _embedded(rows: pd.DataFrame, target: Target, model: Model) -> FeatureTable:
    """An image that is in several trials is embedded once."""
    images = rows.drop_duplicates("digest")
    vectors = embed_all(model.embed, target.read(images), len(images))
    positions = pd.Index(images.digest).get_indexer(rows.digest)
    return FeatureTable(rows, vectors[positions], target.split.protocol)
