"""Settings of the network. The defaults are the paper's; recipes list their differences."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from reid.section import Section
from reid.suggestions import require_choice
from reid.user_code import names_a_function

TRUNK_STRIDE = 16
WEIGHT_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin", ".tar", ".ckpt")
# By their files, since importing them would import torch.
LOSSES = sorted(file.stem for file in Path(__file__).with_name("losses").glob("[!_]*.py"))


def names_a_file(weights: str) -> bool:
    """Whether `train.weights` is a path, and not a word or a Hugging Face repository."""
    return weights.endswith(WEIGHT_SUFFIXES) or Path(weights).expanduser().is_file()


class NetworkSettings(Section):
    """The network's shape, and how it embeds at test time."""

    backbone: str = "resnet50"
    """a ResNet such as resnet50, a timm name, or package.module:function; see docs/backbones.md"""
    height: int = Field(default=384, ge=32, le=1024)
    """input height; for a ResNet, a multiple of 16 × stripes"""
    width: int = Field(default=128, ge=16, le=1024)
    """input width"""
    branches: Literal["both", "global", "local", "plain"] = "both"
    """both, global, local, or plain (a ResNet's pooled last layer)"""
    stripes: PositiveInt = 6
    """stripes of the local branch"""
    dim: PositiveInt = 256
    """length of each reduced vector"""
    last_stride: Literal[1, 2] = 2
    """stride of the last stage: 2, or 1 for finer maps at more cost"""
    drop_path: float = Field(default=0, ge=0, lt=1)
    """chance that training skips a block of a timm network"""
    pooling: Literal["max", "average", "gem"] = "max"
    """max, average or gem"""
    normalise: bool = False
    """scale each vector to unit length at test time"""
    mirror: bool = False
    """average with the mirrored image at test time"""

    @model_validator(mode="after")
    def _stripes_divide_the_height(self) -> Self:
        step = TRUNK_STRIDE * self.stripes
        resnet = self.backbone.startswith(("resnet", "tiny")) and ":" not in self.backbone
        if resnet and self.branches in ("both", "local") and self.height % step:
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
    classifier: Literal["linear", "cosine"] = "linear"
    """linear, or cosine: unit vectors against unit class centres, as in CosFace"""
    cosine_scale: PositiveFloat = 24
    """factor on the cosine classifier's logits; raise it for many thousands of people"""
    cosine_margin: float = Field(default=0.2, ge=0, lt=1)
    """taken off the cosine with a person's own centre"""
    metric: str = "adaptive"
    """adaptive, adaptive_cosine, trihard, soft_trihard, triplet, top_heavy, none or your own"""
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
        if not names_a_function(self.metric):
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
    """different people in a batch (P)"""
    images_per_person: int = Field(default=4, ge=2)
    """images of each of them in a batch (K)"""
    optimizer: Literal["adam", "adamw", "sgd"] = "adam"
    """adam, adamw, or sgd with a momentum of 0.9"""
    learning_rate: PositiveFloat = 2e-4
    """peak learning rate"""
    head_rate_factor: PositiveFloat = 1
    """how many times faster than the backbone the reductions and classifiers learn"""
    weight_decay: NonNegativeFloat = 5e-4
    """weight decay"""
    schedule: Literal["steps", "cosine"] = "steps"
    """steps (×0.1 at 70% and 90% of training) or cosine"""
    warmup: float = Field(default=0, ge=0, lt=1)
    """share of training over which the rate rises"""
    small_share: float = Field(default=0, ge=0, lt=1)
    """share of training, at its start, that sees smaller images and so runs faster"""
    small_scale: float = Field(default=0.67, gt=0, lt=1)
    """size of those images against the input's, rounded to a height that the stripes divide"""
    frozen_layers: int = Field(default=0, ge=0, le=4)
    """1 keeps the stem's weights, 2 also layer1's, and so on; batch statistics still adapt"""
    weights: str = "pretrained"
    """pretrained (also called imagenet), random, a Hugging Face repository, or a file"""
    start_from: str | None = None
    """an earlier model, as a folder or an MLflow URI; its network settings apply"""
    refit: bool | None = None
    """also train on validation people; by default only on benchmarks"""
    trials: PositiveInt = 1
    """how many of the dataset's trials the network runs"""
    budget_minutes: PositiveFloat | None = None
    """shorten the schedule to end within this time"""
    checkpoint_minutes: NonNegativeFloat = 2
    """least time between checkpoints, which are saved at the end of an epoch"""
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    """auto, cpu, cuda, cuda:N or mps"""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """auto (a 16-bit type where the hardware has one), float32, bfloat16 or float16"""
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
