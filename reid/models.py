"""Opening a model folder of any kind."""

from collections.abc import Sequence
from pathlib import Path

from safetensors.numpy import load_file

from reid.arrays import Floats
from reid.embedding import Model
from reid.model_card import ModelCard


class FusedModel:
    """Each member is a model folder of its own, inside this one."""

    def __init__(self, folder: Path, device: str = "auto") -> None:
        self.card = ModelCard.read(folder)
        self.scales = load_file(self.card.require_weights(folder))["scales"].tolist()
        self.members = [
            open_model(folder / name, device) for name, _ in self.card.settings["members"]
        ]

    def embed(self, files: Sequence[bytes]) -> Floats:
        from reid.retrieval.fusion import fuse

        return fuse([member.embed(files) for member in self.members], self.scales)


def open_model(folder: Path, device: str = "auto") -> Model:
    kind = ModelCard.read(folder).kind
    if kind == "network":
        from reid.deep.model import NetworkModel

        return NetworkModel(folder, device)
    if kind == "lomo":
        from reid.classic.model import LomoModel

        return LomoModel.load(folder)
    return FusedModel(folder, device)
