"""A trained network: saving it, loading it and embedding with it."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from reid.arrays import Floats
from reid.data.images import decode_all
from reid.deep.device import choose_device, is_mixed
from reid.deep.network import TwoBranch
from reid.deep.settings import NetworkSettings
from reid.deep.small_maps import skip_padding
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
        self.mixed = is_mixed(self.device, precision)
        self.network = load_network(folder).requires_grad_(False)
        _fold_batch_norms(self.network)
        self.network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if self.device.type == "cpu":
            skip_padding(self.network)
        if self.mixed:
            for module in self.network.modules():
                if isinstance(module, nn.Conv2d):
                    module.bfloat16()  # Once, where autocast would convert them for every batch.
        self.size = (self.network.settings.height, self.network.settings.width)

    def embed(self, files: Sequence[bytes]) -> Floats:
        # Kernels, and so rounding, vary with the batch's size. Filling every batch up gives an
        # image the same vector alone as in company.
        batch = 32 if self.device.type == "cpu" else 256
        pixels = np.pad(decode_all(files, self.size), [(0, -len(files) % batch), *[(0, 0)] * 3])
        with torch.inference_mode(), torch.autocast(self.device.type, torch.bfloat16, self.mixed):
            parts = torch.from_numpy(pixels).to(self.device).split(batch)
            vectors = torch.cat([self.network.embed(part) for part in parts])
        return vectors[: len(files)].float().cpu().numpy()


def _fold_batch_norms(network: nn.Module) -> None:
    """In a ResNet, each batch norm is registered straight after the convolution that it follows."""
    for parent in list(network.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())
