"""Every kind of model: its card, opening it, and embedding with it."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reid.models.embedding import Model


def open_model(place: Path, device: str = "auto") -> "Model":
    """A model folder of any kind, or an ONNX file. Each kind imports only what it needs."""
    from reid.models.card import ModelCard

    if place.suffix.lower() == ".onnx":
        from reid.models.onnx_model import OnnxModel

        return OnnxModel(place)
    kind = ModelCard.read(place).kind
    if kind == "network":
        from reid.models.deep.model import NetworkModel

        return NetworkModel(place, device)
    if kind == "lomo":
        from reid.models.classic.model import LomoModel

        return LomoModel.load(place)
    from reid.models.fusion import FusedModel

    return FusedModel(place, device)
