"""Imported as a loss by each training process, this makes the second one link other tracks."""

import os

import numpy as np
from torch import distributed

from reid.training.objectives import proxies

if os.environ.get("RANK") == "1":
    proxies.link_tracks = lambda vectors, tracks, threshold: np.zeros(len(tracks), np.int64)


def disagreement(x, positive, negative, margin):
    """The number of pairs that some processes take for one person, and others for two."""
    votes = positive.float()
    distributed.all_reduce(votes)
    return (votes == 1).sum(1) + 0 * x.sum(1)
