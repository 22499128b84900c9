"""A trained network: saving it, loading it and embedding with it."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import nn

from reid.arrays import Floats
from reid.data.images import Picture, decode_all
from reid.devices import autocast, choose_device, choose_precision
from reid.errors import ReidError
from reid.models.card import CARD, WEIGHTS, ModelCard
from reid.models.deep.faded_weights import zero_faded
from reid.models.deep.folding import optimised
from reid.models.deep.network import TwoBranch
from reid.settings.network import NetworkSettings

CPU_BATCH, GPU_BATCH = 16, 256


def save_network(network: TwoBranch, folder: Path) -> ModelCard:
    folder.mkdir(parents=True, exist_ok=True)
    weights = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    (folder / WEIGHTS).write_bytes(save(weights))
    custom = {"custom": network.custom} if network.custom else {}
    return ModelCard("network", network.settings.model_dump() | custom).write(folder)


def load_network(folder: Path) -> TwoBranch:
    card = ModelCard.read(folder)
    if card.kind != "network":
        raise ReidError(f"{folder} holds a {card.kind} model. This needs a two-branch network.")
    network = TwoBranch(NetworkSettings(**card.network), custom=card.settings.get("custom"))
    network.load_state_dict(load_file(card.require_weights(folder)))
    zero_faded(network.parameters())  # Training on a GPU leaves them in.
    return network.eval()


def copy_for_inference(
    source: Path, target: Path, inference: Mapping[str, bool], key: str
) -> ModelCard:
    """The same weights as a model of its own, which embeds with these settings."""
    card = ModelCard.read(source)
    shutil.copytree(
        source,
        target,
        ignore=shutil.ignore_patterns("trial-*", CARD),
        copy_function=shutil.copyfile,
    )
    return replace(card, settings=card.settings | dict(inference), key=key).write(target)


class NetworkModel:
    def __init__(self, folder: Path, device: str = "auto", precision: str = "auto") -> None:
        self.card, self.device = ModelCard.read(folder), choose_device(device)
        self.dtype = choose_precision(self.device, precision)
        plain = load_network(folder).requires_grad_(False)
        self.network = optimised(plain, self.device.type == "cpu")
        self.network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for module in self.network.modules():
            if isinstance(module, nn.Conv2d | nn.Linear):
                module.to(self.dtype)  # Once, where autocast would convert them for every batch.
        self.size = (self.network.settings.height, self.network.settings.width)

    def embed(self, items: Sequence[Picture]) -> Floats:
        """Kernels vary with the batch's size, so vectors alone and in a batch agree to rounding."""
        pixels = torch.from_numpy(decode_all(items, self.size))
        if not len(pixels):
            return np.empty((0, self.network.heads * self.network.dim), np.float32)
        batch = CPU_BATCH if self.device.type == "cpu" else GPU_BATCH
        with torch.inference_mode(), autocast(self.device, self.dtype):
            vectors = [self.network.embed(part) for part in pixels.to(self.device).split(batch)]
        return torch.cat(vectors).float().cpu().numpy()
