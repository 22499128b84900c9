"""Recipes: short lists of differences from the paper's settings, the schema's defaults."""

from typing import Any

from reid.settings.network import is_vision_transformer

Changes = dict[str, Any]

# Chosen on Market-1501's validation people; docs/figures.md has the search.
QUICK: Changes = {
    "network.backbone": "vit_small_patch14_dinov2.lvd142m",
    "network.height": 224,
    "network.width": 112,
    "network.stripes": 2,
    "network.dim": 0,
    "network.pooling": "class_token",
    "network.normalise": True,
    "loss.classifier": "proxies",
    "loss.cross_entropy_weight": 0.33,
    "loss.metric": "adaptive_cosine",
    "loss.metric_weight": 0.25,
    "augment.jitter": 0.1,
    "train.epochs": 14,
    "train.people_per_batch": 8,
    "train.optimizer": "adamw",
    "train.learning_rate": 7e-5,
    "train.layer_decay": 0.85,
    "train.bias_rate_factor": 4,
    "train.beta2": 0.98,
    "train.clip_norm": 1,
    "train.weight_decay": 0.05,
    "train.schedule": "cosine",
    "train.warmup": 0.1,
    "train.small_share": 0.8,
    "train.small_scale": 0.625,
    "train.frozen_layers": 1,
}

RECIPES: dict[str, Changes] = {
    "paper": {},
    "quick": QUICK,
    "small": {
        "network.backbone": "resnet30",
        "network.height": 192,
        "network.width": 96,
        "network.stripes": 2,
        "network.normalise": True,
        "network.mirror": True,
        "loss.label_smoothing": 0.1,
        "loss.classifier": "proxies",
        "loss.metric": "adaptive_cosine",
        "loss.metric_weight": 1,
        "augment.jitter": 0.1,
        "train.epochs": 18,
        "train.people_per_batch": 16,
        "train.optimizer": "adamw",
        "train.learning_rate": 5e-4,
        "train.head_rate_factor": 4,
        "train.weight_decay": 0.3,
        "train.schedule": "cosine",
        "train.warmup": 0.15,
        "train.small_share": 0.6,
    },
    "strong": QUICK
    | {
        "network.backbone": "vit_base_patch14_dinov2.lvd142m",
        "network.mirror": True,
        "train.epochs": 30,
        "train.people_per_batch": 16,
    },
}

# What a dataset changes under every recipe.
DATASET_CHANGES: dict[str, Changes] = {
    "demo": {"train.epochs": 2},
    "market1501": {"sltrl.regularisation": 1, "sltrl.learning_rate": 2e-3},
}


def recipe_in_effect(recipe: str, backbone: str | None) -> str:
    """`quick` is tuned for a vision transformer. On any other backbone it is `small`."""
    if recipe == "quick" and backbone is not None and not is_vision_transformer(backbone):
        return "small"
    return recipe
