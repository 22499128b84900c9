"""`network.backbone`: one of our ResNets, a timm network, or a user's own function."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models.resnet import ResNet

from reid.errors import ReidError, suggestion
from reid.models.deep.backbones.base import Backbone
from reid.models.deep.backbones.convolutional import cut_convolutional
from reid.models.deep.backbones.resnet import REPOSITORIES, RESNETS, cut_resnet
from reid.models.deep.backbones.transformer import cut_transformer, is_plain_vit
from reid.settings.network import NetworkSettings
from reid.settings.user_code import Custom, names_a_function, with_settings

__all__ = ["Backbone", "WrongWeightsError", "build_backbone", "published_weights"]
Weights = Mapping[str, Tensor]
# Those that are built here. Any other name is timm's, or a user's function.
BACKBONES: dict[str, Callable[[], nn.Module | Backbone]] = {**RESNETS}


class WrongWeightsError(ReidError):
    """Starting weights that are not those of the backbone."""


def build_backbone(
    settings: NetworkSettings, weights: Weights | None = None, custom: Custom | None = None
) -> Backbone:
    name = settings.backbone
    if name in BACKBONES or names_a_function(name):
        model = (BACKBONES.get(name) or with_settings(name, custom or {}, 0))()
        if weights is not None:
            _load(model, weights)
    else:
        model = _timm_model(settings, weights)
    if settings.pooling == "class_token" and not is_plain_vit(model):
        raise ReidError(
            f"network.pooling is class_token, which needs a plain vision transformer, and {name} "
            "is none. Set it to average."
        )
    if isinstance(model, Backbone):
        return model
    try:
        backbone = _cut(model, settings)
    except (ValueError, RuntimeError, TypeError, AttributeError) as error:
        raise ReidError(
            f"The backbone {name} cannot be cut into a trunk and a last stage: {error}. "
            "Choose another, or write a function that gives a reid.models.deep.backbones.Backbone."
        ) from error
    if config := getattr(model, "pretrained_cfg", None):
        any_size = is_plain_vit(model) or (backbone.any_size and not config.get("fixed_input_size"))
        return replace(backbone, mean=config["mean"], std=config["std"], any_size=any_size)
    return backbone


def published_weights(name: str) -> str | None:
    """The Hugging Face repository of a backbone's weights, or None if it brings its own."""
    if name == "tiny" or name in BACKBONES.keys() - RESNETS.keys() or names_a_function(name):
        return None
    if name in RESNETS:
        repository = REPOSITORIES.get(name)
    else:
        config = _timm(name).get_pretrained_cfg(name)
        repository = config and config.hf_hub_id
    if not repository:
        raise ReidError(
            f"Hugging Face has no weights for {name}. Set train.weights to a file, or to random."
        )
    return repository


def _cut(model: nn.Module, settings: NetworkSettings) -> Backbone:
    if isinstance(model, ResNet):
        return cut_resnet(model)
    if getattr(model, "output_fmt", "NCHW") != "NCHW":
        raise ValueError("its maps are not shaped (N, C, H, W)")
    if hasattr(model, "num_prefix_tokens"):
        return cut_transformer(model, settings.pooling == "class_token")
    return cut_convolutional(model, torch.randn(1, 3, settings.height, settings.width))


def _load(model: Any, weights: Weights) -> None:
    """Every tensor must find its place. Only ImageNet's classifier may be missing or left over."""
    if not isinstance(model, nn.Module):
        raise WrongWeightsError("a function that returns a Backbone loads its own weights")
    ours = {name: value for name, value in weights.items() if not name.startswith("fc.")}
    classifier = {k: value for k, value in model.state_dict().items() if k.startswith("fc.")}
    try:
        model.load_state_dict(ours | classifier)
    except RuntimeError as error:
        raise WrongWeightsError(str(error)) from error


def _timm(name: str) -> Any:
    import timm

    if not timm.is_model(name):
        hint = suggestion(name.partition(".")[0], [*BACKBONES, *timm.list_models()])
        raise ReidError(
            f"network.backbone cannot be {name}.{hint} The choices are {', '.join(BACKBONES)}, "
            "the name of a timm network, or package.module:function."
        )
    try:
        timm.get_pretrained_cfg(name)
    except RuntimeError as error:
        tags = ", ".join(timm.list_pretrained(f"{name.partition('.')[0]}.*"))
        raise ReidError(f"network.backbone cannot be {name}. timm has: {tags}.") from error
    return timm


def _timm_model(settings: NetworkSettings, weights: Weights | None) -> nn.Module:
    name, timm = settings.backbone, _timm(settings.backbone)
    options: dict[str, Any] = {"num_classes": 0}
    if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
        options["img_size"] = (settings.height, settings.width)
    if settings.drop_path:
        options["drop_path_rate"] = settings.drop_path
    if weights is not None:  # timm's own loader resizes a transformer's position embedding.
        options |= {"pretrained": True, "pretrained_cfg_overlay": {"state_dict": dict(weights)}}
    try:
        return timm.create_model(name, **options)
    except (RuntimeError, AssertionError, TypeError) as error:
        if "state_dict" in str(error):
            raise WrongWeightsError(str(error)) from error
        raise ReidError(f"timm cannot build {name} with these settings: {error}") from error
