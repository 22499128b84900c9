"""The graph of stages, written once. DVC decides what is stale, and Prefect runs it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reid.data.datasets import DATASETS
from reid.flows.labels import describe_method
from reid.settings.schema import FUSION, NETWORK, Settings
from reid.tasks import paths

HARDWARE = ("device", "precision", "processes", "machines")


@dataclass(frozen=True)
class Stage:
    """`task` names a module in tasks/. A `branch` runs its stages in turn, beside the other."""

    name: str
    task: str
    settings: dict[str, Any]
    deps: list[Path] = field(default_factory=list)
    outs: list[Path] = field(default_factory=list)
    branch: str = "last"


def data_stages(settings: Settings, settle_seconds: float) -> list[Stage]:
    """Their place in the graph is fixed, so the root dvc.yaml lists it."""
    dataset = settings.dataset.model_dump()
    return [
        Stage("download", "download", {"dataset": dataset, "settle_seconds": settle_seconds}),
        Stage("split", "split", dataset),
    ]


def inner_stages(settings: Settings, outside_inputs: list[str]) -> list[Stage]:
    """The stages inside the flow, each after those that it needs."""
    methods, stages = settings.methods, []
    if methods.two_branch:
        stages += _network_stages(settings, outside_inputs)
    if learners := [name for name in methods.names if name.startswith("lomo_")]:
        lomo, data = settings.lomo.model_dump(), [paths.IMAGES, paths.SPLITS]
        stages.append(Stage("lomo", "lomo", lomo, data, _made_by(paths.PCA), "baseline"))
    for method in learners:
        stages += [_learner_stage(settings, method), _evaluate_stage(settings, method, "baseline")]
    if members := list(dict.fromkeys(methods.fuse)):
        deps = [paths.SPLITS, *(path for member in members for path in _made_by(member))]
        stages.append(Stage("fuse", "fuse", {"members": members}, deps, _made_by(FUSION)))
        stages.append(_evaluate_stage(settings, FUSION, "last"))
    report = {"methods": methods.names, "recipe": settings.recipe}
    deps = [paths.IMAGES, paths.DATASET, *map(paths.scores, methods.names)]
    outs = [paths.REPORT, paths.SUMMARY, paths.METRICS, paths.CMC]
    return [*stages, Stage("report", "report", report, deps, outs)]


def _network_stages(settings: Settings, outside_inputs: list[str]) -> list[Stage]:
    training, data = settings.training.model_dump(), [paths.IMAGES, paths.SPLITS]
    dataset = DATASETS[settings.dataset.name]
    if dataset.refit and NETWORK in settings.methods.fuse:
        training["train"]["refit"] = False  # Its weight is chosen on people it must not have seen.
    label, _ = describe_method(settings, NETWORK)
    train = {"training": training, "label": label, "outside": outside_inputs}
    extract = {
        "trials": settings.train.trials,
        "with_training": not dataset.benchmark,
        "hardware": {k: training["train"][k] for k in HARDWARE},
    }
    model, features = _made_by(NETWORK)
    return [
        Stage("train", "train", train, data, [model], "network"),
        Stage("extract", "extract", extract, [*data, model], [features], "network"),
        _evaluate_stage(settings, NETWORK, "network"),
    ]


def _learner_stage(settings: Settings, method: str) -> Stage:
    name = method.removeprefix("lomo_")
    plan = {
        "learner": name,
        "candidates": [candidate.model_dump() for candidate in settings.learners[name]],
        "folds": settings.methods.folds,
        "seed": settings.seed,
        "fused": method in settings.methods.fuse,
    }
    deps = [paths.SPLITS, *_made_by(paths.PCA)]
    return Stage(method, "learn", plan, deps, _made_by(method), "baseline")


def _evaluate_stage(settings: Settings, method: str, branch: str) -> Stage:
    label, params = describe_method(settings, method)
    plan = {"method": method, "label": label, "params": params, **settings.evaluate.model_dump()}
    deps = [paths.SPLITS, *_made_by(method)]
    return Stage(f"evaluate_{method}", "evaluate", plan, deps, [paths.scores(method)], branch)


def _made_by(method: str) -> list[Path]:
    return [paths.model(method), paths.features(method)]
