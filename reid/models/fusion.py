"""Fusing methods: their embeddings side by side, each scaled so that squared distances add up."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save

from reid.arrays import Floats
from reid.data.features import FeatureTable
from reid.data.images import Picture
from reid.data.labels import Labels
from reid.errors import ReidError
from reid.evaluation.ranking import rank_embeddings
from reid.models import open_model
from reid.models.card import WEIGHTS, ModelCard
from reid.models.trained_on import TrainedOn

FACTORS = (0.25, 0.5, 2, 4)
ROUNDS = 2


class FusedModel:
    """Each member is a model folder of its own, inside this one."""

    def __init__(self, folder: Path, device: str = "auto") -> None:
        self.card = ModelCard.read(folder)
        self.scales = load_file(self.card.require_weights(folder))["scales"].tolist()
        names = [name for name, _ in self.card.settings["members"]]
        self.members = [open_model(folder / name, device) for name in names]

    def embed(self, items: Sequence[Picture]) -> Floats:
        return fuse([member.embed(items) for member in self.members], self.scales)


@dataclass(frozen=True)
class FusedTrial:
    table: FeatureTable
    weights: list[float]
    scales: list[float]


def fuse_tables(members: Sequence[FeatureTable]) -> list[FusedTrial]:
    """The trials and the rows that all members have, with weights from validation people."""
    keys = [pd.MultiIndex.from_frame(table.rows[["trial", "image_id"]]) for table in members]
    shared = reduce(lambda first, second: first[first.isin(second)], keys)
    aligned = [
        table.take(key.get_indexer(shared)) for table, key in zip(members, keys, strict=True)
    ]
    fused = []
    for trial in zip(*(member.trials() for member in aligned), strict=True):
        parts = [table for _, table in trial]
        validation = [part.subset("validation") for part in parts]
        if not len(validation[0]):
            raise ReidError("Fusion needs validation people whom none of its members trained on.")
        weights, scales = choose_weights([v.embeddings for v in validation], validation[0].labels())
        table = replace(parts[0], embeddings=fuse([part.embeddings for part in parts], scales))
        fused.append(FusedTrial(table, weights, scales))
    return fused


def save_fusion(members: Sequence[Path], scales: Sequence[float], folder: Path) -> ModelCard:
    for member in members:
        shutil.copytree(member, folder / member.name, ignore=shutil.ignore_patterns("trial-*"))
    (folder / WEIGHTS).write_bytes(save({"scales": np.array(scales)}))
    reduce(or_, map(TrainedOn.read, members)).write(folder)
    names = [[member.name, ModelCard.read(member).digest] for member in members]
    return ModelCard("fusion", {"members": names}).write(folder)


def fuse(members: Sequence[Floats], scales: Sequence[float]) -> Floats:
    return np.hstack([np.float32(scale) * x for x, scale in zip(members, scales, strict=True)])


def choose_weights(members: Sequence[Floats], labels: Labels) -> tuple[list[float], list[float]]:
    """Weights that sum to 1, and the scales that realise them, from validation embeddings.

    Each member is brought to unit variance. From equal weights, one weight at a time is then
    multiplied by the factor that raises mAP most.
    """
    variances = np.array([x.var(0).sum() for x in members], np.float64)

    def quality(weights: Floats) -> float:
        fused = fuse(members, np.sqrt(weights / variances).tolist())
        return float(rank_embeddings(fused, fused, labels, labels).ap.sum())

    weights = np.ones(len(members))
    for member in list(range(len(members))) * ROUNDS:
        chosen = np.arange(len(members)) == member
        weights = max((weights * np.where(chosen, f, 1) for f in (1, *FACTORS)), key=quality)
    weights /= weights.sum()
    return weights.tolist(), np.sqrt(weights / variances).tolist()
