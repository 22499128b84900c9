"""Stage: the source, checked, into the image table and the identity table."""

import logging

from reid.data.datasets import open_dataset
from reid.data.decisions import read_decisions, write_decisions
from reid.data.identities import write_identities
from reid.data.image_table import ImageTable
from reid.data.intake import Intake, reading_text, take_in
from reid.data.listing import name_all
from reid.data.sources.video.folder import ReadOptions
from reid.storage.files import write_json
from reid.storage.versions import stamped
from reid.tasks.plans import DownloadPlan
from reid.workspace.paths import Workspace
from reid.workspace.privacy import close_like

log = logging.getLogger(__name__)


def run(plan: DownloadPlan, workspace: Workspace) -> None:
    dataset = open_dataset(plan.dataset, ReadOptions(plan.video, plan.settle_seconds))
    cache, table = workspace.shared("sources"), ImageTable(workspace.images)
    decisions = read_decisions(workspace.decision_logs)
    close_like(workspace, plan.dataset.local_sources)
    intake = take_in(dataset, cache, set(table.index.digest), decisions)
    if not dataset.benchmark:
        files = {*intake.index.path, *intake.listing.files}
        close_like(workspace, (file for file in files if not file.is_relative_to(cache)))
    intake.require_usable()
    _tell(intake)
    table.update(intake.index)
    write_identities(workspace.identities, intake.index)
    write_decisions(workspace.versioned_decisions, decisions)
    write_json(workspace.dataset, stamped(intake.facts()))


def _tell(intake: Intake) -> None:
    dataset, listing, counts = intake.dataset, intake.listing, intake.counts()
    size = "{images} images of {people} people".format(**counts)
    if counts["unlabelled"]:
        size = "{images} images, {unlabelled} unlabelled; {people} people, {tracks} tracks".format(
            **counts
        )
    log.info("%s: %s. %s", dataset.title, size, dataset.terms)
    if listing.layout:
        log.info("%s", reading_text(listing.layout, intake.index, listing.ignored))
    if intake.problems:
        log.warning("problems that do not stop the run:%s", name_all(intake.problems))
    if not intake.official:
        log.warning("this is not the official %s, and the results will say so", dataset.title)
