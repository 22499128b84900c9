"""`reid check` and `reid init`: what the pipeline would make of a source."""

import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from reid.data.datasets import open_dataset, recognise
from reid.data.protocol import RULES
from reid.data.sources.archives import is_url, locate
from reid.data.sources.scanning import EmptySourceError
from reid.data.sources.video.folder import ReadOptions
from reid.data.tracks import require_people
from reid.errors import ReidError
from reid.record.archive import Archive
from reid.record.facts import CheckReport
from reid.record.intake import Intake, Past, list_sources, reading_text, take_in
from reid.record.splitting import batch_people, make_split
from reid.record.state import Reading, Record, recorded
from reid.settings.dataset import DatasetSettings
from reid.settings.video import VideoSettings

# Detecting people can take hours, so it is left to the pipeline.
LOOKING = ReadOptions(detect=False)


def check_source(
    settings: DatasetSettings,
    people_per_batch: int,
    named: bool = False,
    archive: Archive | None = None,
    video: VideoSettings | None = None,
) -> CheckReport:
    """Counts, every problem and the protocol. `usable` is false if training would stop.

    Unless the dataset was `named`, a benchmark is recognised by its folders. A workspace's own
    source is read as its runs read it: with its `archive`, which is not changed, and its `video`.
    """
    report: CheckReport = {"images": 0, "people": 0, "cameras": 0, "tracks": 0}
    report |= {"layout": None, "ignored": [], "problems": []}
    try:
        with tempfile.TemporaryDirectory() as cache:
            settings = settings if named else _recognised(settings, Path(cache))
            dataset = open_dataset(settings, replace(LOOKING, video=video or LOOKING.video))
            intake = take_in(dataset, Path(cache), archive.past() if archive else Past())
            _fill(report, intake, people_per_batch, archive)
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
            dataset = open_dataset(settings, LOOKING)
            listings = list_sources(dataset, Path(cache), Record())
        except EmptySourceError:
            return settings, ""
    reading = Reading.of(listings, {prefix: prefix for prefix in dataset.prefixes}, "")
    frames = [x.frame().assign(source=p) for x, p in zip(listings, dataset.prefixes, strict=True)]
    rows = Record(recorded(pd.concat(frames).assign(digest=None)), reading=reading).current()
    text = reading_text(reading, rows, settings.timezone)
    return settings.model_copy(update={"layout": reading.layout}), text


def _recognised(settings: DatasetSettings, cache: Path) -> DatasetSettings:
    if settings.layout or not isinstance(settings.source, str):
        return settings
    return settings.model_copy(update={"name": recognise(locate(settings.source, cache))})


def _fill(
    report: CheckReport, intake: Intake, people_per_batch: int, archive: Archive | None
) -> None:
    dataset, reading = intake.dataset, intake.record.reading
    report |= {**intake.counts()}
    report["dataset"], report["terms"] = dataset.settings.name, dataset.terms
    report["layout"], report["ignored"] = reading.layout, reading.ignored
    if reading.layout:
        report["reading"] = reading_text(reading, intake.index, dataset.settings.timezone)
    report["problems"] = [problem.message for problem in intake.problems]
    report["usable"] = all(problem.kind != "fatal" for problem in intake.problems)
    report["by_person"] = _images_by(intake.index.person_id)
    report["by_camera"] = _images_by(intake.index.camera_id)
    if intake.index.empty or any(problem.kind == "undetected" for problem in intake.problems):
        return
    split = make_split(
        dataset, intake.contents(archive.images() if archive else None), intake.official
    )
    report["protocol"], report["rule"] = split.protocol.label, RULES[split.protocol.rule]
    by_subset = split.rows[split.rows.trial == 0].groupby("subset").person_id
    report["subsets"] = {
        str(subset): {"people": people.nunique(), "images": len(people)}
        for subset, people in by_subset
    }
    report["scored"] = split.can_score
    require_people(split.fitting(0), batch_people(split.fitting(0), split, people_per_batch))


def _images_by(ids: "pd.Series[str]") -> dict[str, int]:
    return {str(name): count for name, count in ids.value_counts().sort_index().items()}
