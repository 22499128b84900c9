"""Two days at a site, through the real commands, on the tracks of Market-1501's training people.

Day one has the first half of the footage and no labels, and its model is promoted by hand. The true
labels then answer the review page. Day two brings the rest, and its night meets the gate.
Market-1501's test people score both models at the end.
"""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import requests

from benchmarks.market import market_rows, market_scores
from benchmarks.tracks import as_tracks
from reid import api
from reid.people.decisions import references
from reid.settings.loading import read_changes
from reid.settings.recipes import Changes
from reid.settings.writing import render_params
from reid.tracking.uris import version_uri

START = pd.Timestamp("2026-03-02T08:00Z").timestamp()
DECISIONS, PORT = 150, 8791
COLUMNS = ["path", "person_id", "camera_id", "track_id", "time", "video", "subset"]


def two_days(market: Path, epochs: tuple[int, int], backbone: str) -> Iterator[str]:
    truth = market_rows(market, "train")
    tracks = _dated(as_tracks(truth))
    start = tracks.groupby("track_id").time.transform("min")
    settings = {"network.backbone": backbone, "network.height": 96, "network.width": 32}
    settings |= {"train.small_share": 0, "nightly.settle_seconds": 0, "nightly.from_champion": True}
    with tempfile.TemporaryDirectory() as scratch:
        manifest, site = Path(scratch, "crops.csv"), Path(scratch, "site")
        tracks[start <= start.median()][COLUMNS].to_csv(manifest, index=False)
        reid_says(Path(scratch), "init", str(site), "--source", str(manifest))
        _set(site, settings | {"train.epochs": epochs[0]})
        yield f"Day one: {reid_says(site, 'nightly', '--once')}"
        reid_says(site, "promote", "1")
        yield _review(site, dict(zip(references(truth), truth.person_id, strict=True)))

        tracks[COLUMNS].to_csv(manifest, index=False)
        _set(site, {"train.epochs": epochs[1]})
        yield f"Day two: {reid_says(site, 'nightly', '--once')}"
        yield reid_says(site, "status")
        with contextlib.chdir(site):
            for version in (1, 2):
                scores = market_scores(market, api.load_model(version_uri(version)).embed)
                yield f"Version {version} on the test people: mAP {scores['mAP']:.1f}"


def reid_says(folder: Path, *arguments: str) -> str:
    command = [sys.executable, "-m", "reid", *arguments]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def _dated(tracks: pd.DataFrame) -> pd.DataFrame:
    """Each camera's sequences follow one another, and all cameras began at once."""
    lengths = tracks.groupby(["camera_id", "video"]).time.max()
    begins = (lengths.groupby("camera_id").cumsum() - lengths).droplevel("camera_id")
    return tracks.assign(time=START + tracks.video.map(begins) + tracks.time, subset=None)


def _set(site: Path, changes: Changes) -> None:
    params = site / "params.yaml"
    params.write_text(render_params(read_changes(params) | changes))


def _review(site: Path, person: dict[str, str]) -> str:
    """Doubtful links and likely ones in turn, through the calls of the review page."""
    command = [sys.executable, "-m", "reid", "serve", "--port", str(PORT)]
    url = f"http://127.0.0.1:{PORT}/api/review"
    with subprocess.Popen(command, cwd=site, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            session = requests.Session()
            session.get(server.stdout.readline().split()[-1])  # Its address has the token.
            for number in range(DECISIONS):
                state = session.get(url, params={"kind": ("likely", "doubtful")[number % 2]}).json()
                pair = {side: state["question"][side] for side in ("first", "second")}
                same = person[pair["first"]] == person[pair["second"]]
                answer = {"choice": "same" if same else "different", **pair}
                session.post(f"{url}/decisions", json=answer).raise_for_status()
            return f"{DECISIONS} decisions give these people: {session.get(url).json()['people']}"
        finally:
            server.terminate()
