"""Stage: the source, checked, into the image table."""

import logging
from pathlib import Path

from reid.data.image_table import COLUMNS, ImageTable, rows_digest
from reid.data.intake import open_dataset, reading_text, take_in
from reid.data.listing import name_all
from reid.data.settings import DatasetSettings
from reid.permissions import closed_bits, restrict
from reid.storage import stamped, write_json
from reid.tasks import paths
from reid.tasks.plan import Plan
from reid.trained_on import place_of

log = logging.getLogger(__name__)


def run(plan: Plan) -> None:
    dataset = open_dataset(DatasetSettings(**plan.settings["dataset"]))
    cache, table = paths.home() / paths.SOURCES, ImageTable(paths.IMAGES)
    known = set(table.index.digest)
    sources = [Path(source).expanduser() for source in dataset.settings.sources]
    _close_workspace(closed_bits(sources))
    intake = take_in(dataset, cache, known, plan.settings["settle_seconds"])
    if sources and not dataset.benchmark:
        files = {*intake.index.path, *intake.listing.files}
        _close_workspace(closed_bits(file for file in files if not file.is_relative_to(cache)))
    intake.require_usable()
    counts = intake.counts()
    log.info(
        "%s: %d images of %d people. %s", dataset.title, *list(counts.values())[:2], dataset.terms
    )
    if intake.listing.layout:
        log.info("%s", reading_text(intake.listing.layout, intake.index, intake.listing.ignored))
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
        "test_people": intake.listing.test_people,
        "ignored": intake.listing.ignored,
        "places": [place_of(source) for source in dataset.settings.sources],
    }
    write_json(paths.DATASET, stamped(facts))


def _close_workspace(bits: int) -> None:
    """Whoever cannot read the source cannot enter the folders that hold what is made from it."""
    folders = [paths.home() / name for name in paths.PRIVATE]
    for folder in folders if bits else ():
        folder.mkdir(parents=True, exist_ok=True)
    restrict(folders, bits)
