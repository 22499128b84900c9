"""A new network on pretrained backbone weights."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from reid.errors import ReidError, TransientError
from reid.models.deep.backbones import WrongWeightsError, published_weights
from reid.models.deep.network import TwoBranch
from reid.models.deep.toolkits import Checkpoint
from reid.settings.training import Training, names_a_file

USUAL_FILE, CLIP_FILE = "model.safetensors", "open_clip_model.safetensors"
LONGEST_WAIT_SECONDS = 24 * 60 * 60


def new_network(training: Training) -> TwoBranch:
    """Never falls back to a random start: weights that do not load are an error."""
    backbone, path = training.network.backbone, _starting_file(training)
    torch.manual_seed(training.seed)
    if path is None:
        return TwoBranch(training.network, custom=training.custom)
    try:
        checkpoint = read_checkpoint(path)
        if not training.train.epochs and names_a_file(training.train.weights):
            checkpoint.require_its_own_features(training.train.weights, training.network)
        network = TwoBranch(training.network, checkpoint.backbone, training.custom)
    except WrongWeightsError as error:
        raise ReidError(
            f"{training.train.weights} does not hold the weights of a {backbone}: "
            f"{str(error)[:300]}\nChange train.weights or network.backbone."
        ) from error
    if not training.network.dim and training.network.branches != "local":
        checkpoint.load_neck(network.get_submodule("branches.0.norm"))
    return network


def read_checkpoint(path: Path) -> Checkpoint:
    """Safetensors, a state dictionary of PyTorch's, or another toolkit's checkpoint."""
    try:
        saved = load_file(path) if path.suffix == ".safetensors" else _unpickle_tensors(path)
    except pickle.UnpicklingError as error:
        raise WrongWeightsError("it holds more than tensors, so it is not loaded") from error
    except (OSError, EOFError, RuntimeError, LookupError, SafetensorError) as error:
        raise WrongWeightsError(f"it cannot be read ({error})") from error
    if not isinstance(saved, dict):
        raise WrongWeightsError("it is not a state dictionary")
    return Checkpoint.of(saved)


def _unpickle_tensors(path: Path) -> Any:
    """Both toolkits save their best score beside the weights, as a NumPy number."""
    scalar = np.float64(0).__reduce__()[0]
    numbers: list[Any] = [np.dtype, np.dtypes.Float32DType, np.dtypes.Float64DType]
    numbers += [scalar, (scalar, "numpy.core.multiarray.scalar")]
    with torch.serialization.safe_globals(numbers):
        return torch.load(path, "cpu", weights_only=True)


def _starting_file(training: Training) -> Path | None:
    weights = training.train.weights
    if weights in ("pretrained", "imagenet"):
        published = published_weights(training.network.backbone)
        return _download(published) if published else None
    if weights == "random":
        return None
    return Path(weights).expanduser() if names_a_file(weights) else _download(weights)


def _download(repository: str) -> Path:
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import (
        EntryNotFoundError,
        RemoteEntryNotFoundError,
        RepositoryNotFoundError,
    )

    # A mirror of the Hub may come with a timeout of decades, which overflows on connecting.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT_SECONDS)
    try:
        # Even for a cached file, hf_hub_download would ask the Hub whether it has changed.
        for file in (USUAL_FILE, CLIP_FILE):
            if isinstance(cached := try_to_load_from_cache(repository, file), str):
                return Path(cached)
        try:
            return Path(hf_hub_download(repository, USUAL_FILE))
        except EntryNotFoundError:
            return Path(hf_hub_download(repository, CLIP_FILE))
    except Exception as error:
        mistaken = isinstance(
            error, ValueError | RemoteEntryNotFoundError | RepositoryNotFoundError
        )
        raise (ReidError if mistaken else TransientError)(
            f"The pretrained weights {repository} could not be downloaded: {error}\n"
            "Check the name and the connection, or set train.weights to a local file."
        ) from error
