"""Likely labelling mistakes, found from each person's mean embedding."""

import numpy as np
import pandas as pd

from reid.data.features import FeatureTable
from reid.evaluation.neighbours import nearest, squared_distances
from reid.evaluation.shapes import Findings, Portrait, Stray, Twins

MIN_IMAGES = 3


def suspects(table: FeatureTable, most: int = 8) -> Findings:
    """strays: images that are nearer to another person than to their own.
    twins: two people who are nearer to each other than to their own images.

    Only people with a few images take part.
    """
    images_each = table.rows.groupby("person_id").image_id.transform("size")
    table = table.take((images_each >= MIN_IMAGES).to_numpy())
    person, names = pd.factorize(table.rows.person_id, sort=True)
    if len(names) < 2:
        return {"strays": [], "twins": []}
    x, counts = table.embeddings, np.bincount(person)
    centres = pd.DataFrame(x, copy=False).groupby(person).mean().to_numpy()
    own, other, rival = np.empty(len(x)), np.empty(len(x)), np.empty(len(x), np.int64)
    for rows, block in squared_distances(x, centres):
        own[rows] = block[np.arange(len(block)), person[rows]]
        block[np.arange(len(block)), person[rows]] = np.inf
        other[rows], rival[rows] = block.min(1), block.argmin(1)
    own *= (counts / (counts - 1))[person] ** 2  # As if the image were not in its own mean.

    def portrait(code: int) -> Portrait:
        members = np.flatnonzero(person == code)
        typical = members[own[members].argsort(kind="stable")[: MIN_IMAGES - 1]]
        return {"person": names[code], "images": table.rows.image_id.iloc[typical].tolist()}

    ratios, strays = np.sqrt(own / other.clip(1e-12)), []
    for i in np.argsort(-ratios, kind="stable")[:most]:
        if ratios[i] > 1:
            image, ratio = table.rows.image_id[i], float(ratios[i])
            strays.append(
                Stray(image=image, ratio=ratio, own=portrait(person[i]), other=portrait(rival[i]))
            )

    index, gaps, _ = nearest(centres, centres, 2)
    spread, closeness = np.bincount(person, own) / counts, {}
    for pair, gap in zip(index.tolist(), gaps[:, 1], strict=True):
        closeness[min(pair), max(pair)] = float(np.sqrt(gap / max(spread[pair].mean(), 1e-12)))
    twins = [
        Twins(ratio=closeness[a, b], first=portrait(a), second=portrait(b))
        for a, b in sorted(closeness, key=closeness.__getitem__)[:most]
        if closeness[a, b] < 1
    ]
    return {"strays": strays, "twins": twins}
