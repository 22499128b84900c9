"""Settings of training. The defaults are the paper's; recipes list their differences."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from reid.errors import require_choice
from reid.settings.network import INFERENCE, NetworkSettings
from reid.settings.section import Section
from reid.settings.user_code import names_a_function

# These say where training runs. They are no part of a model, so changing one does not retrain.
HARDWARE = ("device", "compile", "processes", "machines", "checkpoint_minutes")
WEIGHT_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin", ".tar", ".ckpt")
# By their files, since importing them would import torch.
LOSSES = sorted(file.stem for file in Path(__file__).parents[1].glob("training/losses/[!_]*.py"))


def names_a_file(weights: str) -> bool:
    """Whether `train.weights` is a path, and not a word or a Hugging Face repository."""
    return weights.endswith(WEIGHT_SUFFIXES) or Path(weights).expanduser().is_file()


def names_a_uri(model: str) -> bool:
    return model.startswith(("models:/", "runs:/"))


def _own_function(name: str) -> str:
    if not names_a_function(name):
        raise ValueError("it must name a function of yours, as module:function")
    return name


OwnFunction = Annotated[str, AfterValidator(_own_function)]


class LossSettings(Section):
    """The network's loss."""

    cross_entropy_weight: NonNegativeFloat = 1
    """weight of cross-entropy, summed over the heads; 0 switches it off"""
    label_smoothing: float = Field(default=0, ge=0, lt=1)
    """share of a linear or cosine classifier's target that is spread over all people"""
    classifier: Literal["linear", "cosine", "proxies"] = "linear"
    """linear; cosine, as in CosFace; or camera-aware proxies, which unlabelled data always gets"""
    cosine_scale: PositiveFloat = 24
    """factor on the cosine classifier's logits; raise it for many thousands of people"""
    cosine_margin: float = Field(default=0.2, ge=0, lt=1)
    """taken off the cosine classifier's score for the right person"""
    metric: str = "adaptive"
    """adaptive, adaptive_cosine, trihard, soft_trihard, triplet, top_heavy, none or your own"""
    metric_weight: NonNegativeFloat = 2
    """weight of the metric loss, against that of cross-entropy"""
    margin: NonNegativeFloat = 0.3
    """how much nearer a triplet's positive must be than its negative, in the first epoch"""
    final_margin: NonNegativeFloat = 1.2
    """that margin in the last epoch, if it grows"""
    growing_margin: bool | None = None
    """grow the margin; by default only for the adaptive loss"""
    bn_neck: bool = False
    """apply the metric loss before the last batch norm"""
    link_threshold: float = Field(default=0.5, gt=0, le=1)
    """how alike unlabelled tracks must be to count as one person; raise it if people get mixed"""
    objective: OwnFunction | None = None
    """your own module:function, in place of cross-entropy and the metric loss"""

    @field_validator("metric")
    @classmethod
    def _known_loss(cls, metric: str) -> str:
        if not names_a_function(metric):
            require_choice("loss.metric", metric, [*LOSSES, "none"])
        return metric

    @model_validator(mode="after")
    def _something_to_learn(self) -> Self:
        has_metric = self.metric != "none" and self.metric_weight
        if not (self.cross_entropy_weight or has_metric or self.objective):
            raise ValueError("both losses are off. Set loss.cross_entropy_weight or loss.metric")
        return self


class AugmentSettings(Section):
    """Augmentation of training batches."""

    flip: float = Field(default=0.5, ge=0, le=1)
    """chance that a training image is mirrored"""
    shift: float = Field(default=0.08, ge=0, le=0.5)
    """greatest shift of an image, as a share of its width; raise it for loose boxes"""
    erase: float = Field(default=0.5, ge=0, le=1)
    """chance that a rectangle is erased, which prepares the network for occlusion"""
    jitter: float = Field(default=0, ge=0, lt=1)
    """greatest relative change of brightness and contrast; raise it if lighting varies"""


class TrainSettings(Section):
    """The optimiser, the schedule and the starting weights."""

    epochs: int = Field(default=200, ge=0)
    """passes over the images; 0 scores the starting weights untouched"""
    people_per_batch: int = Field(default=12, ge=2)
    """different people in a batch, the papers' P; lower it if memory or people are short"""
    images_per_person: int = Field(default=4, ge=2)
    """images of each of those people, the papers' K"""
    sampler: OwnFunction | None = None
    """your own module:function, in place of drawing P people with K images each"""
    optimizer: Literal["adam", "adamw", "sgd"] = "adam"
    """adam, adamw, or sgd with a momentum of 0.9"""
    learning_rate: PositiveFloat = 2e-4
    """peak learning rate; lower it to fine-tune, or if the loss becomes NaN"""
    head_rate_factor: PositiveFloat = 1
    """how many times faster than the backbone the reductions and classifiers learn"""
    layer_decay: float = Field(default=1, gt=0, le=1)
    """each block's rate against that of the block after it; below 1, early blocks change less"""
    bias_rate_factor: NonNegativeFloat = 0
    """above 0, biases and norms learn so many times faster, and have no weight decay"""
    beta2: float = Field(default=0.999, gt=0, lt=1)
    """how slowly Adam forgets the size of past gradients"""
    clip_norm: NonNegativeFloat = 0
    """greatest length of a step's gradient; 0 sets no limit"""
    weight_decay: NonNegativeFloat = 5e-4
    """how strongly weights are pulled towards zero; adamw needs far more than adam or sgd"""
    schedule: Literal["steps", "cosine"] = "steps"
    """steps (×0.1 at 70% and 90% of training) or cosine"""
    warmup: float = Field(default=0, ge=0, lt=1)
    """share of training over which the rate rises"""
    small_share: float = Field(default=0, ge=0, lt=1)
    """share of training, at its start, that runs faster on smaller images or fewer patches"""
    small_scale: float = Field(default=0.67, gt=0, le=1)
    """size of those images against the input's, rounded to a height that the stripes divide"""
    small_patches: float = Field(default=1, gt=0, le=1)
    """share of each image's patches, drawn at random, that a vision transformer sees meanwhile"""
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
    """shorten the schedule, if need be, so that training ends within this time"""
    checkpoint_minutes: NonNegativeFloat = 2
    """time between checkpoints of `train` and `extract`; 0 saves after each epoch or chunk"""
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
    def world_size(self) -> int:
        return self.processes * self.machines

    @model_validator(mode="after")
    def _fits_the_processes(self) -> Self:
        if (batch := self.people_per_batch * self.images_per_person) % self.world_size:
            raise ValueError(
                f"{self.world_size} processes cannot share a batch of {batch} equally. "
                "Change train.processes or train.people_per_batch"
            )
        if self.world_size > 1 and self.compile:
            raise ValueError("train.compile is for one process. Switch it off")
        if self.world_size > 1 and self.device not in ("auto", "cpu", "cuda"):
            raise ValueError(
                "several processes need train.device auto, cpu or cuda. "
                "Choose GPUs with CUDA_VISIBLE_DEVICES"
            )
        return self


class Training(Section):
    """All that training is told, apart from the data."""

    network: NetworkSettings = NetworkSettings()
    loss: LossSettings = LossSettings()
    augment: AugmentSettings = AugmentSettings()
    train: TrainSettings = TrainSettings()
    seed: int = 0
    custom: dict[str, Any] = Field(default={})

    @property
    def own_functions(self) -> list[str]:
        """Every function of the user's that the settings name."""
        others = (self.loss.metric, self.loss.objective or "", self.train.sampler or "")
        return [*self.network.own_functions, *filter(names_a_function, others)]

    def for_weights(self) -> "Training":
        """With the settings of inference and of hardware at their defaults."""
        network = {name: getattr(NetworkSettings(), name) for name in INFERENCE}
        train = {name: getattr(TrainSettings(), name) for name in HARDWARE}
        return self._with(network, train)

    def on_hardware_of(self, other: TrainSettings) -> "Training":
        return self._with({}, {name: getattr(other, name) for name in HARDWARE})

    def _with(self, network: dict[str, Any], train: dict[str, Any]) -> "Training":
        sections = {
            "network": self.network.model_copy(update=network),
            "train": self.train.model_copy(update=train),
        }
        return self.model_copy(update=sections)
