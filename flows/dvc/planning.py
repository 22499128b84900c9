"""The settings stage: validate params.yaml, and write every stage's plan."""

import logging
import shutil
from pathlib import Path

from reid.errors import ReidError
from reid.flows.dvc.code_digest import code_digest
from reid.flows.dvc.stages import Stage, data_stages, inner_stages
from reid.models.card import ModelCard, on_network_of
from reid.record.targets import target_stamp
from reid.settings.loading import read_changes
from reid.settings.schema import Settings
from reid.settings.training import LOSSES, names_a_uri
from reid.settings.unused import unused_settings
from reid.settings.user_code import source_of
from reid.storage.digests import file_digest
from reid.storage.files import PARTIAL_PREFIX, atomic, write_json
from reid.tasks.plans import LearnPlan, Plan, TrainPlan
from reid.tracking.store import Store
from reid.tracking.uris import model_folder, pinned
from reid.workspace.checking import checked
from reid.workspace.files import upgrade_files
from reid.workspace.paths import Workspace

log = logging.getLogger(__name__)
SWEPT = ("data", "features", "models", "results", ".reid")


def run(workspace: Workspace) -> None:
    changes = read_changes(workspace.params)
    settings = checked(workspace, changes)
    for sentence in unused_settings(changes, settings):
        log.warning("%s", sentence)
    if (start := settings.train.start_from) and settings.methods.two_branch:
        with model_folder(Store(workspace), start) as folder:
            changes = on_network_of(folder, changes)
        settings = checked(workspace, changes)
    settle_seconds = settings.nightly.settle_seconds if workspace.is_night else 0
    stages = data_stages(settings, settle_seconds)
    targets = [target_stamp(target, workspace.origin) for target in settings.evaluate.targets]
    stages += inner_stages(settings, outside_inputs(settings, workspace), targets=targets)
    with atomic(workspace.plan("flow").parent) as folder:
        for stage in stages:
            with_code(stage).write(folder / workspace.plan(stage.name).name)
        write_json(folder / workspace.plan("flow").name, changes)
    upgrade_files(workspace)
    _sweep(workspace.root)


def with_code(stage: Stage) -> Plan:
    """The stage's plan, with the digest of its task and of its chosen loss or learner."""
    plan, modules = stage.plan, [f"reid.tasks.{stage.plan.task}"]
    if isinstance(plan, TrainPlan) and plan.training.loss.metric in LOSSES:
        modules.append(f"reid.training.losses.{plan.training.loss.metric}")
    if isinstance(plan, LearnPlan):
        modules.append(type(plan.candidates[0]).__module__)
    return plan.model_copy(update={"code": code_digest(modules)})


def outside_inputs(settings: Settings, workspace: Workspace) -> list[str]:
    """What training reads from outside the workspace's stages, as it is now."""
    digests = [_starting_weights(settings, workspace)]
    for name in settings.training.own_functions:
        source = source_of(name)
        digests += map(file_digest, sorted(source.rglob("*.py")) or [source])
    return digests


def _starting_weights(settings: Settings, workspace: Workspace) -> str:
    """What the name of an earlier model or a weights file stands for now."""
    start = settings.train.start_from
    if start and settings.methods.two_branch:
        place = pinned(Store(workspace), start)
        if names_a_uri(place):
            return place
        if Path(place).is_relative_to(workspace.model("").resolve()):
            raise ReidError(f"Training would overwrite {start}. Start from a copy kept elsewhere.")
        return ModelCard.read(Path(place)).digest
    weights = workspace.root / Path(settings.train.weights).expanduser()
    return file_digest(weights) if weights.is_file() else ""


def _sweep(root: Path) -> None:
    """Remove what a killed run left half written."""
    for name in SWEPT:
        for place in (name, f"{name}/*", *([f"{name}/*/*"] if name == ".reid" else [])):
            for partial in root.glob(f"{place}/{PARTIAL_PREFIX}*"):
                shutil.rmtree(partial, ignore_errors=True)
