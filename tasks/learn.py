"""Stage: fit one metric learner on each trial's reduced LOMO, and embed the held-out images."""

from dataclasses import replace

from reid.data.features import FeatureTable
from reid.data.splits import Split
from reid.evaluation.calibration import validation_threshold
from reid.models.card import CARD
from reid.models.classic.fitting import learn_trial
from reid.models.classic.model import LomoModel
from reid.models.trained_on import TrainedOn
from reid.progress import Progress
from reid.settings.run_names import describe_method
from reid.storage.files import atomic
from reid.tasks.plans import PCA, LearnPlan, settings_of_run
from reid.tracking.runs import method_run
from reid.tracking.store import Store
from reid.workspace.paths import Workspace


def run(plan: LearnPlan, workspace: Workspace) -> None:
    method, split = f"lomo_{plan.learner}", Split.read(workspace.splits)
    key, (label, _) = (
        plan.key(workspace.model(PCA) / CARD),
        describe_method(settings_of_run(workspace), method),
    )
    progress, trials = Progress("trials", len(split.trials)), []
    with method_run(Store(workspace), key, method, label, split.protocol):
        for _, reduced in FeatureTable.read(workspace.features(PCA)).trials():
            learnt = learn_trial(
                reduced,
                plan.candidates,
                folds=plan.folds,
                seed=plan.seed,
                refit=split.refit,
                keep_validation=plan.fused,
            )
            trials.append(learnt)
            progress.advance()

    first, pca = trials[0], LomoModel.load(workspace.model(PCA))
    assert pca.projection is not None
    with atomic(workspace.model(method)) as folder:
        card = replace(
            LomoModel(pca.lomo, first.projection.after(pca.projection)).save(folder),
            key=key,
            threshold=validation_threshold(first.table),
            history=first.projection.history,
            chosen=[trial.learner.model_dump() for trial in trials],
        ).write(folder)
        seen = TrainedOn.of(split.fitting(0), split.protocol.dataset, workspace.source_locations())
        seen.write(folder)
    table = FeatureTable.concat([trial.table for trial in trials])
    replace(table, model={"digest": card.digest}).write(workspace.features(method))
