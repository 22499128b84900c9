"""A trained network: saving it, loading it and embedding with it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import nn

from reid.arrays import Floats
from reid.data.images import decode_all
from reid.deep.device import autocast, choose_device, choose_precision
from reid.deep.folding import optimised
from reid.deep.network import TwoBranch
from reid.deep.settings import NetworkSettings
from reid.errors import ReidError
from reid.model_card import WEIGHTS, ModelCard


def save_network(network: TwoBranch, folder: Path) -> ModelCard:
    folder.mkdir(parents=True, exist_ok=True)
    weights = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    (folder / WEIGHTS).write_bytes(save(weights))
    return ModelCard("network", network.settings.model_dump()).write(folder)


def load_network(folder: Path) -> TwoBranch:
    card = ModelCard.read(folder)
    if card.kind != "network":
        raise ReidError(f"{folder} holds a {card.kind} model. This needs a two-branch network.")
    network = TwoBranch(NetworkSettings(**card.settings))
    network.load_state_dict(load_file(card.require_weights(folder)))
    return network.eval()


class NetworkModel:
    def __init__(self, folder: Path, device: str = "auto", precision: str = "auto") -> None:
        self.card, self.device = ModelCard.read(folder), choose_device(device)
        self.dtype = choose_precision(self.device, precision)
        plain = load_network(folder).requires_grad_(False)
        self.network = optimised(plain, self.device.type == "cpu")
        self.network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for module in self.network.modules():
            if isinstance(module, nn.Conv2d):
                module.to(self.dtype)  # Once, where autocast would convert them for every batch.
        self.size = (self.network.settings.height, self.network.settings.width)

    def embed(self, files: Sequence[bytes]) -> Floats:
        # Kernels, and so rounding, vary with the batch's size. Filling every batch up gives an
        # image the same vector alone as in company.
        batch = 32 if self.device.type == "cpu" else 256
        pixels = np.pad(decode_all(files, self.size), [(0, -len(files) % batch), *[(0, 0)] * 3])
        with torch.inference_mode(), autocast(self.device, self.dtype):
            parts = torch.from_numpy(pixels).to(self.device).split(batch)
            vectors = torch.cat([self.network.embed(part) for part in parts])
        return vectors[: len(files)].float().cpu().numpy()
