"""A network as ONNX, checked against PyTorch."""

import io
import json
import warnings
from pathlib import Path
from typing import Literal

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from reid.data.images import IMAGENET_MEAN, IMAGENET_STD
from reid.errors import ReidError
from reid.models.card import ModelCard
from reid.models.deep.model import load_network
from reid.models.deep.network import TwoBranch
from reid.models.onnx_model import METADATA, OnnxModel
from reid.models.trained_on import TrainedOn
from reid.storage.files import atomic

Input = Literal["uint8", "float"]
TOLERANCE = 1e-3
OPSET = 17


class FromBytes(nn.Module):
    """Takes `pixels`: RGB bytes (N, H, W, 3)."""

    def __init__(self, network: TwoBranch) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network.embed(pixels.float())


class FromFloats(nn.Module):
    """Takes `images` (N, 3, H, W), standardised with ImageNet's statistics, as from trackers."""

    def __init__(self, network: TwoBranch) -> None:
        super().__init__()
        self.network = network
        mean, std = 255 * torch.tensor(IMAGENET_MEAN), 255 * torch.tensor(IMAGENET_STD)
        self.gain = (std / network.std).view(1, 3, 1, 1)
        self.offset = ((mean - network.mean) / network.std).view(1, 3, 1, 1)
        self.restandardise = not (
            torch.allclose(mean, network.mean) and torch.allclose(std, network.std)
        )

    def forward(self, images: Tensor) -> Tensor:
        if self.restandardise:
            images = images * self.gain + self.offset
        return self.network.embed_standardised(images)


def export_onnx(
    folder: Path, output: Path, kind: Input = "uint8", with_facts: bool = True
) -> float:
    """Write the graph, and return its relative error against PyTorch."""
    network, card = load_network(folder).requires_grad_(False), ModelCard.read(folder)
    size = (network.settings.height, network.settings.width)
    pixels = np.random.default_rng(0).integers(256, size=(3, *size, 3), dtype=np.uint8)
    if kind == "uint8":
        graph = _traced(FromBytes(network), torch.from_numpy(pixels[:2]), "pixels")
    else:
        graph = _traced(FromFloats(network), torch.zeros(2, 3, *size), "images")
    graph.graph.output[0].type.tensor_type.shape.dim[1].dim_value = network.heads * network.dim
    if with_facts:
        images = sorted({image for seen in TrainedOn.read(folder).sources for image in seen.images})
        facts = {"digest": card.digest, "network": card.settings, "threshold": card.threshold}
        graph.metadata_props.add(key=METADATA, value=json.dumps(facts | {"trained_on": images}))
    with atomic(output) as partial:
        partial.write_bytes(graph.SerializeToString())
        wanted = network.embed(torch.from_numpy(pixels)).numpy()
        model = OnnxModel(partial, card.digest)
        got = np.concatenate([model.embed_pixels(part) for part in (pixels, pixels[:1])])
        error = float(np.abs(got - wanted[[0, 1, 2, 0]]).max() / np.abs(wanted).max())
        if not error < TOLERANCE:
            raise ReidError(f"The ONNX model is {error:.2g} off PyTorch's, so it was not written.")
    return error


def _traced(module: nn.Module, example: Tensor, name: str) -> onnx.ModelProto:
    """By tracing. torch.export takes far longer, and every `reid embed` exports."""
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            (example,),
            buffer,  # type: ignore[arg-type]
            input_names=[name],
            output_names=["embedding"],
            dynamic_axes={name: {0: "batch"}, "embedding": {0: "batch"}},
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())
