"""Stage: the image table into the split table."""

import logging

from reid.data.image_table import ImageTable
from reid.data.intake import make_split, open_dataset
from reid.data.listing import Contents
from reid.data.settings import DatasetSettings
from reid.protocol import RULES
from reid.storage import read_json
from reid.tasks import paths
from reid.tasks.plan import Plan

log = logging.getLogger(__name__)


def run(plan: Plan) -> None:
    facts, table = read_json(paths.DATASET), ImageTable(paths.IMAGES)
    dataset = open_dataset(DatasetSettings(**plan.settings))
    contents = Contents(table.index, facts["test_people"], table.read)
    split = make_split(dataset, contents, facts["official"])
    split.write(paths.SPLITS)
    log.info("%s: %s", split.protocol.label, RULES[split.protocol.rule])
