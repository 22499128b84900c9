"""Detectors of people: one of Hugging Face's, or the user's own as ONNX."""

import ast
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from PIL import Image

from reid.arrays import Floats, Pixels
from reid.data.sources.video.box_files import PERSON_NAMES
from reid.errors import ReidError, require_extra
from reid.onnx_runtime import open_session

LEAST_CONFIDENCE = 0.3
# The confidence that starts a track. DETR's are a softmax, and run far higher than others'.
SURE, SURE_OF_DETR = 0.5, 0.95
USUAL_SIDE, PADDING, YOLOX_STRIDES = 640, 114, (8, 16, 32)
# Boxes' corners (n, 4) in the frame's pixels, and their confidences (n,).
Found = tuple[Floats, Floats]


class Detector(Protocol):
    sure: float

    def __call__(self, pixels: Pixels) -> Found: ...


@cache
def open_detector(name: str, person_class: int | None) -> Detector:
    if name.lower().endswith(".onnx"):
        return OnnxDetector(Path(name).expanduser(), person_class)
    return HubDetector(name)


class HubDetector:
    def __init__(self, name: str) -> None:
        require_extra("video", "transformers")
        import torch
        import transformers

        from reid.batch_norms import fold_batch_norms
        from reid.devices import choose_device, choose_precision

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self.processor = transformers.AutoImageProcessor.from_pretrained(name)
            self.model = transformers.AutoModelForObjectDetection.from_pretrained(
                name, use_safetensors=True, attn_implementation="eager"
            )
        except (OSError, ValueError) as error:
            raise ReidError(f"The detector {name} cannot be loaded: {error}") from error
        labels = self.model.config.id2label.items()
        self.people = [number for number, label in labels if label.lower() in PERSON_NAMES]
        if not self.people:
            raise ReidError(f"The detector {name} has no class named person. Choose another.")
        self.sure = SURE_OF_DETR if self.model.config.model_type == "detr" else SURE
        self.device = choose_device()
        self.dtype = choose_precision(self.device, "auto")
        # The DETR family keeps its backbone's statistics in a class of its own.
        for kind in {type(module) for module in self.model.modules()}:
            if kind.__name__.endswith("FrozenBatchNorm2d"):
                fold_batch_norms(self.model, kind)
        self.model.to(self.device, memory_format=torch.channels_last).eval()

    def __call__(self, pixels: Pixels) -> Found:
        import torch

        from reid.devices import autocast

        inputs = self.processor(images=pixels.copy(), return_tensors="pt", **self._size(pixels))
        with torch.inference_mode(), autocast(self.device, self.dtype):
            outputs = self.model(**inputs.to(self.device))
        outputs.logits, outputs.pred_boxes = outputs.logits.float(), outputs.pred_boxes.float()
        [found] = self.processor.post_process_object_detection(
            outputs, threshold=LEAST_CONFIDENCE, target_sizes=[pixels.shape[:2]]
        )
        person = np.isin(found["labels"].cpu(), self.people)
        return found["boxes"].cpu().numpy()[person], found["scores"].cpu().numpy()[person]

    def _size(self, pixels: Pixels) -> dict[str, Any]:
        """A detector that takes any size is not given a frame larger than it is."""
        size = self.processor.size
        if not size.get("shortest_edge"):
            return {}
        shortest = min(size["shortest_edge"], *pixels.shape[:2])
        return {"size": {"shortest_edge": shortest, "longest_edge": size["longest_edge"]}}


class OnnxDetector:
    """Its family shows in its inputs and in the shape of its output.

    RT-DETR, D-FINE: `images` and `orig_target_sizes`; to labels, corners and scores.
    YOLOv8, YOLO11:  RGB over 255, padded; to (1, 4 + classes, N), with centred boxes.
    YOLOX:           BGR to 255, padded; to (1, N, 5 + classes), with a row for each cell of a grid.
    """

    sure = SURE

    def __init__(self, path: Path, person_class: int | None) -> None:
        self.path, self.session = path, open_session(path)
        inputs = {one.name: one for one in self.session.get_inputs()}
        self.takes_sizes = inputs.pop("orig_target_sizes", None) is not None
        self.input, *others = inputs.values()
        if others or len(self.input.shape) != 4 or self.input.shape[1] != 3:
            raise self._unknown_family("it does not take one batch of images, channels first")
        height, width = (
            n if isinstance(n, int) and n > 0 else USUAL_SIDE for n in self.input.shape[2:]
        )
        self.size, self.cells = (height, width), _grid_cells(height, width)
        self.person = self._person_by_name() if person_class is None else person_class
        self.detect = self._as_detr if self.takes_sizes else self._yolo_family()

    def __call__(self, pixels: Pixels) -> Found:
        corners, confidence = self.detect(pixels)
        kept = confidence >= LEAST_CONFIDENCE
        return corners[kept].astype(np.float32), confidence[kept].astype(np.float32)

    def _yolo_family(self) -> Any:
        shape = self._run(np.zeros((*self.size, 3)))[0].shape
        if len(shape) == 3 and shape[2] == len(self.cells) and shape[1] > 4 + self.person:
            return self._as_yolov8
        if len(shape) == 3 and shape[1] == len(self.cells) and shape[2] > 5 + self.person:
            return self._as_yolox
        raise self._unknown_family(f"its output is shaped {shape}, with {self.person} as a person")

    def _as_detr(self, pixels: Pixels) -> Found:
        sizes = np.array([pixels.shape[1::-1]], np.int64)
        outputs = self._run(_resized(pixels, *self.size) / 255, orig_target_sizes=sizes)
        named = {one.name: x[0] for one, x in zip(self.session.get_outputs(), outputs, strict=True)}
        if not {"labels", "boxes", "scores"} <= named.keys():
            raise self._unknown_family("it does not give labels, boxes and scores")
        person = named["labels"] == self.person
        return named["boxes"][person], named["scores"][person]

    def _as_yolov8(self, pixels: Pixels) -> Found:
        padded, scale = self._padded(pixels)
        rows = self._run(padded / 255)[0][0].T
        return _corners(rows[:, :2], rows[:, 2:4]) / scale, rows[:, 4 + self.person]

    def _as_yolox(self, pixels: Pixels) -> Found:
        padded, scale = self._padded(pixels)
        rows = self._run(padded[..., ::-1])[0][0]
        centres, sizes = rows[:, :2], rows[:, 2:4]
        if centres.max() < max(self.size) / 2:  # Unless it was exported with its decoding.
            strides = self.cells[:, 2:]
            centres, sizes = (centres + self.cells[:, :2]) * strides, np.exp(sizes) * strides
        return _corners(centres, sizes) / scale, rows[:, 4] * rows[:, 5 + self.person]

    def _padded(self, pixels: Pixels) -> tuple[Pixels, float]:
        """Scaled to fit the input, with grey below and to the right; and the scale."""
        scale = min(self.size[0] / pixels.shape[0], self.size[1] / pixels.shape[1])
        height, width = (max(int(scale * side), 1) for side in pixels.shape[:2])
        padded = np.full((*self.size, 3), PADDING, np.uint8)
        padded[:height, :width] = _resized(pixels, height, width)
        return padded, scale

    def _run(self, image: Any, **others: Any) -> Any:
        kind = np.float16 if self.input.type == "tensor(float16)" else np.float32
        batch = np.ascontiguousarray(image.transpose(2, 0, 1)[None], kind)
        return self.session.run(None, {self.input.name: batch, **others})

    def _person_by_name(self) -> int:
        """Ultralytics lists its classes in the file. Without a list it is the first, as in COCO."""
        listed = self.session.get_modelmeta().custom_metadata_map.get("names", "")
        names = ast.literal_eval(listed) if listed.startswith("{") else {0: "person"}
        people = [int(number) for number, name in names.items() if name.lower() in PERSON_NAMES]
        if len(people) != 1:
            raise ReidError(f"{self.path} has no one class named person. Set video.person_class.")
        return people[0]

    def _unknown_family(self, cause: str) -> ReidError:
        return ReidError(
            f"{self.path} is not a detector of the families YOLOv8, YOLOX or RT-DETR: {cause}. "
            "Run it yourself, and put its boxes beside the video."
        )


def _grid_cells(height: int, width: int) -> Floats:
    """The column, the row and the stride of each of YOLO's predictions, in their order."""
    cells = [
        (column, row, stride)
        for stride in YOLOX_STRIDES
        for row in range(height // stride)
        for column in range(width // stride)
    ]
    return np.array(cells, np.float32)


def _corners(centres: Floats, sizes: Floats) -> Floats:
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def _resized(pixels: Pixels, height: int, width: int) -> Pixels:
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR))
