"""A network as ONNX, checked against PyTorch."""

import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from reid.deep.model import load_network
from reid.deep.network import TwoBranch
from reid.errors import ReidError
from reid.model_card import ModelCard
from reid.storage import atomic

TOLERANCE = 1e-3


class Embedder(nn.Module):
    def __init__(self, network: TwoBranch) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network.embed(pixels.float())


def export_onnx(folder: Path, output: Path) -> float:
    """Write a graph from RGB bytes (N, H, W, 3) to embeddings, and return its relative error."""
    if not all(find_spec(name) for name in ("onnxruntime", "onnxscript")):
        raise ReidError('Export needs the onnx extra. In the checkout, run: pip install ".[onnx]"')
    import onnxruntime

    embedder, card = Embedder(load_network(folder)).eval(), ModelCard.read(folder)
    shape = (5, card.settings["height"], card.settings["width"], 3)
    pixels = torch.from_numpy(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            embedder, (pixels[:2],), input_names=["pixels"], output_names=["embedding"],
            dynamic_shapes=({0: "images"},), dynamo=True, verbose=False,
        )  # fmt: skip
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Each holds a stack trace, with this machine's paths.
    facts = {"digest": card.digest, "network": card.settings, "threshold": card.threshold}
    program.model.metadata_props["reidflow"] = json.dumps(facts)
    with atomic(output) as partial, torch.inference_mode():
        program.save(partial, external_data=False)
        onnxruntime.disable_telemetry_events()
        session = onnxruntime.InferenceSession(partial, providers=["CPUExecutionProvider"])
        error = 0.0
        for batch in (pixels, pixels[:1]):
            [got], wanted = session.run(None, {"pixels": batch.numpy()}), embedder(batch).numpy()
            error = float(np.maximum(error, np.abs(got - wanted).max() / np.abs(wanted).max()))
        if not error < TOLERANCE:
            raise ReidError(f"The ONNX model is {error:.2g} off PyTorch's, so it was not written.")
    return error
