"""Three nights of new tracks, from a model that has seen only other people of Market-1501."""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.market import market_rows, market_scores
from benchmarks.tracks import as_tracks
from reid import api
from reid.data.listing import read_from_disk
from reid.data.splits import hashed_sample
from reid.settings.loading import resolve
from reid.settings.writing import render_params
from reid.training.fit import Examples, fit

NIGHTS = 3
# The shares of the training people who keep their labels. The others arrive as tracks.
LABELLED = {"first model": 0.2, "gate": 0.1, "test": 0.02}
SMALL = {
    "network.backbone": "resnet16",
    "network.height": 128,
    "network.width": 64,
    "train.small_share": 0,
}
COLUMNS = ["path", "person_id", "camera_id", "track_id", "time", "video", "subset"]


def nights(market: Path, epochs: int) -> Iterator[str]:
    """Each night brings a third more of the tracks. Market's test people score only at the end."""
    parts = _shared_out(market_rows(market.resolve(), "train"))
    held_out = pd.concat(parts[subset].assign(subset=subset) for subset in ("gate", "test"))
    tracks = as_tracks(parts["tracks"])
    order = tracks.groupby("track_id").time.transform("min").rank(method="dense", pct=True)
    settings = {**SMALL, "train.epochs": epochs}
    with tempfile.TemporaryDirectory() as scratch:
        first, manifest, site = (Path(scratch, name) for name in ("first", "crops.csv", "site"))
        examples = Examples(parts["first model"], read_from_disk)
        fit(examples, resolve(settings).training, Path(scratch, "work")).save(first)
        reid_says(Path(scratch), "init", str(site))
        source = {"dataset.name": "custom", "dataset.source": str(manifest)}
        nightly = {"nightly.from_champion": True, "nightly.settle_seconds": 0}
        (site / "params.yaml").write_text(render_params(settings | source | nightly))
        reid_says(site, "promote", str(first))
        for night in range(1, NIGHTS + 1):
            arrived = tracks[order <= night / NIGHTS]
            pd.concat([held_out, arrived])[COLUMNS].to_csv(manifest, index=False)
            yield f"Night {night}, with {arrived.track_id.nunique():,} tracks:"
            yield reid_says(site, "nightly", "--once")
        with contextlib.chdir(site):
            for name, model in (
                ("first model", api.load_model(first)),
                ("champion", api.load_model()),
            ):
                scores = market_scores(market, model.embed)
                yield f"The {name} on the test people: mAP {scores['mAP']:.1f}"


def _shared_out(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    parts, everyone = {}, rows.person_id.nunique()
    for name, share in LABELLED.items():
        share *= everyone / rows.person_id.nunique()
        chosen = rows.person_id.isin(hashed_sample(rows.person_id, share, name))
        parts[name], rows = rows[chosen].reset_index(drop=True), rows[~chosen]
    return parts | {"tracks": rows.reset_index(drop=True)}


def reid_says(folder: Path, *arguments: str) -> str:
    command = [sys.executable, "-m", "reid", *arguments]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout
