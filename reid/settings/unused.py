"""Settings that the user has set, and that other settings leave without effect."""

from reid.settings.network import is_vision_transformer
from reid.settings.recipes import Changes
from reid.settings.schema import Settings

WITHOUT_A_MARGIN = ("adaptive_cosine", "soft_trihard", "none")


def unused_settings(changes: Changes, settings: Settings) -> list[str]:
    """A sentence for each. They are no error, since a sweep may well leave one unused in a row."""
    causes = without_effect(settings)
    return [
        f"{key} has no effect, because {cause}."
        for key, cause in causes.items()
        if changes.get(key) is not None
    ]


def without_effect(settings: Settings) -> dict[str, str]:
    """Each such setting, with the cause."""
    network, loss, train = settings.network, settings.loss, settings.train
    transformer = is_vision_transformer(network.backbone)
    # Whether a rule holds, the setting that is the cause, and the settings that it leaves unused.
    rules = [
        (loss.classifier == "proxies", "loss.classifier", ["loss.label_smoothing"]),
        (
            loss.classifier != "cosine",
            "loss.classifier",
            ["loss.cosine_scale", "loss.cosine_margin"],
        ),
        (
            loss.metric in WITHOUT_A_MARGIN,
            "loss.metric",
            ["loss.margin", "loss.final_margin", "loss.growing_margin"],
        ),
        (loss.metric == "none", "loss.metric", ["loss.metric_weight", "loss.bn_neck"]),
        (not train.small_share, "train.small_share", ["train.small_scale", "train.small_patches"]),
        (train.optimizer == "sgd", "train.optimizer", ["train.beta2"]),
        (transformer, "network.backbone", ["network.last_stride"]),
        (
            not transformer and ":" not in network.backbone,
            "network.backbone",
            ["train.small_patches"],
        ),
        (network.branches in ("global", "plain"), "network.branches", ["network.stripes"]),
        (network.branches == "plain", "network.branches", ["network.dim"]),
        (
            not network.dim and loss.classifier == "proxies",
            "network.dim",
            ["train.head_rate_factor"],
        ),
        (
            loss.objective is not None,
            "loss.objective",
            [f"loss.{name}" for name in type(loss).model_fields if name != "objective"],
        ),
        (train.start_from is not None, "train.start_from", ["train.weights"]),
    ]
    values = settings.model_dump()
    causes: dict[str, str] = {}
    for holds, cause, unused in rules:
        section, name = cause.split(".")
        if holds:
            causes |= dict.fromkeys(unused, f"{cause} is {values[section][name]}")
    if not settings.training.own_functions:
        unused = [f"custom.{name}" for name in settings.custom]
        causes |= dict.fromkeys(unused, "no setting names a function of yours")
    return causes
