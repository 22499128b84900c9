"""Looking behind the scores: example retrievals, camera pairs and likely labelling mistakes."""

from typing import Any

import numpy as np
import pandas as pd

from reid.retrieval.features import FeatureTable
from reid.retrieval.neighbours import nearest, squared_distances
from reid.retrieval.ranking import rank_embeddings
from reid.retrieval.scores import Sides

EXAMPLES, SHOWN, MOST_CAMERAS, MOST_SUSPECTS, MIN_IMAGES = 4, 10, 16, 8, 3
MOST_QUERIES = 5000
Findings = list[dict[str, Any]]


def examples(sides: Sides, results: pd.DataFrame) -> dict[str, Findings]:
    """The queries with the highest and the lowest AP, one a person, and what they retrieved."""
    ordered = results[results["first"] > 0].sort_values("ap", ascending=False, kind="stable")
    position = {name: n for n, name in enumerate(sides.queries.rows.image_id)}

    def retrieval(image_id: str, ap: float, first: int) -> dict[str, Any]:
        i = position[image_id]
        same = sides.g.person == sides.q.person[i]
        match = same & (sides.g.group != sides.q.group[i]) & (sides.g.group >= 0)
        query = sides.queries.embeddings[[i]]
        [found], _, _ = nearest(query, sides.gallery.embeddings, SHOWN + int(same.sum()))
        shown = found[(match | ~same)[found]][:SHOWN]
        names = sides.gallery.rows.image_id.iloc[shown].tolist()
        person = sides.queries.rows.person_id[i]
        return {
            "query": image_id, "person": person, "ap": 100 * ap, "first": first,
            "found": list(zip(names, match[shown].tolist(), strict=True)),
        }  # fmt: skip

    def chosen(rows: pd.DataFrame) -> Findings:
        top = rows.drop_duplicates("person_id").head(EXAMPLES)
        return [retrieval(*row) for row in top[["image_id", "ap", "first"]].to_numpy().tolist()]

    return {"best": chosen(ordered), "worst": chosen(ordered[::-1])}


def camera_pairs(sides: Sides) -> Findings:
    """Scores of each camera's queries against each other camera's gallery alone."""
    # Ranking all of a large set's queries again would double the evaluation's time.
    sample = np.sort(np.random.default_rng(0).permutation(len(sides.queries))[:MOST_QUERIES])
    queries, q = sides.queries.take(sample), sides.q[sample]
    asking, answering = queries.rows.camera_id, sides.gallery.rows.camera_id
    cameras = sorted(pd.concat([asking, answering]).value_counts().index[:MOST_CAMERAS])
    pairs = []
    for there in set(cameras) & set(answering):
        seen = (answering == there).to_numpy()
        gallery = sides.gallery.embeddings[seen]
        ranks = rank_embeddings(queries.embeddings, gallery, q, sides.g[seen])
        for here in cameras:
            if (scored := (asking == here).to_numpy() & (ranks.first > 0)).any():
                rank1, ap = (ranks.first[scored] == 1).mean(), ranks.ap[scored].mean()
                scores = {"rank1": 100 * rank1, "mAP": 100 * ap, "queries": int(scored.sum())}
                pairs.append({"query": here, "gallery": there, **scores})
    return sorted(pairs, key=lambda pair: (pair["query"], pair["gallery"]))


def suspects(table: FeatureTable) -> dict[str, Findings]:
    """Images nearer to another person than to their own, and people nearer than their own images.

    Both use each person's mean embedding, so only people with a few images take part.
    """
    table = table.take(
        (table.rows.groupby("person_id").image_id.transform("size") >= MIN_IMAGES).to_numpy()
    )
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

    def portrait(code: int) -> dict[str, Any]:
        members = np.flatnonzero(person == code)
        typical = members[own[members].argsort(kind="stable")[: MIN_IMAGES - 1]]
        return {"person": names[code], "images": table.rows.image_id.iloc[typical].tolist()}

    ratio = np.sqrt(own / other.clip(1e-12))
    strays = [
        {"image": table.rows.image_id[i], "ratio": float(ratio[i]),
         "own": portrait(person[i]), "other": portrait(rival[i])}
        for i in np.argsort(-ratio, kind="stable")[:MOST_SUSPECTS] if ratio[i] > 1
    ]  # fmt: skip
    index, gap, _ = nearest(centres, centres, 2)
    spread = np.bincount(person, own) / counts
    pairs = {
        (min(pair), max(pair)): float(np.sqrt(d / max(spread[pair].mean(), 1e-12)))
        for pair, d in zip(index.tolist(), gap[:, 1], strict=True)
    }
    twins = [
        {"ratio": pairs[a, b], "first": portrait(a), "second": portrait(b)}
        for a, b in sorted(pairs, key=pairs.__getitem__)[:MOST_SUSPECTS]
        if pairs[a, b] < 1
    ]
    return {"strays": strays, "twins": twins}
