"""Stage: the source into the record, and a snapshot of that into `data/`."""

import logging

from reid.data.datasets import open_dataset
from reid.data.identities import write_identities
from reid.data.listing import name_all
from reid.data.sources.video.folder import ReadOptions
from reid.record.archive import Archive, home_dataset
from reid.record.intake import Intake, reading_text
from reid.retention.erasing import sweep
from reid.storage.files import write_json
from reid.storage.versions import stamped
from reid.tasks.plans import DownloadPlan
from reid.workspace.paths import Workspace

log = logging.getLogger(__name__)


def run(plan: DownloadPlan, workspace: Workspace) -> None:
    dataset = open_dataset(plan.dataset, ReadOptions(plan.video, plan.settle_seconds))
    archive = Archive.of(workspace, dataset)
    with archive.lock:
        try:
            intake = archive.take_in(dataset)
        finally:  # Crops expire also while the source is at fault.
            home = dataset if workspace.root == workspace.home else home_dataset(workspace)
            sweep(workspace, home.settings.keep_days)
        intake.require_usable()
        archive.write_snapshot()
    _tell(intake, plan.dataset.timezone)
    write_identities(workspace.identities, intake.index)
    write_json(workspace.dataset, stamped(intake.facts()))


def _tell(intake: Intake, zone: str) -> None:
    dataset, reading, counts = intake.dataset, intake.record.reading, intake.counts()
    size = "{images} images of {people} people".format(**counts)
    if counts["unlabelled"]:
        size = "{images} images, {unlabelled} unlabelled; {people} people, {tracks} tracks".format(
            **counts
        )
    log.info("%s: %s. %s", dataset.title, size, dataset.terms)
    if reading.layout:
        log.info("%s", reading_text(reading, intake.index, zone))
    if intake.problems:
        log.warning("problems that do not stop the run:%s", name_all(intake.problems))
    if not intake.official:
        log.warning("this is not the official %s, and the results will say so", dataset.title)
