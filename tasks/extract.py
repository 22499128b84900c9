"""Stage: embed the images with the trained network."""

import logging
from pathlib import Path

from reid.arrays import Floats
from reid.data.image_table import ImageTable
from reid.data.splits import FITTING, Split
from reid.deep.model import NetworkModel
from reid.deep.team_embedding import embed_in_team
from reid.embedding import embed_all
from reid.errors import ReidError
from reid.model_card import ModelCard
from reid.retrieval.features import FeatureTable
from reid.tasks import paths
from reid.tasks.plan import Plan
from reid.trained_on import TrainedOn

log = logging.getLogger(__name__)
METHOD = "two_branch"


def run(plan: Plan) -> None:
    s, split = plan.settings, Split.read(paths.SPLITS)
    origin = {"digest": ModelCard.read(paths.model(METHOD)).digest}
    tables = []
    for trial in split.trials[: s["trials"]]:
        folder, rows = paths.model(METHOD, trial), split.rows[split.rows.trial == trial]
        known = TrainedOn.read(folder).knows(rows, split.protocol.dataset, paths.source_places())
        if count := rows.person_id[known & ~rows.subset.isin(FITTING)].nunique():
            log.warning("leaving out %d held-out people that an earlier model trained on", count)
        rows = rows[(~known).mask(rows.subset == "train", s["with_training"])]
        if (rows.subset == "train").all():
            raise ReidError("The starting model has trained on every held-out person. Use another.")
        vectors = _embed(folder, list(rows.image_id), **s["hardware"])
        tables.append(FeatureTable(rows.reset_index(drop=True), vectors, split.protocol, origin))
    FeatureTable.concat(tables).write(paths.features(METHOD))


def _embed(
    model: Path, ids: list[str], device: str, precision: str, processes: int, machines: int
) -> Floats:
    if processes * machines > 1:
        jobs = paths.home() / paths.JOBS
        return embed_in_team(model, paths.IMAGES, ids, jobs, device, precision, processes, machines)
    embed = NetworkModel(model, device, precision).embed
    return embed_all(embed, ImageTable(paths.IMAGES).read(ids), len(ids))
