"""A gallery's network as ONNX, kept beside it, so that a search needs no PyTorch or MLflow."""

import glob
from contextlib import suppress
from pathlib import Path

from reid.errors import ReidError
from reid.models.card import ModelCard
from reid.models.embedding import Model
from reid.settings.user_code import names_a_function


def write_sidecar(gallery: Path, model: Path | None) -> None:
    """Only for our ResNets and for plain vision transformers, which are known to export."""
    card = ModelCard.read(model) if model and model.is_dir() else None
    wanted = _path(gallery, card.digest if card else "")
    for old in set(wanted.parent.glob(f"{glob.escape(gallery.name)}.*.onnx")) - {wanted}:
        old.unlink()
    if model and card and card.kind == "network" and not wanted.exists():
        from reid.models.deep.backbones.resnet import RESNETS
        from reid.models.deep.export import export_onnx

        backbone, pooling = card.settings["backbone"], card.settings["pooling"]
        if pooling == "class_token" or (backbone in RESNETS and not names_a_function(pooling)):
            with suppress(ReidError):  # If it is off PyTorch's, searches use PyTorch.
                export_onnx(model, wanted, with_facts=False)


def open_sidecar(gallery: Path, digest: str) -> Model | None:
    if not _path(gallery, digest).exists():
        return None
    from reid.models.onnx_model import OnnxModel

    return OnnxModel(_path(gallery, digest), digest)


def _path(gallery: Path, digest: str) -> Path:
    return gallery.parent / ".reid/models" / f"{gallery.name}.{digest[:16]}.onnx"
