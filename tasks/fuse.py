"""Stage: fuse methods on the trials that they share, with weights from validation people."""

import shutil
from dataclasses import asdict, replace
from functools import reduce
from operator import or_

import numpy as np
import pandas as pd
from safetensors.numpy import save

from reid.data.splits import Split
from reid.errors import ReidError
from reid.model_card import CARD, WEIGHTS, ModelCard
from reid.retrieval.features import FeatureTable
from reid.retrieval.fusion import choose_weights, fuse
from reid.retrieval.threshold import calibrate
from reid.storage import atomic
from reid.tasks import paths
from reid.tasks.plan import Plan
from reid.trained_on import TrainedOn

METHOD = "fusion"


def run(plan: Plan) -> None:
    names = plan.settings["members"]
    members = _aligned([FeatureTable.read(paths.features(name)) for name in names])
    tables, chosen, scales = [], [], []
    for trial in zip(*(member.trials() for member in members), strict=True):
        parts = [table for _, table in trial]
        validation = [part.subset("validation") for part in parts]
        if not len(validation[0]):
            raise ReidError("Fusion needs validation people whom none of its members trained on.")
        weights, scale = choose_weights([v.embeddings for v in validation], validation[0].labels())
        tables.append(replace(parts[0], embeddings=fuse([p.embeddings for p in parts], scale)))
        chosen.append(dict(zip(names, weights, strict=True)))
        scales.append(scale)

    unseen, folders = tables[0].subset("validation"), [paths.model(name) for name in names]
    refit = Split.read(paths.SPLITS).refit
    threshold = None if refit else calibrate(unseen.embeddings, unseen.labels())
    with atomic(paths.model(METHOD)) as folder:
        for member in folders:
            shutil.copytree(member, folder / member.name, ignore=shutil.ignore_patterns("trial-*"))
        (folder / WEIGHTS).write_bytes(save({"scales": np.array(scales[0])}))
        reduce(or_, map(TrainedOn.read, folders)).write(folder)
        card = ModelCard(
            METHOD,
            {"members": [[member.name, ModelCard.read(member).digest] for member in folders]},
            key=plan.key(*(member / CARD for member in folders)),
            threshold=asdict(threshold) if threshold else None,
            chosen=chosen,
        ).write(folder)
    replace(FeatureTable.concat(tables), model={"digest": card.digest}).write(
        paths.features(METHOD)
    )


def _aligned(tables: list[FeatureTable]) -> list[FeatureTable]:
    """The rows that all tables have, in one order."""
    keys = [pd.MultiIndex.from_frame(table.rows[["trial", "image_id"]]) for table in tables]
    shared = reduce(lambda a, b: a[a.isin(b)], keys)
    return [table.take(key.get_indexer(shared)) for table, key in zip(tables, keys, strict=True)]
