"""Whether search verdicts are true: galleries drawn from a table's people, against the others."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from reid.data.datasets.market1501 import DISTRACTOR
from reid.data.features import FeatureTable
from reid.evaluation.calibration import Calibration
from reid.evaluation.neighbours import squared_distances

STRANGERS, DRAWS = 150, 10
# Images, and the people whom they are drawn from.
GALLERIES = [(100, 35), (100, 100), (1_000, 200), (10_000, 600)]


def verdicts(path: Path) -> Iterator[str]:
    table = FeatureTable.read(path).subset("query", "gallery")
    table = table.take((table.rows.person_id != DISTRACTOR).to_numpy())
    for images, people in GALLERIES:
        draws = [_draw(table, images, people, np.random.default_rng(n)) for n in range(DRAWS)]
        matched, printed, found = 100 * np.array(draws, float).T
        gaps = np.abs(printed - found)[~np.isnan(printed)]
        yield (
            f"{images:,} images of up to {people} people\n"
            f"  {matched.mean():.1f}% of strangers match, at worst {matched.max():.1f}%\n"
            f"  {found.mean():.0f}% of known people are found. The share printed in {len(gaps)} "
            f"draws is off by {gaps.mean():.1f} points, at worst {gaps.max():.1f}"
        )


def _draw(
    table: FeatureTable, images: int, people: int, rng: np.random.Generator
) -> tuple[float, float | None, float]:
    """The share of strangers who match, and the printed and true shares of known people found."""
    labels, asks = table.labels(), (table.rows.subset == "query").to_numpy()
    order = rng.permutation(np.unique(labels.person))
    stranger, known = (np.isin(labels.person, ids) for ids in (order[-STRANGERS:], order[:people]))
    rows = rng.permutation(np.flatnonzero(known & ~asks))[:images]
    gallery = table.embeddings[rows]
    threshold = Calibration.measure(gallery, labels[rows], np.ones(len(rows), bool)).threshold()
    assert threshold is not None

    def near(queries: np.ndarray) -> np.ndarray:
        blocks = squared_distances(table.embeddings[queries], gallery)
        return np.concatenate([block < threshold.distance**2 for _, block in blocks])

    _, match = labels[known & asks].against(labels[rows])
    found = (near(known & asks) & match).any(1)[match.any(1)]
    return near(stranger).any(1).mean(), threshold.true_match_rate, found.mean()
