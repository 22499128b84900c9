"""From the record to the split of one run."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from reid.data.datasets.base import Dataset
from reid.data.listing import Contents
from reid.data.splits import TEST, Split, all_labelled, hash_fraction, is_reviewed
from reid.data.tracks import FIRST_DATE, clocks, subject_names
from reid.data.without_labels import hide_labels
from reid.errors import ReidError
from reid.people.holding import BLOCK_SECONDS
from reid.record.state import DAY
from reid.storage.tables import among

log = logging.getLogger(__name__)
HALF_LIFE_DAYS = 7


def make_split(dataset: Dataset, contents: Contents, official: bool) -> Split:
    """The dataset's split, under a name that admits every departure from the official one."""
    settings, split = dataset.settings, dataset.split(contents)
    rows, name = split.rows.reset_index(drop=True), split.protocol.dataset
    if not official:
        name += "-unofficial"
    if settings.trials:
        rows = rows[rows.trial < settings.trials]
    if settings.fraction < 1:
        rows, name = dataset.reduce(rows), f"{name}-{100 * settings.fraction:g}pct"
    rows, protocol = sampled(rows, settings.sample), replace(split.protocol, dataset=name)
    on_test = settings.score_on == "test"
    needed = ["train", *TEST] if on_test else ["train", "validation"]
    _require_sound(rows, needed if all_labelled(rows) else ["train"])
    if not on_test:
        protocol = replace(protocol, name=f"{protocol.name}-validation", single_shot=False)
        rows = rows[rows.subset.isin(needed)]
    split = Split(rows, protocol, dataset.published and on_test, contents.different)
    return split if settings.labels == "people" else _with_hidden_labels(split, dataset)


def _require_sound(rows: pd.DataFrame, needed: list[str]) -> None:
    if empty := [subset for subset in needed if subset not in set(rows.subset)]:
        guard = ", dataset.guard_seconds" if "reserve" in set(rows.subset) else ""
        raise ReidError(
            f"The split has no images for: {', '.join(empty)}. Check dataset.source{guard} and "
            "dataset.fraction."
        )
    tested = rows.subset.isin(TEST).groupby([rows.trial, rows.person_id]).nunique()
    if both := sorted(set(tested[tested > 1].index.get_level_values("person_id"))):
        raise ReidError(
            f"These people are in both training and test: {', '.join(both[:20])}. "
            "Use a clean copy of the dataset."
        )


def _with_hidden_labels(split: Split, dataset: Dataset) -> Split:
    learnt_from = pd.concat([split.fitting(trial) for trial in split.trials], ignore_index=True)
    tracks = dataset.tracks(learnt_from) if dataset.settings.labels == "tracks" else None
    rest = split.rows[~split.rows.subset.isin(learnt_from.subset.unique())]
    return replace(
        split, rows=pd.concat([hide_labels(learnt_from, tracks), rest], ignore_index=True)
    )


def sampled(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """All labelled images, and whole tracks with at most `most` unlabelled ones.

    Blocks of time are drawn, and not tracks, so that somebody who is in the sample is so on every
    camera. A block's chance halves with each week of its age. The draw is a hash, so the sample
    changes little from one night to the next.
    """
    bare = rows[rows.person_id.isna() & rows.subset.isin(["train", "reserve"])]
    if len(bare) <= most:
        return rows
    tracks = bare.assign(clock=clocks(bare)).groupby(subject_names(bare))
    found = tracks.agg(start=("time", "min"), clock=("clock", "first"), images=("digest", "size"))
    block = (found.clock + "@" + (found.start // BLOCK_SECONDS).astype("str")).fillna(
        found.index.to_series()
    )
    draws = block.map({name: hash_fraction(name, "sample") for name in block.unique()})
    dates = found.start.where(found.start > FIRST_DATE) // BLOCK_SECONDS * BLOCK_SECONDS
    age = ((dates.max() - dates) / DAY).fillna(0)
    # Efraimidis and Spirakis's weighted sample: the least of −log(u) / weight, here as its log.
    order = (np.log2(-np.log(draws.clip(lower=1e-15))) + age / HALF_LIFE_DAYS).sort_values(
        kind="stable"
    )
    taken = order.index[found.images[order.index].cumsum() <= most]
    left_out = bare.index[~among(subject_names(bare), taken)]
    log.info("%d of %d unlabelled images are outside dataset.sample", len(left_out), len(bare))
    return rows.drop(left_out)


def batch_people(rows: pd.DataFrame, split: Split, wanted: int) -> int:
    """How many people a batch of these training rows has.

    Reserving footage and linking tracks leave fewer to train on, which must not stop training. So
    the batch shrinks if there were tracks enough before.
    """
    everyone = split.select(0)
    as_tracks = everyone.assign(person_id=everyone.person_id.mask(is_reviewed(everyone.person_id)))
    if all_labelled(everyone) or subject_names(as_tracks).nunique() < wanted:
        return wanted
    if not (is_reviewed(everyone.person_id) | (everyone.subset == "reserve")).any():
        return wanted
    return max(min(wanted, subject_names(rows).nunique()), 2)
