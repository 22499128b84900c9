"""Settings of the network's shape. The defaults are the paper's; recipes list their differences."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from reid.errors import require_choice
from reid.settings.section import Section
from reid.settings.user_code import names_a_function

RESNET_ROW_HEIGHT = 16
# These change how trained weights embed, and play no part in training them.
INFERENCE = ("normalise", "mirror")


def is_vision_transformer(backbone: str) -> bool:
    """By timm's names, since settings are validated without importing timm."""
    return backbone.startswith(("vit_", "deit")) and ":" not in backbone


class NetworkSettings(Section):
    """The network's shape, and how it embeds at test time."""

    backbone: str = "resnet50"
    """a ResNet such as resnet50, a timm name, or package.module:function; see docs/extending.md"""
    height: int = Field(default=384, ge=32, le=1024)
    """height of the input in pixels; stripes times a multiple of 16, or of a patch's height"""
    width: int = Field(default=128, ge=16, le=1024)
    """width of the input in pixels; time grows with height × width"""
    branches: Literal["both", "global", "local", "plain"] = "both"
    """both, or for an ablation: global, local, or plain (a ResNet's pooled last layer)"""
    stripes: PositiveInt = 6
    """horizontal stripes into which the local branch cuts the body, each with its own vector"""
    dim: NonNegativeInt = 256
    """length of each vector; lower it for smaller galleries; 0 keeps the backbone's, unreduced"""
    last_stride: Literal[1, 2] = 2
    """stride of the last stage: 2, or 1 for finer maps at more cost"""
    drop_path: float = Field(default=0, ge=0, lt=1)
    """chance that training skips a block of a timm network; raise it if a large one overfits"""
    pooling: str = "max"
    """how a map becomes a vector: max, average, gem, a transformer's class_token, or your own"""
    normalise: bool = False
    """scale each vector to unit length when embedding; changing it does not retrain"""
    mirror: bool = False
    """average with the mirrored image, at twice the time; changing it does not retrain"""

    @property
    def own_functions(self) -> list[str]:
        return list(filter(names_a_function, (self.backbone, self.pooling)))

    @field_validator("pooling")
    @classmethod
    def _known_pooling(cls, pooling: str) -> str:
        if not names_a_function(pooling):
            require_choice("network.pooling", pooling, ("max", "average", "gem", "class_token"))
        return pooling

    @model_validator(mode="after")
    def _stripes_divide_the_height(self) -> Self:
        step = RESNET_ROW_HEIGHT * self.stripes
        resnet = self.backbone.startswith(("resnet", "tiny")) and ":" not in self.backbone
        if resnet and self.branches in ("both", "local") and self.height % step:
            raise ValueError(
                f"a height of {self.height} cannot be cut into {self.stripes} stripes. "
                f"Make network.height a multiple of {step}, or change network.stripes"
            )
        return self
