"""`reid check` and `reid init`: what the pipeline would make of a source."""

import tempfile
from pathlib import Path
from typing import Any

from reid.data.custom.layouts import EmptySourceError
from reid.data.intake import make_split, open_dataset, reading_text, recognise, take_in
from reid.data.listing import Contents
from reid.data.settings import DatasetSettings
from reid.data.sources import is_url, locate
from reid.deep.sampler import require_people
from reid.errors import ReidError
from reid.protocol import RULES


def check_source(
    settings: DatasetSettings, people_per_batch: int, named: bool = False
) -> dict[str, Any]:
    """Counts, every problem and the protocol. `usable` is false if training would stop.

    Unless the dataset was `named`, a benchmark is recognised by its folders.
    """
    report: dict[str, Any] = {"images": 0, "people": 0, "cameras": 0, "tracks": 0}
    report |= {"layout": None, "ignored": [], "problems": []}
    try:
        with tempfile.TemporaryDirectory() as cache:
            settings = settings if named else _recognised(settings, Path(cache))
            _fill(report, settings, people_per_batch, Path(cache))
    except ReidError as error:
        report["problems"].insert(0, str(error))
        report["usable"] = False
    return report


def settle_reading(settings: DatasetSettings, named: bool) -> tuple[DatasetSettings, str]:
    """The settings with the dataset and the layout filled in, and the reading in words.

    A URL is not downloaded for this, and a folder that is still empty is left for later.
    """
    if not settings.sources or any(map(is_url, settings.sources)):
        return settings, ""
    with tempfile.TemporaryDirectory() as cache:
        settings = settings if named else _recognised(settings, Path(cache))
        if settings.name != "custom":
            return settings, ""
        try:
            listing = open_dataset(settings).listing(Path(cache))
        except EmptySourceError:
            return settings, ""
    listing.require_labels()
    text = reading_text(listing.layout, listing.frame(), listing.ignored)
    return settings.model_copy(update={"layout": listing.layout}), text


def _recognised(settings: DatasetSettings, cache: Path) -> DatasetSettings:
    if settings.layout or not isinstance(settings.source, str):
        return settings
    return settings.model_copy(update={"name": recognise(locate(settings.source, cache))})


def _fill(report: dict[str, Any], settings: DatasetSettings, per_batch: int, cache: Path) -> None:
    dataset = open_dataset(settings)
    intake = take_in(dataset, cache)
    report |= intake.counts()
    report["dataset"], report["terms"] = dataset.settings.name, dataset.terms
    report["layout"], report["ignored"] = intake.listing.layout, intake.listing.ignored
    if intake.listing.layout:
        report["reading"] = reading_text(intake.listing.layout, intake.index, report["ignored"])
    report["problems"] = [problem.message for problem in intake.problems]
    report["usable"] = all(problem.kind != "fatal" for problem in intake.problems)
    for key, column in (("by_person", "person_id"), ("by_camera", "camera_id")):
        report[key] = intake.index.groupby(column).size().to_dict()
    if intake.index.empty:
        return
    contents = Contents.on_disk(intake.index, intake.listing.test_people)
    split = make_split(dataset, contents, intake.official)
    report["protocol"], report["rule"] = split.protocol.label, RULES[split.protocol.rule]
    by_subset = split.rows[split.rows.trial == 0].groupby("subset").person_id
    report["subsets"] = by_subset.agg(people="nunique", images="size").to_dict("index")
    training = split.fitting(0)
    require_people(training.person_id.nunique(), len(training), per_batch)
