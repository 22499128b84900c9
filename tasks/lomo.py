"""Stage: LOMO, streamed through a PCA that is fitted on each trial's training images."""

from dataclasses import replace

from reid.data.features import FeatureTable
from reid.data.image_table import ImageTable
from reid.data.splits import Split
from reid.models.classic.fitting import reduce_trial
from reid.storage.files import atomic
from reid.tasks.plans import PCA, LomoPlan
from reid.workspace.paths import Workspace


def run(plan: LomoPlan, workspace: Workspace) -> None:
    split, images, tables = Split.read(workspace.splits), ImageTable(workspace.images), []
    for trial in split.trials:
        model, table = reduce_trial(split, trial, images.read, plan.lomo)
        tables.append(table)
        if trial == 0:
            with atomic(workspace.model(PCA)) as folder:
                replace(model.save(folder), key=plan.key(workspace.splits)).write(folder)
    FeatureTable.concat(tables).write(workspace.features(PCA))
