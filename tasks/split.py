"""Stage: the identity table into the split table."""

import logging

from reid.data.datasets import open_dataset
from reid.data.identities import read_identities
from reid.data.image_table import ImageTable
from reid.data.listing import Contents
from reid.data.protocol import RULES
from reid.record.facts import DatasetFacts
from reid.record.splitting import make_split
from reid.storage.files import read_json
from reid.tasks.plans import SplitPlan
from reid.workspace.paths import Workspace

log = logging.getLogger(__name__)


def run(plan: SplitPlan, workspace: Workspace) -> None:
    facts: DatasetFacts = read_json(workspace.dataset)
    index = read_identities(workspace.identities)
    read = ImageTable(workspace.images).read
    contents = Contents(index, read, facts["test_people"], facts["different"])
    split = make_split(open_dataset(plan.dataset), contents, facts["official"])
    split.write(workspace.splits)
    log.info("%s: %s", split.protocol.label, RULES[split.protocol.rule])
    if reserved := len(split.select(0, ["reserve"])):
        log.info(
            "%d unlabelled images are kept out of training, for held-out people's sake",
            reserved,
        )
