"""LOMO and one projection after it: saving, loading and embedding."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from reid.arrays import Floats
from reid.data.images import Picture, decode_all
from reid.models.card import WEIGHTS, ModelCard
from reid.models.classic.lomo import SIZE, describe
from reid.models.classic.projection import Projection
from reid.settings.lomo import LomoSettings
from reid.storage.digests import digest_of


class LomoModel:
    """Without a projection, the embedding is the raw descriptor."""

    def __init__(self, lomo: LomoSettings, projection: Projection | None = None) -> None:
        self.lomo, self.projection = lomo, projection
        settings = {"lomo": lomo.model_dump(), "activation": projection and projection.activation}
        self.card = ModelCard("lomo", settings, digest_of(settings))

    @classmethod
    def load(cls, folder: Path) -> "LomoModel":
        card = ModelCard.read(folder)
        arrays = load_file(card.require_weights(folder))
        projection = Projection(arrays["weight"], arrays["bias"], card.settings["activation"])
        model = cls(LomoSettings(**card.settings["lomo"]), projection)
        model.card = card
        return model

    def save(self, folder: Path) -> ModelCard:
        assert self.projection is not None
        folder.mkdir(parents=True, exist_ok=True)
        arrays = {"weight": self.projection.weight, "bias": self.projection.bias}
        packed = {name: np.ascontiguousarray(x, np.float32) for name, x in arrays.items()}
        (folder / WEIGHTS).write_bytes(save(packed))
        return self.card.write(folder)

    def embed(self, items: Sequence[Picture]) -> Floats:
        pixels = decode_all(items, SIZE)
        # A blank image gives an empty result its width.
        descriptors = describe(
            pixels if len(pixels) else np.zeros((1, *SIZE, 3), np.uint8), self.lomo
        )
        descriptors = descriptors[: len(pixels)]
        return self.projection(descriptors) if self.projection else descriptors
