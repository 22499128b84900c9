"""Recipes: short lists of differences from the paper's settings, the schema's defaults."""

from typing import Any

Changes = dict[str, Any]

_MODERN: Changes = {
    "network.mirror": True,
    "loss.label_smoothing": 0.1,
    "train.optimizer": "adamw",
    "train.weight_decay": 0.05,
    "train.schedule": "cosine",
}

RECIPES: dict[str, Changes] = {
    "paper": {},
    "quick": {
        **_MODERN,
        "network.backbone": "resnet18",
        "network.height": 128,
        "network.width": 64,
        "network.stripes": 4,
        "train.epochs": 28,
        "train.learning_rate": 1e-3,
        "train.warmup": 0.15,
        "train.frozen_layers": 2,
    },
    "strong": {
        **_MODERN,
        "network.last_stride": 1,
        "network.pooling": "gem",
        "network.normalise": True,
        "augment.jitter": 0.15,
        "train.epochs": 80,
        "train.people_per_batch": 16,
        "train.learning_rate": 3.5e-4,
        "train.warmup": 0.1,
    },
}

# What a dataset changes under every recipe.
DATASET_CHANGES: dict[str, Changes] = {
    "demo": {"train.epochs": 6, "sltrl.steps": 100},
    # SLTRL's authors take full-batch steps, at a rate that suits VIPeR's size.
    "viper": {
        "sltrl.optimizer": "sgd",
        "sltrl.learning_rate": 5e-3,
        "sltrl.weight_decay": 1e-2,
        "sltrl.steps": 300,
        "sltrl.probes": 632,
    },
}
