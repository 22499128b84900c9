"""An ONNX file as a model: one of our exports, or anybody's re-ID network."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from reid.arrays import Floats, Pixels
from reid.data.images import Picture, decode_all
from reid.errors import ReidError
from reid.models.card import ModelCard
from reid.models.onnx_inputs import DECLARED, USUAL, as_numbers, find_convention
from reid.models.trained_on import Seen, TrainedOn
from reid.onnx_runtime import open_session
from reid.storage.digests import digest_of, file_digest

log = logging.getLogger(__name__)
METADATA = "reidflow"
USUAL_SIZE = (256, 128)
BATCH = 16
TYPES: dict[str, type[np.generic]] = {
    "tensor(uint8)": np.uint8,
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
}


class OnnxModel:
    """The first output is the embedding. A graph that leaves its size open gets 256 × 128.

    Somebody else's vectors are scaled to unit length, since trackers compare them by cosine.
    """

    def __init__(self, path: Path, digest: str | None = None) -> None:
        """`digest` is that of the model which the file stands in for."""
        self.path, self.session = path, open_session(path)
        inputs = self.session.get_inputs()
        self.input = inputs[0]
        shape = [n if isinstance(n, int) and n > 0 else 0 for n in self.input.shape]
        if (
            len(inputs) > 1
            or len(shape) != 4
            or 3 not in shape[1::2]
            or self.input.type not in TYPES
        ):
            found = ", ".join(f"{one.type} {one.shape}" for one in inputs)
            raise ReidError(f"{path} must take one batch of RGB images, and takes: {found}.")
        self.channels_first, self.fixed_batch = shape[1] == 3, shape[0]
        height, width = shape[2:] if self.channels_first else shape[1:3]
        self.size = (height or USUAL_SIZE[0], width or USUAL_SIZE[1])
        notes = self.session.get_modelmeta().custom_metadata_map
        self.facts, self.kind = json.loads(notes.get(METADATA, "{}")), TYPES[self.input.type]
        self.convention, self.to_unit_length = "rgb-255" if self.kind == np.uint8 else USUAL, False
        if digest is None and METADATA not in notes:
            image = (3, *self.size) if self.channels_first else (*self.size, 3)
            batch = (self.fixed_batch or 1, *image)
            self.convention = notes.get(DECLARED) or find_convention(path, batch, self.kind)
            self.to_unit_length = True
            digest = digest_of([file_digest(path), self.convention])
            log.info("%s is given %s, and its vectors get unit length", path.name, self.convention)
        self.card = ModelCard("onnx", {"input": self.convention}, digest or file_digest(path))

    @property
    def trained_on(self) -> TrainedOn:
        """Our exports list their training images' digests, and no names. Others say nothing."""
        return TrainedOn((Seen(frozenset(), frozenset(self.facts.get("trained_on", []))),))

    def embed(self, items: Sequence[Picture]) -> Floats:
        return self.embed_pixels(decode_all(items, self.size))

    def embed_pixels(self, pixels: Pixels) -> Floats:
        step, parts = self.fixed_batch or BATCH, []
        for start in range(0, max(len(pixels), 1), step):
            batch = pixels[start : start + step]
            missing = max((self.fixed_batch or 1) - len(batch), 0)
            padded = np.pad(batch, [(0, missing), (0, 0), (0, 0), (0, 0)])
            output = self.session.run(None, {self.input.name: self.as_input(padded)})[0]
            parts.append(output.reshape(len(padded), -1)[: len(batch)])
        vectors: Floats = np.concatenate(parts, dtype=np.float32)
        if not np.isfinite(vectors).all():
            raise ReidError(f"{self.path} gave NaN or infinity. Check what input it expects.")
        if self.to_unit_length:
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
        return vectors

    def as_input(self, pixels: Pixels) -> Any:
        images = pixels if self.convention == "rgb-255" else as_numbers(pixels, self.convention)
        batch = images.transpose(0, 3, 1, 2) if self.channels_first else images
        return np.ascontiguousarray(batch, self.kind)
