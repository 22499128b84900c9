"""The graph of stages, written once. DVC decides what is stale, and Prefect runs it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from reid.data.datasets import DATASETS
from reid.settings.run_names import describe_method
from reid.settings.schema import FUSION, NETWORK, Settings
from reid.tasks import plans
from reid.tasks.plans import PCA, WEIGHTS, Plan
from reid.workspace.paths import Workspace

# Paths in a stage are relative to its workspace.
HERE = Workspace(Path())
DATA = [HERE.images, HERE.splits]


@dataclass(frozen=True)
class Stage:
    """A stage runs after those that make its `deps`.

    It also waits its turn `behind` another, whether that succeeds or not, so that learners do not
    all want the cores at once. A stage of the `baseline` leaves half of them to the network.
    """

    name: str
    plan: Plan
    deps: list[Path] = field(default_factory=list)
    outs: list[Path] = field(default_factory=list)
    behind: str | None = None
    baseline: bool = False


def data_stages(settings: Settings, settle_seconds: float) -> list[Stage]:
    """Their place in the graph is fixed, so the root dvc.yaml lists it."""
    dataset, video = settings.dataset, settings.video
    return [
        Stage("crop", plans.CropPlan(dataset=dataset, video=video, settle_seconds=settle_seconds)),
        Stage(
            "download",
            plans.DownloadPlan(dataset=dataset, video=video, settle_seconds=settle_seconds),
        ),
        Stage("split", plans.SplitPlan(dataset=dataset)),
    ]


def inner_stages(
    settings: Settings, outside: list[str], learners: bool = True, targets: Sequence[str] = ()
) -> list[Stage]:
    """The stages inside the flow, each after those that it needs.

    Data without labelled people takes no `learners`. LOMO itself still runs, to propose links.
    `outside` and `targets` stand for what training and `evaluate.targets` read from elsewhere.
    """
    methods, stages = settings.methods, []
    baselines = [name for name in methods.names if name.startswith("lomo_")]
    own_data = not DATASETS[settings.dataset.name].benchmark or settings.dataset.labels != "people"
    if methods.two_branch:
        stages += _network_stages(settings, outside, own_data)
    if baselines:
        lomo = plans.LomoPlan(lomo=settings.lomo)
        stages.append(Stage("lomo", lomo, DATA, _made_by(PCA), baseline=True))
    if learners:
        for earlier, method in zip([None, *baselines], baselines, strict=False):
            stages += [_learner_stage(settings, method, earlier), _evaluate_stage(settings, method)]
    if learners and (members := list(dict.fromkeys(methods.fuse))):
        deps = [HERE.splits, *(path for member in members for path in _made_by(member))]
        stages.append(Stage("fuse", plans.FusePlan(members=members), deps, _made_by(FUSION)))
        stages.append(_evaluate_stage(settings, FUSION))
    if own_data:
        stages.append(_propose_stage(settings, [s.name for s in stages]))
    scoring = [stage for stage in stages if stage.plan.task == "evaluate"]
    if has_targets := bool(settings.evaluate.targets):
        stages += (on_targets := [_targets_stage(settings, stage, targets) for stage in scoring])
        scoring += on_targets
    results = [path for stage in scoring for path in stage.outs]
    report = plans.ReportPlan(methods=methods.names, recipe=settings.recipe, targets=has_targets)
    outs = [HERE.report, HERE.summary, HERE.headline, HERE.metrics, HERE.cmc]
    return [*stages, Stage("report", report, [*DATA, HERE.dataset, *results], outs)]


def needs(stages: list[Stage]) -> dict[str, list[str]]:
    """For each stage, those that make its `deps`."""
    maker = {out: stage.name for stage in stages for out in stage.outs}
    return {s.name: sorted({maker[dep] for dep in s.deps if dep in maker}) for s in stages}


def _network_stages(settings: Settings, outside: list[str], own_data: bool) -> list[Stage]:
    train = plans.TrainPlan(training=settings.training.for_weights(), outside=outside)
    extract = plans.ExtractPlan(
        inference=settings.inference,
        precision=settings.train.precision,
        trials=settings.train.trials,
        with_training=own_data,
    )
    weights = HERE.model(WEIGHTS)
    return [
        Stage("train", train, DATA, [weights]),
        Stage("extract", extract, [*DATA, weights], _made_by(NETWORK)),
        _evaluate_stage(settings, NETWORK),
    ]


def _learner_stage(settings: Settings, method: str, earlier: str | None) -> Stage:
    name = method.removeprefix("lomo_")
    plan = plans.LearnPlan(
        learner=name,
        candidates=settings.learners[name],
        folds=settings.methods.folds,
        seed=settings.seed,
        fused=method in settings.methods.fuse,
    )
    deps = [HERE.splits, *_made_by(PCA)]
    return Stage(method, plan, deps, _made_by(method), behind=earlier, baseline=True)


def _evaluate_stage(settings: Settings, method: str) -> Stage:
    label, params = describe_method(settings, method)
    views = settings.evaluate.model_copy(update={"targets": []})
    plan = plans.EvaluatePlan(method=method, label=label, params=params, views=views)
    deps, outs = [HERE.splits, *_made_by(method)], [HERE.scores(method)]
    return Stage(f"evaluate_{method}", plan, deps, outs, baseline=method.startswith("lomo_"))


def _targets_stage(settings: Settings, evaluate: Stage, stamps: Sequence[str]) -> Stage:
    assert isinstance(evaluate.plan, plans.EvaluatePlan)
    method, label = evaluate.plan.method, evaluate.plan.label
    plan = plans.TargetsPlan(
        method=method, label=label, targets=settings.evaluate.targets, stamps=list(stamps)
    )
    deps, outs = [HERE.model(method), *evaluate.outs], [HERE.target_scores(method)]
    return Stage(f"targets_{method}", plan, deps, outs, baseline=evaluate.baseline)


def _propose_stage(settings: Settings, earlier: list[str]) -> Stage:
    """Only the network and plain LOMO embed every image."""
    methods = [
        method for stage, method in (("extract", NETWORK), ("lomo", PCA)) if stage in earlier
    ]
    plan = plans.ProposePlan(methods=methods, link_threshold=settings.loss.link_threshold)
    return Stage("propose", plan, [HERE.splits, *map(HERE.features, methods)], [HERE.proposals])


def _made_by(method: str) -> list[Path]:
    return [HERE.model(method), HERE.features(method)]
