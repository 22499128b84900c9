"""Recipes: short lists of differences from the paper's settings, the schema's defaults."""

from typing import Any

Changes = dict[str, Any]

RECIPES: dict[str, Changes] = {
    "paper": {},
    # Chosen on Market-1501's validation people; docs/figures.md has the search.
    "quick": {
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
    # After TransReID (He et al., 2021); docs/papers.md gives the evidence for each choice.
    "strong": {
        "network.backbone": "vit_base_patch16_224.augreg2_in21k_ft_in1k",
        "network.width": 160,
        "network.stripes": 4,
        "network.dim": 768,
        "network.drop_path": 0.1,
        "network.pooling": "average",
        "network.normalise": True,
        "network.mirror": True,
        "loss.cross_entropy_weight": 0.2,
        "loss.metric": "soft_trihard",
        "loss.metric_weight": 0.5,
        "loss.bn_neck": True,
        "train.epochs": 120,
        "train.people_per_batch": 16,
        "train.optimizer": "sgd",
        "train.learning_rate": 8e-3,
        "train.weight_decay": 1e-4,
        "train.schedule": "cosine",
        "train.warmup": 0.04,
    },
}

# What a dataset changes under every recipe.
DATASET_CHANGES: dict[str, Changes] = {
    "demo": {"train.epochs": 6},
    "market1501": {"sltrl.regularisation": 1, "sltrl.learning_rate": 2e-3},
}
