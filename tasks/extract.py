"""Stage: embed the images with the trained network."""

import logging

from reid.data.image_table import ImageTable
from reid.data.splits import FITTING, Split
from reid.deep.model import NetworkModel
from reid.embedding import embed_all
from reid.errors import ReidError
from reid.model_card import ModelCard, TrainedOn
from reid.retrieval.features import FeatureTable
from reid.tasks import paths
from reid.tasks.plan import Plan

log = logging.getLogger(__name__)
METHOD = "two_branch"


def run(plan: Plan) -> None:
    s, split, images = plan.settings, Split.read(paths.SPLITS), ImageTable(paths.IMAGES)
    origin = {"digest": ModelCard.read(paths.model(METHOD)).digest}
    tables = []
    for trial in split.trials[: s["trials"]]:
        folder, rows = paths.model(METHOD, trial), split.rows[split.rows.trial == trial]
        known = TrainedOn.read(folder).knows(rows, split.protocol.dataset)
        if count := rows.person_id[known & ~rows.subset.isin(FITTING)].nunique():
            log.warning("leaving out %d held-out people that an earlier model trained on", count)
        rows = rows[(~known).mask(rows.subset == "train", s["with_training"])]
        if (rows.subset == "train").all():
            raise ReidError("The starting model has trained on every held-out person. Use another.")
        model = NetworkModel(folder, s["device"], s["precision"])
        vectors = embed_all(model.embed, images.read(rows.image_id), len(rows))
        tables.append(FeatureTable(rows.reset_index(drop=True), vectors, split.protocol, origin))
    FeatureTable.concat(tables).write(paths.features(METHOD))
