"""The settings stage: validate params.yaml, then write every stage's plan and the inner graph."""

import os
import shutil
from dataclasses import asdict
from pathlib import Path

from reid.data.intake import open_dataset
from reid.errors import ReidError
from reid.flows.code_digest import code_digest
from reid.flows.dvc_files import inner_file
from reid.flows.stages import Stage, data_stages, inner_stages
from reid.model_card import ModelCard
from reid.settings.loading import read_changes, resolve
from reid.settings.recipes import Changes
from reid.settings.schema import Settings
from reid.storage import PARTIAL_PREFIX, atomic, file_digest, write_json, write_text
from reid.tasks import paths
from reid.tasks.plan import Plan
from reid.tasks.registry import is_uri, pinned
from reid.user_code import names_a_function, source_of

OURS = ("data", "features", "models", "results", ".reid")


def run() -> None:
    settings = checked(read_changes())
    nightly = paths.NIGHTLY_VARIABLE in os.environ
    stages = inner_stages(settings, outside_inputs(settings))
    first = data_stages(settings, settings.nightly.settle_seconds if nightly else 0)
    with atomic(paths.PLAN) as folder:
        for stage in [*first, *stages]:
            write_json(folder / paths.plan(stage.name).name, asdict(plan_of(stage)))
        write_json(folder / paths.plan("flow").name, _graph(stages))
    write_text(paths.INNER_DVC, inner_file(stages, cached=not nightly))
    _sweep()


def checked(changes: Changes) -> Settings:
    """Resolve the settings, and refuse what is sure to fail later."""
    settings = resolve(changes)
    dataset = open_dataset(settings.dataset)
    if settings.dataset.splits and not dataset.takes_splits:
        raise ReidError(f"dataset.splits is for VIPeR, not for {dataset.title}. Set it to null.")
    if settings.train.refit and not dataset.refit:
        raise ReidError(f"In {dataset.title} the validation people stay unseen. Unset train.refit.")
    if settings.methods.two_branch and settings.train.device not in ("auto", "cpu"):
        from reid.deep.device import choose_device

        choose_device(settings.train.device)
    for name in (settings.network.backbone, settings.loss.metric):
        if names_a_function(name):
            source_of(name)
    return settings


def plan_of(stage: Stage) -> Plan:
    return Plan(stage.task, stage.settings, code_digest(f"reid.tasks.{stage.task}"))


def outside_inputs(settings: Settings) -> list[str]:
    """What training reads from outside the workspace's stages, as it is now."""
    digests = [_starting_weights(settings) or ""]
    for name in (settings.network.backbone, settings.loss.metric):
        if names_a_function(name):
            source = source_of(name)
            digests += map(file_digest, sorted(source.rglob("*.py")) or [source])
    return digests


def _starting_weights(settings: Settings) -> str | None:
    """What the name of an earlier model or a weights file stands for now."""
    start, weights = settings.train.start_from, Path(settings.train.weights).expanduser()
    if start and settings.methods.two_branch:
        if Path(start).resolve().is_relative_to(Path("models").resolve()):
            raise ReidError(f"Training would overwrite {start}. Start from a copy kept elsewhere.")
        return pinned(start) if is_uri(start) else ModelCard.read(Path(start).expanduser()).digest
    return file_digest(weights) if weights.is_file() else None


def _graph(stages: list[Stage]) -> dict[str, dict[str, object]]:
    maker = {out: stage.name for stage in stages for out in stage.outs}
    return {
        s.name: {"branch": s.branch, "after": sorted({maker[d] for d in s.deps if d in maker})}
        for s in stages
    }


def _sweep() -> None:
    """Remove what a killed run left half written."""
    for place in ("*", "*/*", ".reid/*/*"):
        for partial in Path().glob(f"{place}/{PARTIAL_PREFIX}*"):
            if partial.parts[0] in OURS:
                shutil.rmtree(partial, ignore_errors=True)
