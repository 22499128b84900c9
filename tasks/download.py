"""Stage: the source, checked, into the image table."""

import logging

from reid.data.image_table import COLUMNS, ImageTable, rows_digest
from reid.data.intake import open_dataset, take_in
from reid.data.listing import name_all
from reid.data.settings import DatasetSettings
from reid.storage import stamped, write_json
from reid.tasks import paths
from reid.tasks.plan import Plan

log = logging.getLogger(__name__)


def run(plan: Plan) -> None:
    dataset = open_dataset(DatasetSettings(**plan.settings["dataset"]))
    cache, table = paths.home() / paths.SOURCES, ImageTable(paths.IMAGES)
    known = set(table.index.digest)
    intake = take_in(dataset, dataset.locate(cache), cache, known, plan.settings["settle_seconds"])
    intake.require_usable()
    counts = intake.counts()
    log.info(
        "%s: %d images of %d people. %s", dataset.title, *list(counts.values())[:2], dataset.terms
    )
    if intake.problems:
        log.warning("problems that do not stop the run:%s", name_all(intake.problems))
    if not intake.official:
        log.warning("this is not the official %s, and the results will say so", dataset.title)
    table.update(intake.index)
    facts = {
        "title": dataset.title,
        "terms": dataset.terms,
        "official": intake.official,
        "digest": rows_digest(intake.index[COLUMNS]),
        **counts,
        "problems": [problem.message for problem in intake.problems],
        "test_people": intake.test_people,
    }
    write_json(paths.DATASET, stamped(facts))
