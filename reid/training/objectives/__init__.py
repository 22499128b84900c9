"""Objectives: what the network learns from labelled people, and from tracks or bare crops."""

from reid.arrays import Ints
from reid.data.tracks import Tracks
from reid.settings.training import Training
from reid.training.objectives.base import Objective
from reid.training.objectives.labelled import LabelledObjective
from reid.training.objectives.own import OwnObjective
from reid.training.objectives.proxies import ProxyObjective

# Each image's person, from 0 without gaps; or its track, to learn from proxies.
Supervision = Ints | Tracks


def new_objective(known: Supervision, training: Training, heads: int, dim: int) -> Objective:
    loss, custom = training.loss, training.custom
    if isinstance(known, Tracks):
        return ProxyObjective(loss, heads, dim, known, custom)
    if loss.objective:
        return OwnObjective(loss, heads, dim, known, custom)
    return LabelledObjective(loss, heads, dim, known, custom)
