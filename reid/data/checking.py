"""`reid check`: what the pipeline would make of a source."""

import tempfile
from pathlib import Path
from typing import Any

from reid.data.intake import make_split, open_dataset, recognise, take_in
from reid.data.listing import Contents
from reid.data.settings import DatasetSettings
from reid.data.sources import locate
from reid.deep.sampler import require_people
from reid.errors import ReidError
from reid.protocol import RULES


def check_source(source: str, name: str | None, people_per_batch: int) -> dict[str, Any]:
    """Counts, every problem and the protocol. `usable` is false if training would stop."""
    report: dict[str, Any] = {"images": 0, "people": 0, "cameras": 0, "problems": []}
    try:
        with tempfile.TemporaryDirectory() as cache:
            _fill(report, source, name, people_per_batch, Path(cache))
    except ReidError as error:
        report["problems"].insert(0, str(error))
        report["usable"] = False
    return report


def _fill(
    report: dict[str, Any], source: str, name: str | None, per_batch: int, cache: Path
) -> None:
    root = locate(source, cache)
    dataset = open_dataset(DatasetSettings(name=name or recognise(root), source=source))
    intake = take_in(dataset, root, cache)
    report |= intake.counts()
    report["dataset"], report["terms"] = dataset.settings.name, dataset.terms
    report["problems"] = [problem.message for problem in intake.problems]
    report["usable"] = all(problem.kind != "fatal" for problem in intake.problems)
    for key, column in (("by_person", "person_id"), ("by_camera", "camera_id")):
        report[key] = intake.index.groupby(column).size().to_dict()
    if intake.index.empty:
        return
    split = make_split(dataset, Contents.on_disk(intake.index, intake.test_people), intake.official)
    report["protocol"], report["rule"] = split.protocol.label, RULES[split.protocol.rule]
    by_subset = split.rows[split.rows.trial == 0].groupby("subset").person_id
    report["subsets"] = by_subset.agg(people="nunique", images="size").to_dict("index")
    training = split.fitting(0)
    require_people(training.person_id.nunique(), len(training), per_batch)
