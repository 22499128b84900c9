"""Running a detector over a video: a few times a second, and only where something has changed."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from reid.arrays import Floats, Pixels
from reid.data.sources.video.box_table import BoxTable
from reid.data.sources.video.detectors import Detector, open_detector
from reid.data.sources.video.frames import Frames
from reid.data.sources.video.tracking import Sighted, colours_of, track
from reid.progress import Progress
from reid.settings.video import VideoSettings

DETECTIONS_A_SECOND = 4
# A frame has changed if the mean of one of its cells has, by so many of 255 grey levels.
CELL_PIXELS, LEAST_CHANGE = 8, 10


def detect_and_track(frames: Frames, settings: VideoSettings) -> BoxTable:
    """The people's boxes, with the columns of a MOT file."""
    detector = open_detector(settings.detector, settings.person_class)
    every = settings.detect_every or max(round(frames.rate / DETECTIONS_A_SECOND), 1)
    return track(detect(frames, detector, every), frames.rate / every, detector.sure)


def detect(frames: Frames, detector: Detector, every: int) -> Iterator[Sighted]:
    """In a frame that is like the last one looked at, the same people are where they were."""
    progress, last, last_cells = Progress("detecting", frames.count), None, None
    for frame in frames:
        progress.advance()
        if (frame.number - 1) % every:
            continue
        cells = _cells(pixels := frame.pixels())
        if last is None or last_cells is None or _has_changed(last_cells, cells):
            corners, confidence = detector(pixels)
            last, last_cells = Sighted(0, corners, confidence, colours_of(pixels, corners)), cells
        yield last._replace(frame=frame.number)


def _cells(pixels: Pixels) -> Floats:
    return np.asarray(Image.fromarray(pixels).reduce(CELL_PIXELS), np.float32)


def _has_changed(before: Floats, after: Floats) -> bool:
    return before.shape != after.shape or bool(np.abs(after - before).max() >= LEAST_CHANGE)
