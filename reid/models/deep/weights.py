"""A new network on pretrained backbone weights."""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from reid.errors import ReidError, TransientError
from reid.models.deep.backbones import WrongWeightsError, published_weights
from reid.models.deep.network import TwoBranch
from reid.settings.training import Training, names_a_file

# What torchreid and fast-reid keep beside the backbone: their heads, and the colours' statistics.
HEADS = ("classifier.", "heads.", "pixel_mean", "pixel_std")


def new_network(training: Training) -> TwoBranch:
    """Never falls back to a random start: weights that do not load are an error."""
    backbone, source = training.network.backbone, _source(training)
    torch.manual_seed(training.seed)
    if source is None:
        return TwoBranch(training.network)
    path = Path(source).expanduser() if names_a_file(source) else _download(source)
    try:
        return TwoBranch(training.network, read_weights(path))
    except WrongWeightsError as error:
        raise ReidError(
            f"{source} does not hold the weights of a {backbone}: {str(error)[:300]}\n"
            "Change train.weights or network.backbone."
        ) from error


def read_weights(path: Path) -> dict[str, Tensor]:
    """A backbone's tensors, from safetensors or a checkpoint of PyTorch, torchreid or fast-reid."""
    try:
        saved = load_file(path) if path.suffix == ".safetensors" else _unpickle_tensors(path)
    except pickle.UnpicklingError as error:
        raise WrongWeightsError("it holds more than tensors, so it is not loaded") from error
    except (OSError, EOFError, RuntimeError, LookupError, SafetensorError) as error:
        raise WrongWeightsError(f"it cannot be read ({error})") from error
    if not isinstance(saved, dict):
        raise WrongWeightsError("it is not a state dictionary")
    tensors: Any = saved.get("state_dict", saved.get("model", saved))
    named = {re.sub(r"^(module\.)?(backbone\.)?", "", key): x for key, x in tensors.items()}
    if "layer4.0.conv1.weight" not in named:
        return named
    return {key: value for key, value in named.items() if not key.startswith(HEADS)}


def _unpickle_tensors(path: Path) -> Any:
    """Both toolkits save their best score beside the weights, as a NumPy number."""
    scalar = np.float64(0).__reduce__()[0]
    numbers: list[Any] = [np.dtype, np.dtypes.Float32DType, np.dtypes.Float64DType]
    numbers += [scalar, (scalar, "numpy.core.multiarray.scalar")]
    with torch.serialization.safe_globals(numbers):
        return torch.load(path, "cpu", weights_only=True)


def _source(training: Training) -> str | None:
    weights = training.train.weights
    if weights in ("pretrained", "imagenet"):
        return published_weights(training.network.backbone)
    return None if weights == "random" else weights


def _download(repository: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError, RepositoryNotFoundError

    # Even for a cached file, hf_hub_download would ask the Hub whether it has changed.
    try:
        cached = try_to_load_from_cache(repository, "model.safetensors")
        if isinstance(cached, str):
            return Path(cached)
        return Path(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:
        mistaken = isinstance(
            error, ValueError | RemoteEntryNotFoundError | RepositoryNotFoundError
        )
        raise (ReidError if mistaken else TransientError)(
            f"The pretrained weights {repository} could not be downloaded: {error}\n"
            "Check the name and the connection, or set train.weights to a local file."
        ) from error
