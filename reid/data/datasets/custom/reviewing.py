"""A reviewer's verdicts, applied to the identity table. The source itself is never edited."""

from dataclasses import dataclass, field

import pandas as pd

from reid.data.datasets.custom.splitting import drawn_subset, person_subsets, side_of
from reid.data.decisions import Decision, references, standing_verdicts
from reid.data.listing import Problem
from reid.data.tracks import unit_names

# Tracks are trained on without any review, so reviewed people are worth most where they are scored.
REVIEWED_SHARES = {"gate": 0.5, "test": 0.25, "train": 0.25}
# When two people become one, the subset that is later in this list wins.
HELD_OUT_ORDER = ("train", "validation", "gate", "test")


@dataclass
class Cluster:
    """People, tracks and bare crops that show one person."""

    units: set[str]
    person: str | None = None
    subset: str = "train"
    apart: set[str] = field(default_factory=set)


def apply_verdicts(
    index: pd.DataFrame, decisions: list[Decision]
) -> tuple[pd.DataFrame, list[list[str]], list[Problem]]:
    """The relabelled rows, the pairs of digests that show different people, and any conflicts."""
    row_of = dict(zip(references(index), index.index, strict=True))
    verdicts = [d for d in standing_verdicts(decisions) if {d.first, d.second} <= row_of.keys()]
    if not verdicts:
        return index, [], []
    units, subsets = unit_names(index), person_subsets(index)
    clusters = {unit: Cluster({unit}) for unit in units.unique()}
    for person, subset in subsets.items():
        clusters[f"person {person}"] = Cluster({f"person {person}"}, person, subset)

    different, links = [], []
    for verdict in verdicts:
        first, second = row_of[verdict.first], row_of[verdict.second]
        if verdict.alone and verdict.kind == "same":
            units[first] = units[second]
        elif not verdict.alone and verdict.kind == "same":
            links.append((first, second))
        elif not verdict.alone and verdict.kind == "different":
            different.append((first, second))
    for first, second in different:
        clusters[units[first]].apart.add(units[second])
        clusters[units[second]].apart.add(units[first])
    problems = []
    for first, second in links:
        ours, theirs = clusters[units[first]], clusters[units[second]]
        if ours is not theirs and ours.apart & theirs.units:
            names = f"{index.image_id[first]} and {index.image_id[second]}"
            problems.append(Problem("review", f"{names}: other verdicts keep them apart"))
        elif ours is not theirs:
            joined = _joined(ours, theirs, f"reviewed-{index.digest[first][:8]}")
            clusters |= dict.fromkeys(joined.units, joined)

    person = units.map({unit: cluster.person for unit, cluster in clusters.items()}).astype("str")
    side = units.map({unit: cluster.subset for unit, cluster in clusters.items()})
    relabelled = person.notna() & (person != index.person_id) & (side != side_of(index.subset))
    rows = index.assign(person_id=person, subset=index.subset.mask(relabelled, side))
    return rows, [[index.digest[a], index.digest[b]] for a, b in different], problems


def _joined(first: Cluster, second: Cluster, new_name: str) -> Cluster:
    units, apart = first.units | second.units, first.apart | second.apart
    named = [cluster for cluster in (first, second) if cluster.person]
    if not named:
        return Cluster(units, new_name, drawn_subset(new_name, REVIEWED_SHARES), apart)
    keeper = max(named, key=lambda cluster: HELD_OUT_ORDER.index(cluster.subset))
    return Cluster(units, keeper.person, keeper.subset, apart)
