"""Plans: all the settings that decide a stage's outputs, typed.

`plan/STAGE.json` holds a plan with a digest of the stage's code. It is the one file through which
settings and code reach DVC, so a stage is stale only if its own plan has changed.
"""

from pathlib import Path
from typing import Any, ClassVar

from pydantic import SerializeAsAny, model_validator

from reid.models.classic.learners import LEARNERS
from reid.models.classic.learners.base import Learner
from reid.settings.dataset import DatasetSettings
from reid.settings.loading import resolve
from reid.settings.lomo import LomoSettings
from reid.settings.schema import EvaluateSettings, Settings
from reid.settings.section import Section
from reid.settings.training import Training
from reid.settings.video import VideoSettings
from reid.storage.digests import digest_of, file_digest
from reid.storage.files import read_json, write_json
from reid.workspace.paths import Workspace

# Folders of models/ and features/ that are steps on the way to a method.
PCA, WEIGHTS = "lomo_pca", "two_branch_weights"


class Plan(Section):
    """`task` names the module of tasks/ whose `run` takes this plan."""

    task: ClassVar[str]
    code: str = ""

    def key(self, *inputs: Path) -> str:
        """Names the work of this plan on these inputs."""
        return digest_of([self.task, self.model_dump(), *map(file_digest, inputs)])

    def write(self, path: Path) -> None:
        write_json(path, {"task": self.task, **self.model_dump()})


class DownloadPlan(Plan):
    task = "download"
    dataset: DatasetSettings
    video: VideoSettings = VideoSettings()
    settle_seconds: float = 0


class CropPlan(DownloadPlan):
    task = "crop"


class SplitPlan(Plan):
    task = "split"
    dataset: DatasetSettings


class TrainPlan(Plan):
    """`outside` holds digests of the starting weights and of the user's own code."""

    task = "train"
    training: Training
    outside: list[str]


class ExtractPlan(Plan):
    task = "extract"
    inference: dict[str, bool]
    precision: str
    trials: int
    with_training: bool


class LomoPlan(Plan):
    task = "lomo"
    lomo: LomoSettings


class LearnPlan(Plan):
    task = "learn"
    learner: str
    candidates: list[SerializeAsAny[Learner]]
    folds: int
    seed: int
    fused: bool

    @model_validator(mode="before")
    @classmethod
    def _of_their_own_class(cls, fields: dict[str, Any]) -> dict[str, Any]:
        kind = LEARNERS[fields["learner"]]
        return fields | {"candidates": [kind.model_validate(c) for c in fields["candidates"]]}


class FusePlan(Plan):
    task = "fuse"
    members: list[str]


class EvaluatePlan(Plan):
    task = "evaluate"
    method: str
    label: str
    params: dict[str, Any]
    views: EvaluateSettings


class TargetsPlan(Plan):
    """`stamps` change when the targets' files do."""

    task = "targets"
    method: str
    label: str
    targets: list[DatasetSettings | str]
    stamps: list[str]


class ProposePlan(Plan):
    task = "propose"
    methods: list[str]
    link_threshold: float


class ReportPlan(Plan):
    task = "report"
    methods: list[str]
    recipe: str
    targets: bool = False


KINDS: list[type[Plan]] = [*Plan.__subclasses__(), CropPlan]
PLANS = {kind.task: kind for kind in KINDS}


def read_plan(path: Path) -> Plan:
    fields = read_json(path)
    return PLANS[fields.pop("task")].model_validate(fields)


def settings_of_run(workspace: Workspace) -> Settings:
    """All settings as this run began, for what decides no output: the hardware, and names."""
    return resolve(read_json(workspace.plan("flow")))
