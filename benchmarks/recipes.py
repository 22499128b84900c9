"""A study's rows as short runs on Market-1501's validation people, for choosing a recipe.

`reid study` runs the same files through the pipeline. Here the number of training people is free of
the number that is scored, so that a small site's run is still measured on 150 people.
"""

import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from benchmarks.market import MARKET, market_split, scores_of_rows
from benchmarks.tracks import as_tracks
from reid.data.listing import read_from_disk
from reid.errors import require_choice
from reid.models.deep.model import NetworkModel
from reid.settings.loading import flatten, resolve
from reid.settings.recipes import Changes
from reid.settings.schema import Settings
from reid.studies.definition import load_study
from reid.training.fit import Examples, fit


@dataclass(frozen=True)
class Site:
    """What training gets.

    people: how many. times: whether tracks have them.
    two_cameras: only two images of each person from each of two cameras.
    """

    people: int
    times: bool = True
    two_cameras: bool = False

    def rows(self, training: pd.DataFrame, labels: str) -> pd.DataFrame:
        if self.two_cameras:
            training = _two_images_on_two_cameras(training)
        chosen = training.person_id.drop_duplicates().sort_values().sample(frac=1, random_state=0)
        kept = training[training.person_id.isin(chosen[: self.people])].reset_index(drop=True)
        rows = as_tracks(kept, labels)
        if self.two_cameras and labels == "tracks":
            rows["track_id"] = kept.groupby(["person_id", "camera_id"], sort=False).ngroup()
            rows["track_id"] = rows.track_id.astype("str")
        return rows if self.times and not self.two_cameras else rows.assign(time=float("nan"))


def row_settings(study_name: str, only: Sequence[str], shared: Changes) -> dict[str, Settings]:
    """`shared` takes the place of the study's own settings, but not of a row's."""
    _, study = load_study(study_name)
    given = {name: value for name, value in shared.items() if value is not None}
    study = study.model_copy(update={"settings": flatten(study.settings) | given})
    rows = study.all_rows()
    for name in only:
        require_choice("--row", name, rows)
    return {
        name: resolve(MARKET | study.changes(rows[name], "market1501")) for name in only or rows
    }


def compare_rows(market: Path, rows: dict[str, Settings], site: Site) -> Iterator[str]:
    """A line for each row, as soon as it is scored."""
    training, validation = market_split(market, "validation")
    for name, settings in rows.items():
        examples = Examples(site.rows(training, settings.dataset.labels), read_from_disk)
        yield f"{name}: {_train_and_score(examples, settings, validation)}"


def _train_and_score(examples: Examples, settings: Settings, validation: pd.DataFrame) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        started = time.process_time()
        fit(examples, settings.training, Path(scratch)).save(model := Path(scratch, "model"))
        minutes = (time.process_time() - started) / 60
        scores = scores_of_rows(validation, NetworkModel(model).embed)
    return f"mAP {scores['mAP']:.1f}, rank-1 {scores['rank1']:.1f}, {minutes:.1f} processor minutes"


def _two_images_on_two_cameras(rows: pd.DataFrame) -> pd.DataFrame:
    busiest = rows.groupby("camera_id").person_id.nunique().nlargest(2).index
    pairs = rows[rows.camera_id.isin(busiest)].groupby(["person_id", "camera_id"]).head(2)
    return pairs[pairs.groupby("person_id").digest.transform("size") == 4]
