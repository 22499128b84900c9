"""Stage: fit one metric learner on each trial's reduced LOMO, and embed the held-out images."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from reid.classic.learners import LEARNERS
from reid.classic.learners.base import Learner
from reid.classic.model import LomoModel
from reid.classic.projection import Projection
from reid.classic.tuning import choose, fit_without, held_out_folds
from reid.data.splits import FITTING, Split
from reid.model_card import CARD
from reid.progress import Progress
from reid.retrieval.features import FeatureTable
from reid.retrieval.threshold import calibrate
from reid.storage import atomic
from reid.tasks import paths
from reid.tasks.plan import Plan
from reid.trained_on import TrainedOn


def run(plan: Plan) -> None:
    s, split = plan.settings, Split.read(paths.SPLITS)
    method, reduced = f"lomo_{s['learner']}", FeatureTable.read(paths.features(paths.PCA))
    candidates = [LEARNERS[s["learner"]](**values) for values in s["candidates"]]
    progress, fits = Progress("trials", len(split.trials)), []
    for _, table in reduced.trials():
        fits.append(_fit_trial(_unpadded(table), candidates, split.refit, s))
        progress.advance()
    learners, projections, tables = zip(*fits, strict=True)

    pca, validation = LomoModel.load(paths.model(paths.PCA)), tables[0].subset("validation")
    assert pca.projection is not None
    threshold = None if split.refit else calibrate(validation.embeddings, validation.labels())
    with atomic(paths.model(method)) as folder:
        card = replace(
            LomoModel(pca.lomo, projections[0].after(pca.projection)).save(folder),
            key=plan.key(paths.model(paths.PCA) / CARD),
            threshold=asdict(threshold) if threshold else None,
            history=projections[0].history,
            chosen=[learner.model_dump() for learner in learners],
        ).write(folder)
        TrainedOn.of(split.fitting(0), split.protocol.dataset, paths.source_places()).write(folder)
    replace(FeatureTable.concat(tables), model={"digest": card.digest}).write(
        paths.features(method)
    )


def _fit_trial(
    table: FeatureTable, candidates: list[Learner], refit: bool, s: dict[str, Any]
) -> tuple[Learner, Projection, FeatureTable]:
    """Validation rows in the result always come from a model that has not seen them."""
    known = table.subset(*FITTING)
    x, labels = known.embeddings, known.labels()
    validation = (known.rows.subset == "validation").to_numpy()
    folds = held_out_folds(labels, validation, s["folds"])
    learner = choose(candidates, x, labels, folds, s["seed"])
    used = ~validation | refit
    projection = learner.fit(x[used], labels[used], np.random.default_rng(s["seed"]))
    rest = table.take(~table.rows.subset.isin(FITTING if refit else ["train"]).to_numpy())
    parts = [replace(rest, embeddings=projection(rest.embeddings))]
    if refit and s["fused"]:
        [unaware] = fit_without([learner], x, labels, validation, s["seed"])
        parts.append(replace(known.take(validation), embeddings=unaware(x[validation])))
    return learner, projection, FeatureTable.concat(parts)


def _unpadded(table: FeatureTable) -> FeatureTable:
    width = np.flatnonzero(table.embeddings.any(0))[-1] + 1
    return replace(table, embeddings=table.embeddings[:, :width])
