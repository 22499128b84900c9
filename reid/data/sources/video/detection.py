"""Finding and following people where no boxes are given: a Hugging Face detector, and ByteTrack."""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
import pandas as pd

from reid.arrays import Floats, Pixels
from reid.data.sources.video.box_table import FRAMES_IN_A_BLOCK, BoxTable
from reid.data.sources.video.frames import Frames
from reid.data.sources.video.mot import BOX, COLUMNS
from reid.errors import ReidError, require_extra
from reid.progress import Progress
from reid.settings.video import VideoSettings

LEAST_CONFIDENCE, MOST_OVERLAP = 0.3, 0.6
# The confidence that starts a track. DETR's are a softmax, and run far higher than others'.
SURE, SURE_OF_DETR = 0.7, 0.95
# Each frame's number, its boxes' corners (n, 4), and their confidences (n,).
Detections = Iterable[tuple[int, Floats, Floats]]


class Detector:
    def __init__(self, name: str) -> None:
        require_extra("video", "transformers")
        import transformers

        from reid.devices import choose_device

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self.processor = transformers.AutoImageProcessor.from_pretrained(name)
            self.model = transformers.AutoModelForObjectDetection.from_pretrained(
                name, use_safetensors=True
            )
        except (OSError, ValueError) as error:
            raise ReidError(f"The detector {name} cannot be loaded: {error}") from error
        labels = self.model.config.id2label.items()
        self.people = [n for n, label in labels if label.lower() in ("person", "pedestrian")]
        if not self.people:
            raise ReidError(f"The detector {name} has no class named person. Choose another.")
        self.sure = SURE_OF_DETR if self.model.config.model_type == "detr" else SURE
        self.model.to(choose_device()).eval()

    def __call__(self, pixels: Pixels) -> tuple[Floats, Floats]:
        import torch

        inputs = self.processor(images=pixels.copy(), return_tensors="pt")
        with torch.inference_mode():
            outputs = self.model(**inputs.to(self.model.device))
        [found] = self.processor.post_process_object_detection(
            outputs, threshold=LEAST_CONFIDENCE, target_sizes=[pixels.shape[:2]]
        )
        person = np.isin(found["labels"].cpu(), self.people)
        return found["boxes"].cpu().numpy()[person], found["scores"].cpu().numpy()[person]


def detect_and_track(frames: Frames, settings: VideoSettings) -> BoxTable:
    """The people's boxes, with the columns of a MOT file."""
    sure = _detector(settings.detector).sure
    return BoxTable(_track(_detect(frames, settings), frames.rate / settings.detect_every, sure))


def track_detections(table: BoxTable, frames: Frames) -> BoxTable:
    """Give ids to a detector's boxes."""
    return BoxTable(_track(_by_frame(table, frames.count), frames.rate))


def _by_frame(table: BoxTable, frames: int) -> Iterator[tuple[int, Floats, Floats]]:
    """Empty frames too. Scores that are not probabilities are all trusted alike."""
    probabilities = all(boxes.confidence.between(0, 1).all() for boxes in table)
    first = 1
    for boxes in table:
        corners, last = boxes[BOX].to_numpy(copy=True), int(boxes.frame.max())
        corners[:, 2:] += corners[:, :2]
        confidence = boxes.confidence.to_numpy() if probabilities else np.ones(len(boxes))
        for number in range(first, min(last, frames) + 1):
            span = slice(*np.searchsorted(boxes.frame, [number, number + 1]))
            yield number, corners[span], confidence[span]
        first = last + 1


def _detect(frames: Frames, settings: VideoSettings) -> Iterator[tuple[int, Floats, Floats]]:
    detector, progress = _detector(settings.detector), Progress("detecting", frames.count)
    for frame in frames:
        if (frame.number - 1) % settings.detect_every == 0:
            corners, confidence = detector(frame.pixels())
            yield frame.number, corners, confidence
        progress.advance()


@cache
def _detector(name: str) -> Detector:
    return Detector(name)


def _track(detections: Detections, rate: float, sure: float = SURE) -> Iterator[pd.DataFrame]:
    require_extra("video", "trackers")
    import supervision
    from trackers import ByteTrackTracker

    tracker = ByteTrackTracker(
        frame_rate=rate, track_activation_threshold=sure, high_conf_det_threshold=sure - 0.1
    )
    rows = []
    for number, corners, confidence in detections:
        found = supervision.Detections(corners, confidence=confidence)
        tracked = tracker.update(found.with_nms(MOST_OVERLAP, class_agnostic=True))
        ids = np.asarray(tracked.tracker_id)
        if (known := ids >= 0).any():
            start, end = np.hsplit(tracked.xyxy[known], 2)
            scores = np.asarray(tracked.confidence)[known]
            numbers = np.full(len(start), number)
            rows.append(np.column_stack([numbers, ids[known] + 1, start, end - start, scores]))
        if len(rows) == FRAMES_IN_A_BLOCK:
            yield _table(rows)
            rows = []
    if rows:
        yield _table(rows)


def _table(rows: list[Floats]) -> pd.DataFrame:
    boxes = pd.DataFrame(np.concatenate(rows), columns=COLUMNS)
    return boxes.astype({"frame": "int64", "track": "int64"})
