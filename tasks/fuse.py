"""Stage: fuse methods on the trials that they share, with weights from validation people."""

from dataclasses import replace

from reid.data.features import FeatureTable
from reid.evaluation.calibration import validation_threshold
from reid.models.card import CARD
from reid.models.fusion import fuse_tables, save_fusion
from reid.settings.schema import FUSION
from reid.storage.files import atomic
from reid.tasks.plans import FusePlan
from reid.workspace.paths import Workspace


def run(plan: FusePlan, workspace: Workspace) -> None:
    trials = fuse_tables([FeatureTable.read(workspace.features(name)) for name in plan.members])
    members = [workspace.model(name) for name in plan.members]
    with atomic(workspace.model(FUSION)) as folder:
        card = replace(
            save_fusion(members, trials[0].scales, folder),
            key=plan.key(*(member / CARD for member in members)),
            threshold=validation_threshold(trials[0].table),
            chosen=[dict(zip(plan.members, trial.weights, strict=True)) for trial in trials],
        ).write(folder)
    table = FeatureTable.concat([trial.table for trial in trials])
    replace(table, model={"digest": card.digest}).write(workspace.features(FUSION))
