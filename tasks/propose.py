"""Stage: the pairs that are most worth a reviewer's look, by each method's embeddings."""

import logging

import pandas as pd

from reid.data.features import FeatureTable
from reid.data.splits import Split
from reid.review.proposals import propose
from reid.storage.tables import write_frame
from reid.tasks.plans import ProposePlan
from reid.workspace.paths import Workspace

log = logging.getLogger(__name__)


def run(plan: ProposePlan, workspace: Workspace) -> None:
    different, parts = Split.read(workspace.splits).different, []
    for method in plan.methods:
        _, table = next(FeatureTable.read(workspace.features(method)).trials())
        parts.append(propose(table, different, plan.link_threshold).assign(method=method))
    proposals = pd.concat(parts, ignore_index=True)
    write_frame(workspace.proposals, proposals, {})
    log.info("%d pairs to look at on the review page of `reid serve`", len(proposals))
