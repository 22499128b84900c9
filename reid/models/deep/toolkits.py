"""Checkpoints of torchreid, fast-reid and reid-strong-baseline, and scoring one as they would."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from reid.errors import ReidError
from reid.settings.network import NetworkSettings

# What they keep beside the backbone: their heads, and the colours' statistics.
HEADS = ("classifier.", "heads.", "bottleneck.", "pixel_mean", "pixel_std")
# The batch norm after the pooling, in fast-reid's two spellings and in reid-strong-baseline's.
NECKS = ("heads.bottleneck.0.", "heads.bnneck.", "bottleneck.")
AS_THEY_SCORE = {"height": 256, "width": 128, "pooling": "average", "mirror": False}
WITHOUT_A_NECK = {"branches": "plain", "last_stride": 2, "normalise": False}
WITH_A_NECK = {"branches": "global", "dim": 0, "last_stride": 1, "normalise": True}


@dataclass(frozen=True)
class Checkpoint:
    """A backbone's tensors, and those of the batch norm that its toolkit puts after the pooling."""

    backbone: dict[str, Tensor]
    neck: dict[str, Tensor]

    @classmethod
    def of(cls, saved: Mapping[str, Any]) -> "Checkpoint":
        tensors = saved.get("state_dict", saved.get("model", saved))
        prefix = r"^(module\.)?(backbone\.|base\.)?"
        named = {re.sub(prefix, "", key): value for key, value in tensors.items()}
        if "layer4.0.conv1.weight" not in named:
            return cls(named, {})
        start = next((name for name in NECKS if f"{name}running_var" in named), None)
        neck = {k.removeprefix(start): x for k, x in named.items() if start and k.startswith(start)}
        return cls({key: x for key, x in named.items() if not key.startswith(HEADS)}, neck)

    def require_its_own_features(self, name: str, network: NetworkSettings) -> None:
        """Without training, any reduction or second branch would still be random."""
        if "fc.0.weight" in self.backbone:
            raise ReidError(f"{name} ends in layers that only torchreid has. Export it as ONNX.")
        one_vector = network.branches == "plain" or (
            network.branches == "global" and not network.dim
        )
        if one_vector or not (network.dim or "layer4.0.conv1.weight" in self.backbone):
            return
        settings = AS_THEY_SCORE | (WITH_A_NECK if self.neck else WITHOUT_A_NECK)
        lines = "".join(f"\n  {key}: {str(value).lower()}" for key, value in settings.items())
        raise ReidError(
            f"With train.epochs 0, {name} would be scored through heads that are still random. To "
            f"score it as its toolkit does by default, set under network:{lines}"
        )

    def load_neck(self, norm: nn.Module) -> None:
        """Into the batch norm after a branch that keeps the backbone's own vector."""
        if self.neck and isinstance(norm, nn.BatchNorm1d):
            norm.load_state_dict(norm.state_dict() | self.neck)
