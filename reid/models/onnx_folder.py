"""An ONNX file as a model folder, which is what the registry holds."""

from pathlib import Path

from reid.models.card import GRAPH, ModelCard
from reid.models.onnx_inputs import declare
from reid.models.onnx_model import OnnxModel


def save_onnx_folder(file: Path, folder: Path) -> Path:
    """The copy holds any weights that lay in files beside it, and says what input it takes."""
    model = OnnxModel(file)
    declare(file, folder / GRAPH, model.convention)
    model.trained_on.write(folder)
    ModelCard("onnx", model.card.settings).write(folder)
    return folder


def open_onnx_folder(folder: Path) -> OnnxModel:
    card = ModelCard.read(folder)
    model = OnnxModel(card.require_weights(folder))
    model.card = card
    return model
