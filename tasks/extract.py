"""Stage: make the trained weights a model, and embed the images with it."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd

from reid.arrays import Floats
from reid.data.features import FeatureTable
from reid.data.image_table import ImageTable
from reid.data.splits import FITTING, Split, all_labelled
from reid.errors import ReidError
from reid.evaluation.calibration import validation_threshold
from reid.evaluation.shapes import Maps
from reid.models.card import ModelCard, trial_folder
from reid.models.deep.activation_maps import activation_maps
from reid.models.deep.model import NetworkModel, copy_for_inference, load_network
from reid.models.deep.resumable import embed_resumably
from reid.models.trained_on import TrainedOn
from reid.people.history import History
from reid.settings.schema import NETWORK
from reid.storage.digests import digest_of
from reid.storage.files import atomic
from reid.tasks.plans import WEIGHTS, ExtractPlan, settings_of_run
from reid.training.distributed.embedding import embed_in_processes
from reid.workspace.paths import Workspace

log = logging.getLogger(__name__)
MAPS_SHOWN = 4


def run(plan: ExtractPlan, workspace: Workspace) -> None:
    split, weights, tables = Split.read(workspace.splits), workspace.model(WEIGHTS), []
    key = digest_of([ModelCard.read(weights).key, plan.inference])
    with atomic(workspace.model(NETWORK)) as model:
        for trial in split.trials[: plan.trials]:
            folder = trial_folder(model, trial)
            card = copy_for_inference(trial_folder(weights, trial), folder, plan.inference, key)
            rows = _rows_to_embed(split, trial, TrainedOn.read(folder), plan, workspace)
            vectors = _embed(folder, rows, plan, workspace)
            tables.append(FeatureTable(rows, vectors, split.protocol, {"digest": card.digest}))
            replace(card, threshold=validation_threshold(tables[-1])).write(folder)
        maps = _a_few_maps(model, tables[0].subset(*split.scored_subsets).rows, workspace)
    replace(FeatureTable.concat(tables), notes={"maps": maps}).write(workspace.features(NETWORK))
    shutil.rmtree(_checkpoints(plan, workspace), ignore_errors=True)


def _a_few_maps(model: Path, rows: pd.DataFrame, workspace: Workspace) -> dict[str, Maps]:
    """For the report, by their images' digests."""
    rows = rows.sort_values("digest").drop_duplicates("person_id").head(MAPS_SHOWN)
    network, maps = load_network(model), dict[str, Maps]()
    for positions, files in ImageTable(workspace.images).read(rows):
        maps.update(zip(rows.digest.iloc[positions], activation_maps(network, files), strict=True))
    return maps


def _rows_to_embed(
    split: Split, trial: int, seen: TrainedOn, plan: ExtractPlan, workspace: Workspace
) -> pd.DataFrame:
    """The held-out people whom the model has not trained on; in own data, the other images too."""
    rows = split.select(trial)
    seen = seen.through(History.read([], workspace.snapshot).lineage)
    known = seen.knows(rows, split.protocol.dataset, workspace.source_locations())
    if count := rows.person_id[known & ~rows.subset.isin(FITTING)].nunique():
        log.warning("leaving out %d held-out people that an earlier model trained on", count)
    wanted = (~known).mask(rows.subset.isin(["train", "reserve"]), plan.with_training)
    if all_labelled(rows) and not rows.subset[wanted].isin(split.scored_subsets).any():
        raise ReidError("The starting model has trained on every held-out person. Use another.")
    return rows[wanted].reset_index(drop=True)


def _embed(model: Path, rows: pd.DataFrame, plan: ExtractPlan, workspace: Workspace) -> Floats:
    hardware, images = settings_of_run(workspace).train, ImageTable(workspace.images)
    checkpoints, job = _checkpoints(plan, workspace), workspace.shared("job")
    if hardware.world_size > 1:
        return embed_in_processes(model, images, rows, hardware, checkpoints, job)
    network = NetworkModel(model, hardware.device, plan.precision)
    return embed_resumably(network, images, rows, checkpoints, hardware.checkpoint_minutes)


def _checkpoints(plan: ExtractPlan, workspace: Workspace) -> Path:
    return workspace.checkpoints / plan.key()[:16]
