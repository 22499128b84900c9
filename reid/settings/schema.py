"""Every setting, validated. A learner's settings are the fields of its class."""

from typing import Any, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    SerializeAsAny,
    field_validator,
    model_validator,
)

from reid.errors import ReidError, require_choice
from reid.models.classic.learners import LEARNERS
from reid.models.classic.learners.base import Learner
from reid.settings.dataset import DatasetSettings, Zone
from reid.settings.lomo import LomoSettings
from reid.settings.network import INFERENCE, NetworkSettings
from reid.settings.section import Section
from reid.settings.training import (
    AugmentSettings,
    LossSettings,
    Training,
    TrainSettings,
)
from reid.settings.video import VideoSettings

NETWORK, FUSION = "two_branch", "fusion"
CUSTOM = "custom"
MOST_FOLDS = 5


class MethodSettings(Section):
    """What to run."""

    two_branch: bool = True
    """train the two-branch network"""
    lomo: bool = True
    """also run the baseline: LOMO descriptors with a metric learner"""
    learners: list[str] = Field(default=["sltrl", "xqda", "kissme", "euclid"])
    """any of sltrl, xqda, kissme, euclid, itml, lmnn, pcca and lfda"""
    fuse: list[str] = Field(default=[])
    """methods to fuse, such as [two_branch, lomo_xqda]"""
    folds: int = Field(default=1, ge=1, le=MOST_FOLDS)
    """fifths of the training people that take turns to choose among a learner's listed values"""

    @property
    def names(self) -> list[str]:
        """The methods that run, under their names in the results."""
        names = [NETWORK] if self.two_branch else []
        if self.lomo:
            names += [f"lomo_{name}" for name in dict.fromkeys(self.learners)]
        if self.fuse:
            names.append(FUSION)
        return names

    @model_validator(mode="after")
    def _known_methods(self) -> Self:
        for name in self.learners:
            require_choice("methods.learners", name, LEARNERS)
        for name in self.fuse:
            require_choice("methods.fuse", name, [n for n in self.names if n != FUSION])
        if len(set(self.fuse)) == 1:
            raise ReidError("methods.fuse needs two methods or more.")
        if not self.names:
            raise ReidError("Nothing is left to run. Switch on methods.two_branch or methods.lomo.")
        return self


class EvaluateSettings(Section):
    """Further scores. They are always shown apart from the plain ones."""

    rerank: bool = False
    """also score after k-reciprocal re-ranking"""
    reverse: bool = False
    """also score with queries and gallery swapped"""
    targets: list[DatasetSettings | str] = Field(default=[])
    """further datasets to score on: each a source, or the settings of a `dataset` section"""


class NightlySettings(Section):
    """reid nightly."""

    cron: str = "0 2 * * *"
    """when `reid nightly` retrains"""
    timezone: Zone = "UTC"
    """the schedule's time zone, such as Europe/Paris"""
    from_champion: bool = False
    """start each night from the champion's weights, so that short nights add up"""
    budget_minutes: PositiveFloat = 240
    """longest time that a night may train; its schedule is shortened to fit"""
    settle_seconds: NonNegativeFloat = 5
    """a file that changed this recently is still being written"""
    floor: float = Field(default=0.1, ge=0, le=1)
    """how far from chance to 100 the first champion's mAP must be, besides above plain LOMO's"""
    keep: int = Field(default=3, ge=1)
    """how many of the latest unpromoted models to keep"""
    notify: list[str] = Field(default=[])
    """Prefect notification blocks, such as [slack-webhook/team]"""
    export: str | None = None
    """an .onnx file to which each new champion is written, for a tracker to read"""

    @field_validator("export")
    @classmethod
    def _onnx_file(cls, place: str | None) -> str | None:
        if place is not None and not place.lower().endswith(".onnx"):
            raise ValueError("it needs a name that ends in .onnx")
        return place

    @field_validator("cron")
    @classmethod
    def _five_fields(cls, cron: str) -> str:
        """Prefect would read a sixth field as seconds. `reid nightly` has it check the rest."""
        if len(cron.split()) != 5 and not cron.startswith("@"):
            raise ValueError("it needs five fields, like '0 2 * * *', or a word such as '@daily'")
        return cron


class StudySettings(Section):
    """Where `reid study all` finds the papers' datasets, besides the workspace's own."""

    viper: str | None = None
    """source of VIPeR"""
    viper_splits: str | None = None
    """its file of trials"""
    market1501: str | None = None
    """source of Market-1501"""
    cuhk03: str | None = None
    """source of CUHK03"""


class Settings(Section):
    """`learners` holds each learner's candidates: one for every combination of listed values."""

    dataset: DatasetSettings = DatasetSettings()
    video: VideoSettings = VideoSettings()
    recipe: str = "quick"
    """quick (a small transformer, for a CPU), small (a ResNet, for a CPU), paper or strong"""
    seed: int = Field(default=0, ge=0)
    """seed of the network and the learners"""
    methods: MethodSettings = MethodSettings()
    network: NetworkSettings = NetworkSettings()
    loss: LossSettings = LossSettings()
    augment: AugmentSettings = AugmentSettings()
    train: TrainSettings = TrainSettings()
    lomo: LomoSettings = LomoSettings()
    learners: dict[str, list[SerializeAsAny[Learner]]] = Field(default={})
    evaluate: EvaluateSettings = EvaluateSettings()
    nightly: NightlySettings = NightlySettings()
    studies: StudySettings = StudySettings()
    custom: dict[str, Any] = Field(default={})
    """free settings, which your own functions receive by name; see docs/extending.md"""

    @property
    def inference(self) -> dict[str, bool]:
        """How the trained weights embed. A model that training starts from brings its own way."""
        if self.train.start_from:
            return {}
        return {name: getattr(self.network, name) for name in INFERENCE}

    @property
    def training(self) -> Training:
        training = Training(**{name: getattr(self, name) for name in Training.model_fields})
        if NETWORK not in self.methods.fuse:
            return training
        # Its weight in the fusion is chosen on the validation people, so it must not see them.
        return training.model_copy(update={"train": self.train.model_copy(update={"refit": False})})


def sections() -> dict[str, type[Section] | None]:
    """The top-level keys of params.yaml in order, with the schema of each that is a section."""
    found: dict[str, type[Section] | None] = {}
    for name, field in Settings.model_fields.items():
        if name == "learners":
            found |= LEARNERS
        else:
            found[name] = type(field.default) if isinstance(field.default, Section) else None
    return found
