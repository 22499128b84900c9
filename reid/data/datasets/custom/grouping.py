"""Which of a person's images are too alike to count as a match for each other.

Neighbouring video frames match trivially. So images are grouped by camera; failing that, by track;
failing that, by looking nearly the same.
"""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from reid.arrays import Floats, Ints
from reid.data.images import decode
from reid.data.listing import Contents
from reid.data.protocol import GROUP_COLUMNS, Rule

THUMBNAIL = (16, 8)
MIN_CORRELATION = 0.9
BLOCK_CELLS = 2**22


def grouped(contents: Contents) -> tuple[pd.DataFrame, Rule]:
    """The strictest rule under which somebody has a match, and the index with its groups."""
    index = contents.index.reset_index(drop=True)
    for rule in ("camera", "track"):
        if index.groupby("person_id")[GROUP_COLUMNS[rule]].nunique().max() > 1:
            return index, rule
    labelled = index[index.person_id.notna()]
    if labelled.empty or (len(labelled) < len(index) and index.camera_id.nunique() > 1):
        return index, "camera"
    thumbnails = np.empty((len(index), 3 * THUMBNAIL[0] * THUMBNAIL[1]), np.uint8)
    for positions, files in contents.read(labelled):
        thumbnails[labelled.index[positions]] = [decode(file, THUMBNAIL).ravel() for file in files]
    groups = index.track_id.copy()
    for _, rows in index.groupby("person_id"):
        centred = thumbnails[rows.index] - thumbnails[rows.index].mean(1, np.float32, keepdims=True)
        normalised = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-6)
        groups[rows.index] = rows.digest.groupby(_chains(normalised)).transform("min").str[:12]
    return index.assign(track_id=groups), "near-duplicate"


def _chains(normalised: Floats) -> Ints:
    """A code for each image, which it shares with all that it is chained to by correlation."""
    chains, count = np.arange(len(normalised)), len(normalised)
    step = max(BLOCK_CELLS // count, 1)
    for start in range(0, count, step):
        first, second = np.nonzero(
            normalised[start : start + step] @ normalised[start:].T >= MIN_CORRELATION
        )
        ends = chains[start + first], chains[start + second]
        links = coo_array((np.ones(len(first), bool), ends), (count, count))
        chains = connected_components(links, directed=False)[1][chains]
    return chains
