"""Objectives: what the network learns from labelled people, and from tracks or bare crops."""

from reid.arrays import Ints
from reid.data.tracks import Tracks
from reid.settings.training import LossSettings
from reid.training.objectives.base import Objective
from reid.training.objectives.labelled import LabelledObjective
from reid.training.objectives.proxies import ProxyObjective

# Each image's person, from 0 without gaps; or its track, to learn from proxies.
Supervision = Ints | Tracks


def new_objective(known: Supervision, settings: LossSettings, heads: int, dim: int) -> Objective:
    if isinstance(known, Tracks):
        return ProxyObjective(settings, heads, dim, known)
    return LabelledObjective(settings, heads, dim, known)
