"""Every kind of model: its card, opening it, and embedding with it."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reid.models.embedding import Model


def open_model(place: Path, device: str = "auto", known_as: str | None = None) -> "Model":
    """A model folder of any kind, or an ONNX file. Each kind imports only what it needs.

    `known_as` is the digest that a gallery has for it. Where that is an ONNX file's own digest, the
    gallery holds the graph's plain output for ImageNet's standardisation, and so must its queries.
    """
    from reid.models.card import ModelCard

    if place.suffix.lower() == ".onnx":
        from reid.models.onnx_model import OnnxModel
        from reid.storage.digests import file_digest

        plain = place.is_file() and known_as == file_digest(place)
        return OnnxModel(place, known_as if plain else None)
    kind = ModelCard.read(place).kind
    if kind == "network":
        from reid.models.deep.model import NetworkModel

        return NetworkModel(place, device)
    if kind == "onnx":
        from reid.models.onnx_folder import open_onnx_folder

        return open_onnx_folder(place)
    if kind == "lomo":
        from reid.models.classic.model import LomoModel

        return LomoModel.load(place)
    from reid.models.fusion import FusedModel

    return FusedModel(place, device)
