"""A new network on pretrained backbone weights."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from reid.deep.network import TwoBranch
from reid.deep.settings import Training
from reid.errors import PassingError, ReidError


def new_network(training: Training) -> TwoBranch:
    """Never falls back to a random start: weights that do not load are an error."""
    backbone, weights = training.network.backbone, training.train.weights
    torch.manual_seed(training.seed)
    if weights == "random" or (backbone, weights) == ("tiny", "imagenet"):
        return TwoBranch(training.network)
    source = f"timm/{backbone}.tv_in1k" if weights == "imagenet" else weights
    path = Path(source).expanduser() if source.endswith(".safetensors") else _download(source)
    try:
        return TwoBranch(training.network, load_file(path))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise ReidError(
            f"{source} does not hold the weights of a {backbone} under torchvision's names: "
            f"{str(error)[:300]}\nChange train.weights or network.backbone."
        ) from error


def _download(repository: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # Even for a cached file, hf_hub_download would ask the Hub whether it has changed.
    try:
        cached = try_to_load_from_cache(repository, "model.safetensors")
        if isinstance(cached, str):
            return Path(cached)
        return Path(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:
        raise PassingError(
            f"The pretrained weights {repository} could not be downloaded: {error}\n"
            "Check the name and the connection, or set train.weights to a local .safetensors file."
        ) from error
