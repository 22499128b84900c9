"""Looking behind the scores: example retrievals, and scores by camera pair."""

import numpy as np
import pandas as pd

from reid.evaluation.neighbours import nearest
from reid.evaluation.ranking import rank_embeddings
from reid.evaluation.scores import Sides
from reid.evaluation.shapes import CameraPair, Findings, Retrieval

EXAMPLES, SHOWN, MOST_CAMERAS = 4, 10, 16
MOST_QUERIES = 5000


def examples(sides: Sides, results: pd.DataFrame) -> Findings:
    """The queries with the highest and the lowest AP, one a person, and what they retrieved."""
    ordered = results[results["first"] > 0].sort_values("ap", ascending=False, kind="stable")
    position = {name: n for n, name in enumerate(sides.queries.rows.image_id)}

    def retrieval(image_id: str, ap: float, first: int) -> Retrieval:
        i = position[image_id]
        [same], [match] = sides.q[np.array([i])].against(sides.g)
        query = sides.queries.embeddings[[i]]
        [found], _, _ = nearest(query, sides.gallery.embeddings, SHOWN + int(same.sum()))
        shown = found[(match | ~same)[found]][:SHOWN]
        names = sides.gallery.rows.image_id.iloc[shown].tolist()
        person = sides.queries.rows.person_id[i]
        return {
            "query": image_id,
            "person": person,
            "ap": 100 * ap,
            "first": first,
            "found": list(zip(names, match[shown].tolist(), strict=True)),
        }

    def chosen(rows: pd.DataFrame) -> list[Retrieval]:
        top = rows.drop_duplicates("person_id").head(EXAMPLES)
        return [retrieval(*row) for row in top[["image_id", "ap", "first"]].to_numpy().tolist()]

    return {"best": chosen(ordered), "worst": chosen(ordered[::-1])}


def camera_pairs(sides: Sides) -> list[CameraPair]:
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
                count = int(scored.sum())
                pairs.append(
                    CameraPair(
                        query=here, gallery=there, rank1=100 * rank1, mAP=100 * ap, queries=count
                    )
                )
    return sorted(pairs, key=lambda pair: (pair["query"], pair["gallery"]))
