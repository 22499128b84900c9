"""Settings of the network. The defaults are the paper's; recipes list their differences."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from reid.section import Section
from reid.suggestions import require_choice

TRUNK_STRIDE = 16
# By their files, since importing them would import torch.
LOSSES = sorted(file.stem for file in Path(__file__).with_name("losses").glob("[!_]*.py"))


class NetworkSettings(Section):
    """The network's shape, and how it embeds at test time."""

    backbone: Literal["tiny", "resnet18", "resnet34", "resnet50"] = "resnet50"
    """resnet18, resnet34, resnet50, or tiny (untrained, for dry runs)"""
    height: int = Field(default=384, ge=32, le=1024)
    """input height; a multiple of 16 × stripes"""
    width: int = Field(default=128, ge=16, le=1024)
    """input width"""
    branches: Literal["both", "global", "local", "plain"] = "both"
    """both, global, local, or plain (a ResNet's pooled last layer)"""
    stripes: PositiveInt = 6
    """stripes of the local branch"""
    dim: PositiveInt = 256
    """length of each reduced vector"""
    last_stride: Literal[1, 2] = 2
    """stride of layer4: 1 or 2"""
    pooling: Literal["max", "average", "gem"] = "max"
    """max, average or gem"""
    normalise: bool = False
    """scale each vector to unit length at test time"""
    mirror: bool = False
    """average with the mirrored image at test time"""

    @model_validator(mode="after")
    def _stripes_divide_the_height(self) -> Self:
        step = TRUNK_STRIDE * self.stripes
        if self.branches in ("both", "local") and self.height % step:
            raise ValueError(
                f"a height of {self.height} cannot be cut into {self.stripes} stripes. "
                f"Make network.height a multiple of {step}, or change network.stripes"
            )
        return self


class LossSettings(Section):
    """The network's loss."""

    cross_entropy_weight: NonNegativeFloat = 1
    """weight of cross-entropy, summed over the heads; 0 switches it off"""
    label_smoothing: float = Field(default=0, ge=0, lt=1)
    """share of the target spread over all people"""
    metric: str = "adaptive"
    """adaptive, trihard, triplet, top_heavy or none"""
    metric_weight: NonNegativeFloat = 2
    """weight of the metric loss"""
    margin: NonNegativeFloat = 0.3
    """margin in the first epoch"""
    final_margin: NonNegativeFloat = 1.2
    """margin in the last epoch, if it grows"""
    growing_margin: bool | None = None
    """grow the margin; by default only for the adaptive loss"""
    bn_neck: bool = False
    """apply the metric loss before the last batch norm"""

    @model_validator(mode="after")
    def _something_to_learn(self) -> Self:
        require_choice("loss.metric", self.metric, [*LOSSES, "none"])
        if not self.cross_entropy_weight and (self.metric == "none" or not self.metric_weight):
            raise ValueError("both losses are off. Set loss.cross_entropy_weight or loss.metric")
        return self


class AugmentSettings(Section):
    """Augmentation of training batches."""

    flip: float = Field(default=0.5, ge=0, le=1)
    """chance of mirroring"""
    shift: float = Field(default=0.08, ge=0, le=0.5)
    """pad and crop, as a share of the width"""
    erase: float = Field(default=0.5, ge=0, le=1)
    """chance of erasing a rectangle"""
    jitter: float = Field(default=0, ge=0, lt=1)
    """greatest relative change of brightness and contrast"""


class TrainSettings(Section):
    """The optimiser, the schedule and the starting weights."""

    epochs: int = Field(default=200, ge=0)
    """passes over the images; 0 scores the starting weights untouched"""
    people_per_batch: int = Field(default=12, ge=2)
    """P"""
    images_per_person: int = Field(default=4, ge=2)
    """K"""
    optimizer: Literal["adam", "adamw"] = "adam"
    """adam or adamw"""
    learning_rate: PositiveFloat = 2e-4
    """peak learning rate"""
    weight_decay: NonNegativeFloat = 5e-4
    """weight decay"""
    schedule: Literal["steps", "cosine"] = "steps"
    """steps (×0.1 at 70% and 90% of training) or cosine"""
    warmup: float = Field(default=0, ge=0, lt=1)
    """share of training over which the rate rises"""
    frozen_layers: int = Field(default=0, ge=0, le=4)
    """1 keeps the stem as it is, 2 also layer1, and so on"""
    weights: str = "imagenet"
    """imagenet, random, a Hugging Face repository or a .safetensors file"""
    start_from: str | None = None
    """an earlier model, as a folder or an MLflow URI; its network settings apply"""
    refit: bool | None = None
    """also train on validation people; by default only on benchmarks"""
    trials: PositiveInt = 1
    """how many of the dataset's trials the network runs"""
    budget_minutes: PositiveFloat | None = None
    """shorten the schedule to end within this time"""
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    """auto, cpu, cuda, cuda:N or mps"""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """auto (bfloat16 where the hardware has it), float32 or bfloat16"""
    compile: bool = False
    """compile the step, with CUDA graphs on a GPU; pays off in long runs"""
    processes: PositiveInt = 1
    """processes on each machine that share a batch; on GPUs, one for each"""
    machines: PositiveInt = 1
    """machines that train and embed together; all but one run `reid join`"""

    @property
    def team_size(self) -> int:
        return self.processes * self.machines

    @model_validator(mode="after")
    def _fits_the_team(self) -> Self:
        if (batch := self.people_per_batch * self.images_per_person) % self.team_size:
            raise ValueError(
                f"{self.team_size} processes cannot share a batch of {batch} equally. "
                "Change train.processes or train.people_per_batch"
            )
        if self.team_size > 1 and self.compile:
            raise ValueError("train.compile is for one process. Switch it off")
        if self.team_size > 1 and self.device not in ("auto", "cpu", "cuda"):
            raise ValueError(
                "several processes need train.device auto, cpu or cuda. "
                "Choose GPUs with CUDA_VISIBLE_DEVICES"
            )
        return self


class Training(Section):
    """All that decides the trained weights, apart from the data."""

    network: NetworkSettings = NetworkSettings()
    loss: LossSettings = LossSettings()
    augment: AugmentSettings = AugmentSettings()
    train: TrainSettings = TrainSettings()
    seed: int = 0
