"""An ONNX model with 8-bit layers, calibrated on real images and checked on people."""

import logging
import tempfile
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pandas as pd
from onnxruntime import quantization

from reid.data.features import FeatureTable
from reid.data.images import decode_all
from reid.data.listing import Reader
from reid.data.splits import MIN_PEOPLE, Split
from reid.errors import ReidError
from reid.evaluation.intervals import Estimate, paired_gain
from reid.evaluation.scores import evaluate, summarise
from reid.models.embedding import embed_all
from reid.models.onnx_model import OnnxModel
from reid.storage.files import atomic

log = logging.getLogger(__name__)
CALIBRATION_IMAGES = 256
MOST_MAP_LOST, LEAST_COSINE = 0.5, 0.95


@dataclass(frozen=True)
class Quantised:
    """Against the float model: the mean cosine of their vectors, and the change of validation mAP.

    Without validation people, there is only the cosine.
    """

    cosine: float
    people: int = 0
    float_map: float | None = None
    change: Estimate | None = None


class _Batches(quantization.CalibrationDataReader):
    def __init__(self, model: OnnxModel, files: list[bytes]) -> None:
        pixels = (decode_all(batch, model.size) for batch in batched(files, 8))
        self.batches = ({model.input.name: model.as_input(batch)} for batch in pixels)

    def get_next(self) -> Any:
        return next(self.batches, None)


def quantise(source: Path, output: Path, split: Split, read: Reader) -> Quantised:
    """Write `source` in int8, unless that would clearly lose more than MOST_MAP_LOST."""
    plain = OnnxModel(source)
    sample = split.select(0, ["train"]).sort_values("digest").head(CALIBRATION_IMAGES)
    files = [file for _, batch in read(sample) for file in batch]
    logging.getLogger().addHandler(logging.NullHandler())  # It gives advice on the root logger.
    with tempfile.TemporaryDirectory() as scratch, atomic(output) as partial:
        prepared = Path(scratch, "prepared.onnx")
        quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            partial,
            _Batches(plain, files),
            **_what_to_quantise(onnx.load(prepared).graph),
            per_channel=True,
            # Without VNNI, processors add products in 16 bits, which 8-bit weights overflow.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        result = _compare(plain, OnnxModel(partial), split, sample, read)
        if result.cosine < LEAST_COSINE or (result.change and result.change.high < -MOST_MAP_LOST):
            raise ReidError(
                f"In int8 this network is clearly worse, so it was not written. {describe(result)} "
                "Export it without --int8."
            )
    log.info("%s", describe(result))
    return result


def describe(result: Quantised) -> str:
    text = f"Its vectors have a mean cosine of {result.cosine:.4f} with the float model's."
    if result.change is None:
        return f"{text} There are no validation people, so its mAP is not checked."
    change = result.change
    return (
        f"{text} On {result.people} validation people, mAP changes from {result.float_map:.1f} by "
        f"{change.value:+.2f} (95% interval {change.low:+.2f} to {change.high:+.2f})."
    )


def _what_to_quantise(graph: onnx.GraphProto) -> dict[str, Any]:
    nodes = graph.node
    if any(node.op_type == "Softmax" for node in nodes):
        # A transformer's residual stream has outliers, so only its layers' inputs are rounded.
        weights = {weight.name for weight in graph.initializer}
        layers = [n.name for n in nodes if n.op_type == "MatMul" and n.input[1] in weights]
        return {
            "op_types_to_quantize": ["MatMul"],
            "nodes_to_quantize": layers,
            "extra_options": {"OpTypesToExcludeOutputQuantization": ["MatMul"]},
        }
    # The additions that are not a residual block's need their precision.
    from_convolutions = {name for node in nodes if node.op_type == "Conv" for name in node.output}
    others = [n.name for n in nodes if n.op_type == "Add" and from_convolutions.isdisjoint(n.input)]
    return {"op_types_to_quantize": ["Conv", "Add", "Relu", "MaxPool"], "nodes_to_exclude": others}


def _compare(
    plain: OnnxModel, small: OnnxModel, split: Split, sample: pd.DataFrame, read: Reader
) -> Quantised:
    people = split.people_with_a_match(["validation"])
    rows = split.select(0, ["validation"]) if people >= MIN_PEOPLE else sample
    before, after = (embed_all(model.embed, read(rows), len(rows)) for model in (plain, small))
    lengths = np.linalg.norm(before, axis=1) * np.linalg.norm(after, axis=1)
    cosine = float(np.mean((before * after).sum(1) / lengths))
    if people < MIN_PEOPLE:
        return Quantised(cosine)
    protocol = replace(split.protocol, single_shot=False)
    old, new = (evaluate(FeatureTable(rows, vectors, protocol)) for vectors in (before, after))
    return Quantised(cosine, people, summarise(old)["mAP"], paired_gain([new], [old])["mAP"])
