"""What numbers somebody else's ONNX model expects: found from its graph, or declared in its file.

A convention is a colour order and a range, such as `bgr-255`. The range `imagenet` is from 0 to 1,
and then standardised with ImageNet's mean and deviation.
"""

from pathlib import Path
from typing import Any

import numpy as np

from reid.arrays import Floats, Pixels
from reid.data.images import IMAGENET_MEAN, IMAGENET_STD
from reid.errors import ReidError, require_choice
from reid.onnx_runtime import open_session
from reid.storage.files import atomic

CONVENTIONS = [f"{order}-{span}" for order in ("rgb", "bgr") for span in ("imagenet", "1", "255")]
USUAL, DECLARED = "rgb-imagenet", "reidflow.input"
LAYERS = ("Conv", "ConvInteger", "QLinearConv", "MatMul", "Gemm")
# A first layer answers standardised images with a spread near 0.3. One that was made for 0 to 255
# gives a sixtieth of that.
FAINTEST_ANSWER = 0.025


def as_numbers(pixels: Pixels, convention: str) -> Floats:
    """RGB bytes (N, H, W, 3) in this convention, shaped as they were."""
    order, span = convention.split("-")
    numbers = pixels.astype(np.float32)
    if span == "imagenet":
        numbers -= 255 * np.array(IMAGENET_MEAN, np.float32)
        numbers /= 255 * np.array(IMAGENET_STD, np.float32)
    elif span == "1":
        numbers /= 255
    return numbers[..., ::-1] if order == "bgr" else numbers


def declare(source: Path, output: Path, convention: str) -> None:
    """Write a copy that says what it takes."""
    import onnx

    require_choice("--takes", convention, CONVENTIONS)
    open_session(source)
    model = onnx.load(source)
    notes = {note.key: note.value for note in model.metadata_props}
    onnx.helper.set_model_props(model, notes | {DECLARED: convention})
    with atomic(output) as partial:
        partial.write_bytes(model.SerializeToString())


def find_convention(path: Path, shape: tuple[int, ...], kind: type[np.generic]) -> str:
    """From the graph up to its first layer. `shape` is that of a batch, with channels anywhere.

    A graph that standardises its input shows the mean that it expects, and in photographs red's is
    above blue's. One that does not is taken to be as torchreid's, if its first layer fits that.
    """
    start = _Start(path, shape, kind)
    mean = start.colour_taken_for_zero()
    if mean is not None and mean.min() > 0.1:
        span, tint = "255" if mean.max() > 2 else "1", (mean[0] - mean[2]) / mean.mean()
        if abs(tint) > 0.05:
            return f"{'rgb' if tint > 0 else 'bgr'}-{span}"
        if span == "1":
            return "rgb-1"
    elif kind != np.uint8 and start.answer_to_standardised_images() > FAINTEST_ANSWER:
        return USUAL
    if kind == np.uint8:
        return "rgb-255"
    raise ReidError(
        f"{path} expects numbers from 0 to 255, and its graph does not show whether in RGB or in "
        "BGR, as OpenVINO's models do. Say which, and use the copy:\n"
        f"  reid declare {path.name} --takes bgr-255 -o declared.onnx"
    )


class _Start:
    """A graph's first layer, with what comes before it and any batch norm straight after."""

    def __init__(self, path: Path, shape: tuple[int, ...], kind: type[np.generic]) -> None:
        import onnx
        import onnxruntime

        self.shape, self.kind, self.axis = shape, kind, 1 if shape[1] == 3 else 3
        model = onnx.load(path)
        nodes = list(model.graph.node)
        layer = next((node for node in nodes if node.op_type in LAYERS), nodes[-1])
        norms = [
            n for n in nodes if n.op_type == "BatchNormalization" and n.input[0] in layer.output
        ]
        last = (norms or [layer])[0]
        del model.graph.node[nodes.index(last) + 1 :], model.graph.output[:]
        self.outputs = [layer.input[0], last.output[0]]
        inputs = {one.name for one in model.graph.input}
        self.is_bare = layer.input[0] in inputs
        names = self.outputs[self.is_bare :]
        model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 3, 1
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def colour_taken_for_zero(self) -> Floats | None:
        """The input that reaches the first layer as zeros; None if that cannot be told."""
        if self.is_bare:
            return None
        seen = []
        for colour in 100 * np.vstack([np.zeros(3), np.eye(3)]):
            channels = colour.reshape([3 if axis == self.axis else 1 for axis in range(4)])
            maps = self._run(np.broadcast_to(channels, self.shape), self.outputs[0])
            if maps.ndim != 4 or maps.shape[1] != 3:
                return None
            seen.append(maps[0, :, maps.shape[2] // 2, maps.shape[3] // 2].astype(np.float64))
        black, *colours = seen
        slopes = (np.array(colours) - black).T / 100
        return np.asarray(np.linalg.lstsq(slopes, -black)[0], np.float32)

    def answer_to_standardised_images(self) -> float:
        """How far the layer's output differs between two images of coloured blocks."""
        coarse = [n if axis in (0, self.axis) else -(-n // 4) for axis, n in enumerate(self.shape)]
        answers = []
        for image in np.random.default_rng(0).standard_normal((2, *coarse)):
            for axis in {1, 2, 3} - {self.axis}:
                image = image.repeat(4, axis).take(range(self.shape[axis]), axis)
            answers.append(self._run(image, self.outputs[1]).astype(np.float32))
        return float(np.std(answers[0] - answers[1]) / 2**0.5)

    def _run(self, batch: Any, output: str) -> Any:
        return self.session.run(
            [output], {self.session.get_inputs()[0].name: batch.astype(self.kind)}
        )[0]
