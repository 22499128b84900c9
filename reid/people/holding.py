"""Who is held out: footage that is reserved from the first run, and people who stay so for good."""

import numpy as np
import pandas as pd

from reid.data.datasets.custom.splitting import person_subsets
from reid.data.splits import hash_fraction, is_reviewed
from reid.data.tracks import subject_names, track_names
from reid.people.decisions import references
from reid.people.history import History
from reid.storage.tables import among

# A block is long enough for most people to cross a site in it.
BLOCK_SECONDS, BLOCKS_AN_HOUR = 600, 6
# When two people become one, the subset that is later in this list wins.
HELD_OUT_ORDER = ("train", "validation", "gate", "test")


def reserved_footage(rows: pd.DataFrame) -> "pd.Series[bool]":
    """The tracks that begin in one block of each hour, which is the same on all cameras.

    No model trains on them, so any can be scored on the people whom a reviewer finds there. Nothing
    is reserved where the source labels held-out people itself, nor where that would take over half.
    """
    nothing = pd.Series(False, rows.index)
    from_source = rows.person_id.notna() & ~is_reviewed(rows.person_id)
    if rows.time.isna().all() or set(person_subsets(rows[from_source]).values()) - {"train"}:
        return nothing
    start = rows.time.groupby(track_names(rows).fillna(rows.digest)).transform("min")
    hour, block = np.divmod(start // BLOCK_SECONDS, BLOCKS_AN_HOUR)
    chosen = {
        number: int(BLOCKS_AN_HOUR * hash_fraction(str(int(number)), "footage"))
        for number in hour.dropna().unique()
    }
    reserved: pd.Series[bool] = (block == hour.map(chosen)) & ~from_source
    return nothing if reserved.mean() > 0.5 else reserved


def with_held_out(rows: pd.DataFrame, exempt: "pd.Series[bool]", history: History) -> pd.DataFrame:
    """Whoever has an image that was ever held out is so still. An unlabelled track is `reserve`.

    The images that are `exempt` do not count, because the source names their subset.
    """
    if history.held.empty:
        return rows
    images, rank = references(rows), pd.Series(0, rows.index)
    for subset, held in history.held.groupby("subset").image:
        theirs = among(images, history.lineage.descendants(held.tolist())) & ~exempt
        rank = rank.mask(theirs, rank.clip(lower=HELD_OUT_ORDER.index(str(subset))))
    rank = rank.groupby(subject_names(rows)).transform("max")
    held_as = rank.map(dict(enumerate(HELD_OUT_ORDER))).astype("str")
    held_as = held_as.where(rows.person_id.notna(), "reserve")
    # What the source itself holds out stays as it says.
    named = rows.person_id.isin(rows.person_id[exempt & (rows.subset != "train")])
    distractor = rows.person_id.isna() & (rows.subset == "gallery")
    moves = (rank > 0) & ~named & ~distractor
    moves &= rows.subset.notna() | (held_as != rows.person_id.map(person_subsets(rows)))
    return rows.assign(subset=rows.subset.mask(moves, held_as))


def held_out_images(rows: pd.DataFrame) -> pd.DataFrame:
    """What `History.holding` takes."""
    subset = rows.person_id.map(person_subsets(rows))
    held = {"image": references(rows), "subset": subset, "reviewed": is_reviewed(rows.person_id)}
    return pd.DataFrame(held)[subset.isin(HELD_OUT_ORDER[1:])]
