"""A gallery of a million generated embeddings: scoring it, and searching it through FAISS."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import Contest, Measured, isolated, same_scores, timed
from reid.data.features import FeatureTable
from reid.data.protocol import Protocol
from reid.evaluation.neighbours import nearest
from reid.evaluation.scores import Sides, evaluate
from reid.search.index import build_index

QUERIES, WIDTH, IMAGES_EACH, CAMERAS = 3368, 256, 20, 6
CHECKED, SEARCHED, TOP = 20, 500, 10


def large_gallery(size: int) -> Iterator[Contest]:
    with tempfile.TemporaryDirectory() as folder:
        isolated(_generate, path := Path(folder, "features.parquet"), size)
        ours, theirs = isolated(_score, path), isolated(_product, path)
        work = f"Reading and scoring {QUERIES:,} × {size:,}, at {ours.answer['mAP']:.1f} mAP"
        yield Contest(work, "the product alone", ours, theirs, *same_scores(ours, theirs, 0.01))

        (build, ours), theirs = isolated(_faiss, path), isolated(_scan, path)
        recall = np.mean([np.isin(b, a) for a, b in zip(ours.answer, theirs.answer, strict=True)])
        first = np.mean(ours.answer[:, 0] == theirs.answer[:, 0])
        work = f"{SEARCHED} searches through FAISS, after {build.seconds:.0f} s to build its index"
        words = f"{recall:.1%} of the {TOP} nearest are found, and {first:.1%} of the nearest"
        yield Contest(work, "the exact scan", ours, theirs, bool(recall > 0.9), words)


def _generate(path: Path, size: int) -> None:
    """People differ along a few directions more than along the rest, as in real embeddings."""
    rng = np.random.default_rng(0)
    people = size // IMAGES_EACH
    person = np.concatenate([rng.integers(people, size=QUERIES), rng.permutation(size) % people])
    x = rng.standard_normal((len(person), WIDTH), np.float32)
    x += rng.standard_normal((people, WIDTH), np.float32)[person]
    x *= np.exp(-np.arange(WIDTH) / 80, dtype=np.float32)
    ids = {
        "image_id": np.arange(len(person)),
        "person_id": person,
        "camera_id": rng.integers(CAMERAS, size=len(person)),
        "subset": np.repeat(["query", "gallery"], [QUERIES, size]),
    }
    FeatureTable(pd.DataFrame(ids).astype("str"), x, Protocol("generated", "generated")).write(path)


def _score(path: Path) -> Measured:
    def scores(results: pd.DataFrame) -> dict[str, float]:
        return {"mAP": 100 * results.ap.mean(), "sampled mAP": 100 * results.ap[:CHECKED].mean()}

    return timed(lambda: evaluate(FeatureTable.read(path)), answer=scores)


def _product(path: Path) -> Measured:
    sides = Sides.of(FeatureTable.read(path))
    queries, gallery = sides.queries.embeddings, sides.gallery.embeddings
    out = np.ones((len(queries), 8192), np.float32)

    def work() -> None:
        for start in range(0, len(gallery), out.shape[1]):
            block = gallery[start : start + out.shape[1]]
            np.matmul(queries, block.T, out=out[:, : len(block)])

    def by_sorting(_: None) -> dict[str, float]:
        norms, precisions = np.einsum("ij,ij->i", gallery, gallery), []
        for i in range(CHECKED):
            order = np.argsort(norms - 2 * (gallery @ queries[i]))
            same = sides.g.person[order] == sides.q.person[i]
            ranks = 1 + np.flatnonzero(same[~same | (sides.g.group[order] != sides.q.group[i])])
            precisions.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
        return {"sampled mAP": 100 * float(np.mean(precisions))}

    return timed(work, answer=by_sorting)


def _faiss(path: Path) -> tuple[Measured, Measured]:
    sides = Sides.of(FeatureTable.read(path))
    indexes = []
    build = timed(lambda: indexes.append(build_index(sides.gallery.embeddings)))
    return build, timed(lambda: indexes[0].search(sides.queries.embeddings[:SEARCHED], TOP)[1])


def _scan(path: Path) -> Measured:
    sides = Sides.of(FeatureTable.read(path))
    return timed(
        lambda: nearest(sides.queries.embeddings[:SEARCHED], sides.gallery.embeddings, TOP)[0]
    )
