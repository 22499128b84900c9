"""Giving ids to detections, with ByteTrack (Zhang et al., 2022).

A track that mixes two people teaches the network that they are one, while a track that breaks in
two costs little, since training links tracks again. So a track is cut where its colours change.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from reid.arrays import Floats, Pixels
from reid.data.sources.video.box_table import FRAMES_IN_A_BLOCK, BoxTable
from reid.data.sources.video.frames import Frames
from reid.data.sources.video.mot import BOX, COLUMNS
from reid.errors import require_extra

MOST_OVERLAP = 0.6
# Boxes are widened by this share for each second between two detections, so that they still meet.
WIDENING, MOST_WIDENING = 2.0, 0.5
LEAST_OVERLAP, MEMORY_SECONDS = 0.45, 0.5
LEVELS, LEAST_LIKENESS, COLOUR_MOMENTUM = 4, 0.75, 0.7
SURE = 0.7


class Sighted(NamedTuple):
    """One frame's boxes: corners (n, 4), confidences (n,) and, if known, `colours_of` them."""

    frame: int
    corners: Floats
    confidence: Floats
    colours: Floats | None = None


def colours_of(pixels: Pixels, corners: Floats) -> Floats:
    """Unit vectors: the roots of the histograms of each box's chest and legs."""
    colours = np.zeros((len(corners), 2, LEVELS**3), np.float32)
    for own, (left, top, right, bottom) in zip(colours, corners.clip(0), strict=True):
        quarter, height = (right - left) / 4, bottom - top
        columns = slice(int(left + quarter), int(right - quarter) + 1)
        for part, (start, stop) in enumerate([(0.15, 0.5), (0.5, 0.85)]):
            levels = pixels[int(top + start * height) : int(top + stop * height) + 1, columns]
            codes = (levels // (256 // LEVELS)) @ np.array([LEVELS**2, LEVELS, 1])
            own[part] = np.bincount(codes.ravel(), minlength=LEVELS**3) / max(2 * codes.size, 1)
    return np.sqrt(colours).reshape(len(corners), 2 * LEVELS**3)


def track(sighted: Iterable[Sighted], rate: float, sure: float) -> BoxTable:
    """`rate` is that of the detections, and `sure` the confidence that starts a track."""
    return BoxTable(_tracked_blocks(sighted, rate, sure))


def track_detections(table: BoxTable, frames: Frames) -> BoxTable:
    """Give ids to the boxes of a detector that ran elsewhere, perhaps not on every frame."""
    steps: Counter[int] = Counter()
    medians, probabilities = [], True
    for boxes in table:
        steps.update(np.diff(boxes.frame.unique()).tolist())
        medians.append(boxes.confidence.median())
        probabilities &= bool(boxes.confidence.between(0, 1).all())
    step = steps.most_common(1)[0][0] if steps else 1
    # Its author has chosen which boxes to write, so at least half of them may start a track.
    sure = min(SURE, *medians) if probabilities and medians else 0
    return track(_by_frame(table, step, probabilities), frames.rate / step, sure)


def _by_frame(table: BoxTable, step: int, probabilities: bool) -> Iterator[Sighted]:
    """With the frames in which the detector found nobody. Other scores are all trusted alike."""
    last = None
    for boxes in table:
        corners = boxes[BOX].to_numpy(copy=True)
        corners[:, 2:] += corners[:, :2]
        confidence = boxes.confidence.to_numpy() if probabilities else np.ones(len(boxes))
        numbers, starts = np.unique(boxes.frame, return_index=True)
        for number, start, stop in zip(numbers, starts, [*starts[1:], len(boxes)], strict=True):
            for empty in range((last or number) + step, number - step + 1, step):
                yield Sighted(empty, corners[:0], confidence[:0])
            yield Sighted(last := int(number), corners[start:stop], confidence[start:stop])


def _tracked_blocks(sighted: Iterable[Sighted], rate: float, sure: float) -> Iterator[pd.DataFrame]:
    require_extra("video", "trackers")
    import supervision
    from trackers import BIoU, ByteTrackTracker

    tracker = ByteTrackTracker(
        lost_track_buffer=round(30 * MEMORY_SECONDS),  # It counts frames at 30 a second.
        frame_rate=rate,
        track_activation_threshold=sure,
        high_conf_det_threshold=max(sure - 0.1, 0),
        minimum_iou_threshold=LEAST_OVERLAP,
        iou=BIoU(min(WIDENING / rate, MOST_WIDENING)),
    )
    cutter, rows = _Cutter(), []
    for frame, corners, confidence, colours in sighted:
        data: dict[str, Any] = {} if colours is None else {"colours": colours}
        found = supervision.Detections(corners, confidence=confidence, data=data)
        tracked = tracker.update(found.with_nms(MOST_OVERLAP, class_agnostic=True))
        tracked = cast(supervision.Detections, tracked[np.asarray(tracked.tracker_id) >= 0])
        if len(tracked):
            ids = np.asarray(tracked.tracker_id) + 1
            if colours is not None:
                ids = np.array(list(map(cutter.id_of, ids, tracked.data["colours"])))
            start, end = np.hsplit(tracked.xyxy, 2)
            numbers, scores = np.full(len(ids), frame), np.asarray(tracked.confidence)
            rows.append(np.column_stack([numbers, ids, start, end - start, scores]))
        if len(rows) == FRAMES_IN_A_BLOCK:
            yield _table(rows)
            rows = []
    if rows:
        yield _table(rows)


class _Cutter:
    """Gives a tracker's track a new id whenever its colours stop resembling their running mean."""

    def __init__(self) -> None:
        self.new_ids = count(1)
        self.tracks: dict[int, tuple[int, Floats]] = {}

    def id_of(self, tracker_id: int, colours: Floats) -> int:
        own, mean = self.tracks.get(tracker_id, (0, np.zeros_like(colours)))
        if not own or mean @ colours < LEAST_LIKENESS * np.linalg.norm(mean):
            own, mean = next(self.new_ids), colours
        self.tracks[tracker_id] = own, COLOUR_MOMENTUM * mean + (1 - COLOUR_MOMENTUM) * colours
        return own


def _table(rows: list[Floats]) -> pd.DataFrame:
    boxes = pd.DataFrame(np.concatenate(rows), columns=COLUMNS)
    return boxes.astype({"frame": "int64", "track": "int64"})
