"""An ONNX file as a model: one of our exports, or anybody's re-ID network."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from reid.arrays import Floats, Pixels
from reid.cores import usable_cores
from reid.data.images import IMAGENET_MEAN, IMAGENET_STD, Picture, decode_all
from reid.errors import ReidError
from reid.models.card import ModelCard
from reid.models.trained_on import Seen, TrainedOn
from reid.storage.digests import file_digest

METADATA = "reidflow"
USUAL_SIZE = (256, 128)
BATCH = 16
TYPES = {"tensor(uint8)": np.uint8, "tensor(float)": np.float32, "tensor(float16)": np.float16}


class OnnxModel:
    """Bytes go in as they are. Floats are RGB, standardised with ImageNet's mean and deviation.

    The first output is the embedding. A graph that leaves its size open gets 256 × 128.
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
        self.facts = json.loads(
            self.session.get_modelmeta().custom_metadata_map.get(METADATA, "{}")
        )
        self.card = ModelCard("onnx", {}, digest or file_digest(path))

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
        return vectors

    def as_input(self, pixels: Pixels) -> Any:
        images = pixels.transpose(0, 3, 1, 2) if self.channels_first else pixels
        batch = np.ascontiguousarray(images, TYPES[self.input.type])
        if batch.dtype != np.uint8:
            shape = (3, 1, 1) if self.channels_first else (3,)
            batch -= 255 * np.reshape(IMAGENET_MEAN, shape).astype(batch.dtype)
            batch /= 255 * np.reshape(IMAGENET_STD, shape).astype(batch.dtype)
        return batch


def open_session(path: Path) -> Any:
    if not path.is_file():
        raise ReidError(f"{path} does not exist. Check the path.")
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = usable_cores()
    # Threads that spin after a run would take the cores from the search that follows it.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its errors have no common base.
        raise ReidError(f"{path} is not an ONNX model that can be run: {error}") from error
