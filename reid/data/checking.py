"""`reid check` and `reid init`: what the pipeline would make of a source."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reid.data.datasets import open_dataset, recognise
from reid.data.decisions import Decision
from reid.data.intake import Intake, make_split, reading_text, take_in
from reid.data.listing import Contents, read_from_disk
from reid.data.protocol import RULES
from reid.data.sources.archives import is_url, locate
from reid.data.sources.scanning import EmptySourceError
from reid.data.sources.video.folder import ReadOptions
from reid.data.tracks import require_people
from reid.errors import ReidError
from reid.settings.dataset import DatasetSettings

# Detecting people can take hours, so it is left to the pipeline.
LOOKING = ReadOptions(detect=False)


def check_source(
    settings: DatasetSettings,
    people_per_batch: int,
    named: bool = False,
    decisions: Sequence[Decision] = (),
) -> dict[str, Any]:
    """Counts, every problem and the protocol. `usable` is false if training would stop.

    Unless the dataset was `named`, a benchmark is recognised by its folders.
    """
    report: dict[str, Any] = {"images": 0, "people": 0, "cameras": 0, "tracks": 0}
    report |= {"layout": None, "ignored": [], "problems": []}
    try:
        with tempfile.TemporaryDirectory() as cache:
            settings = settings if named else _recognised(settings, Path(cache))
            intake = take_in(open_dataset(settings, LOOKING), Path(cache), decisions=decisions)
            _fill(report, intake, people_per_batch)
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
            listing = open_dataset(settings, LOOKING).listing(Path(cache))
        except EmptySourceError:
            return settings, ""
    listing.require_a_fit()
    text = reading_text(listing.layout, listing.frame(), listing.ignored)
    return settings.model_copy(update={"layout": listing.layout}), text


def _recognised(settings: DatasetSettings, cache: Path) -> DatasetSettings:
    if settings.layout or not isinstance(settings.source, str):
        return settings
    return settings.model_copy(update={"name": recognise(locate(settings.source, cache))})


def _fill(report: dict[str, Any], intake: Intake, people_per_batch: int) -> None:
    dataset = intake.dataset
    report |= intake.counts()
    report["dataset"], report["terms"] = dataset.settings.name, dataset.terms
    report["layout"], report["ignored"] = intake.listing.layout, intake.listing.ignored
    if intake.listing.layout:
        report["reading"] = reading_text(intake.listing.layout, intake.index, report["ignored"])
    report["problems"] = [problem.message for problem in intake.problems]
    report["usable"] = all(problem.kind != "fatal" for problem in intake.problems)
    for key, column in (("by_person", "person_id"), ("by_camera", "camera_id")):
        report[key] = intake.index.groupby(column).size().to_dict()
    if intake.index.empty or any(problem.kind == "undetected" for problem in intake.problems):
        return
    contents = Contents(intake.index, read_from_disk, intake.listing.test_people)
    split = make_split(dataset, contents, intake.official)
    report["protocol"], report["rule"] = split.protocol.label, RULES[split.protocol.rule]
    by_subset = split.rows[split.rows.trial == 0].groupby("subset").person_id
    report["subsets"] = by_subset.agg(people="nunique", images="size").to_dict("index")
    report["scored"] = split.can_score
    require_people(split.fitting(0), people_per_batch)
