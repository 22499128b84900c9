"""Whether search verdicts are true: galleries drawn from a table's people, against the others."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.market import held_out_tracks
from reid.data.features import FeatureTable
from reid.data.tracks import track_codes
from reid.evaluation.calibration import FALSE_MATCH_RATE, Calibration
from reid.evaluation.track_means import TrackMeans

DRAWS, STRANGERS = 10, 0.2
SIZES = (100, 1_000, 10_000)
IMAGES_A_PERSON = 3  # At least, so that a small gallery has people who can be found.


def verdicts(path: Path) -> Iterator[str]:
    table = held_out_tracks(path)
    for size in SIZES:
        draws = [_draw(table, size, np.random.default_rng(n)) for n in range(DRAWS)]
        images, matched, printed, found = np.array(draws, float).T
        yield (
            f"{images.mean():,.0f} images: {matched.mean():.1%} of strangers match, at worst "
            f"{matched.max():.1%}. {found.mean():.1%} of known people are found from one picture, "
            f"and a search says {np.nanmean(printed):.1%}."
        )


def _draw(
    table: FeatureTable, size: int, rng: np.random.Generator
) -> tuple[int, float, float | None, float]:
    """The gallery's size, the share of strangers who match, and the printed and true shares of
    known people who have a right match on another camera.
    """
    labels, asks = table.labels(), (table.rows.subset == "query").to_numpy()
    if not asks.any():  # Validation people have no queries, so each camera gives one of each.
        asks = ~table.rows.duplicated(["person_id", "camera_id"]).to_numpy()
    order = rng.permutation(np.unique(labels.person))
    strangers, others = np.split(order, [int(STRANGERS * len(order))])
    known = np.isin(labels.person, others[: size // IMAGES_A_PERSON])
    chosen = rng.permutation(np.flatnonzero(known & ~asks))[:size]
    gallery = table.take(chosen)
    calibration = Calibration.of(gallery)
    tracks = TrackMeans(gallery.embeddings, track_codes(gallery.rows))
    means = tracks.of(np.arange(len(tracks)))

    def matches(rows: np.ndarray) -> np.ndarray:
        queries = table.embeddings[rows]
        squares = (queries**2).sum(1)[:, None] - 2 * queries @ means.T + (means**2).sum(1)
        limits = [calibration.threshold(FALSE_MATCH_RATE, b) for b in tracks.background(queries)]
        return squares < np.array([limit.distance**2 if limit else 0 for limit in limits])[:, None]

    _, right = labels[known & asks].against(labels[chosen][tracks.first_rows])
    found = (matches(known & asks) & right).any(1)[right.any(1)].mean()
    printed = calibration.threshold(FALSE_MATCH_RATE, 1)
    false_matches = matches(np.isin(labels.person, strangers) & asks).any(1).mean()
    return len(gallery), false_matches, printed.true_match_rate if printed else None, found
