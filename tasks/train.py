"""Stage: train the network's weights, once for each of its trials."""

import logging
from contextlib import ExitStack

from filelock import FileLock

from reid.arrays import Ints
from reid.data.image_table import ImageTable
from reid.data.splits import Split
from reid.models.card import trial_folder
from reid.record.splitting import batch_people
from reid.settings.run_names import describe_method
from reid.settings.schema import NETWORK
from reid.settings.training import HARDWARE, Training
from reid.storage.digests import digest_of
from reid.storage.files import atomic
from reid.tasks.plans import WEIGHTS, TrainPlan, settings_of_run
from reid.tracking.runs import method_run
from reid.tracking.store import Store
from reid.tracking.uris import model_folder
from reid.training.fit import Examples, fit
from reid.training.loop import History
from reid.workspace.paths import Workspace

log = logging.getLogger(__name__)


def run(plan: TrainPlan, workspace: Workspace) -> None:
    settings, store = settings_of_run(workspace), Store(workspace)
    split = Split.read(workspace.splits)
    training, key = plan.training.on_hardware_of(settings.train), plan.key(workspace.splits)
    work, locations = workspace.checkpoints / key[:16], tuple(workspace.source_locations())
    label, _ = describe_method(settings, NETWORK)
    with ExitStack() as stack:
        stack.enter_context(FileLock(work / "lock"))
        run_key = digest_of([key, settings.inference])
        run = stack.enter_context(method_run(store, run_key, NETWORK, label, split.protocol))
        run.log_params({f"train.{name}": getattr(training.train, name) for name in HARDWARE})
        output, start = stack.enter_context(atomic(workspace.model(WEIGHTS))), None
        if training.train.start_from:
            start = stack.enter_context(model_folder(store, training.train.start_from))

        def log_curves(history: History, groups: Ints) -> None:
            run.log_curves(NETWORK, history)  # Only the first trial's: later ones add no rows.

        for trial in split.trials[: training.train.trials]:
            rows = split.fitting(trial, training.train.refit)
            read = ImageTable(workspace.images).read
            examples = Examples(rows, read, split.protocol.dataset, locations, split.different)
            job = workspace.shared("job")
            batch = batch_people(rows, split, training.train.people_per_batch)
            fitted = fit(
                examples,
                _with_batch(training, batch),
                work / str(trial),
                start=start,
                after_epoch=log_curves,
                job=job,
            )
            fitted.save(trial_folder(output, trial), key)


def _with_batch(training: Training, people: int) -> Training:
    if people < training.train.people_per_batch:
        log.warning("so many tracks are held out that a batch has only %d people", people)
    train = training.train.model_copy(update={"people_per_batch": people})
    return training.model_copy(update={"train": train})
