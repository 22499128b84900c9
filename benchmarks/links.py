"""`reid link`: how good its groups are on Market-1501, and what a day of tracks costs."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.market import held_out_tracks
from reid.linking.groups import THRESHOLD, LinkQuality, link_groups

WIDTH, CAMERAS, TRACKS_EACH, IMAGES_EACH = 1152, 6, 7, 2


def market_links(path: Path, thresholds: Sequence[float]) -> Iterator[str]:
    table = held_out_tracks(path)
    table = table.take((table.rows.subset != "query").to_numpy())
    rows = table.rows.assign(person_id=pd.Series(dtype="str"))
    yield f"{table.rows.person_id.nunique()} people in {rows.track_id.nunique():,} tracks"
    for threshold in thresholds or [THRESHOLD]:
        for name, given in (("with", rows), ("without", rows.assign(time=np.nan))):
            nothing = pd.Series(index=rows.index, dtype="str")
            groups = link_groups(given, table.embeddings.__getitem__, nothing, (), threshold)
            found = LinkQuality.of(pd.factorize(groups)[0], table.rows)
            yield (
                f"threshold {threshold}, {name} times: IDF1 {found.idf1:.1f}, precision "
                f"{found.precision:.1f}, recall {found.recall:.1f}"
            )


def daily_linking(tracks: int, days: int) -> Iterator[str]:
    """Each day brings new people, and all earlier days are still in the gallery."""
    rng, count = np.random.default_rng(0), tracks * days
    people = tracks // TRACKS_EACH
    day, visitor = np.arange(count) // tracks, rng.integers(people, size=count)
    person, camera = day * people + visitor, rng.integers(CAMERAS, size=count)
    seconds = 1.7e9 + 86400 * day + 40 * visitor + rng.normal(60 * camera, 30)
    track = np.arange(count).repeat(IMAGES_EACH)
    vectors = rng.standard_normal((len(track), WIDTH), np.float32)
    vectors += rng.standard_normal((people * days, WIDTH), np.float32)[person[track]]
    digests = [rng.bytes(32).hex() for _ in track]
    names = {"digest": digests, "track_id": track, "camera_id": camera[track]}
    rows = pd.DataFrame(names | {"person_id": None, "video": None}).astype("str")
    rows, groups = rows.assign(time=seconds[track]), pd.Series(dtype="str")
    for number in range(1, days + 1):
        so_far, started = rows[: number * tracks * IMAGES_EACH], time.process_time()
        groups = link_groups(so_far, vectors.__getitem__, groups.reindex(so_far.index))
        spent, today = time.process_time() - started, day[track][: len(groups)] == number - 1
        truth = so_far.assign(person_id=person[track][: len(groups)])[today]
        idf1 = LinkQuality.of(pd.factorize(groups[today])[0], truth).idf1
        yield f"day {number}: {spent:.1f} processor seconds, at an IDF1 of {idf1:.1f}"
