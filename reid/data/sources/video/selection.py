"""Which boxes are worth a crop: a few of each track, spread over its length, and clearly seen."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from reid.arrays import Floats
from reid.data.sources.video.box_table import BoxTable
from reid.data.sources.video.mot import BOX, COLUMNS
from reid.settings.video import VideoSettings

MIN_WIDTH = 8
# Boxes that show less of a person than the first share are used only in a track that has no better
# one. Those that show less than the second are never used.
CLEAR, HIDDEN = 0.6, 0.05
# Converting a frame costs more than cutting from it, so tracks prefer the same, round frames.
SHARED_FRAMES = {32: 0.1, 16: 0.08, 8: 0.06, 4: 0.04}


@dataclass(frozen=True)
class Selection:
    """The chosen `boxes`, in whole pixels inside the frame; and counts of what was dropped."""

    boxes: pd.DataFrame
    tiny: int
    hidden: int
    lost_tracks: int


def select_boxes(table: BoxTable, size: tuple[int, int], settings: VideoSettings) -> Selection:
    """`size` is the frames' height and width. Memory holds one block, and a few rows per track."""
    large = BoxTable(_large(boxes, size, settings.min_height) for boxes in table)
    floor = _by_track(large, "visible", "max").clip(HIDDEN, CLEAR)
    usable = BoxTable(boxes[boxes.visible >= boxes.track.map(floor)] for boxes in large)
    chosen = _spread(usable, settings.crops_per_track)[["frame", "track", *BOX]].astype("int64")
    lost_tracks = len(_by_track(table, "frame", "max")) - chosen.track.nunique()
    return Selection(chosen, table.count - large.count, large.count - usable.count, lost_tracks)


def _large(boxes: pd.DataFrame, size: tuple[int, int], min_height: int) -> pd.DataFrame:
    """The boxes that are not tiny once they are cut to the frame, with how much is `visible`."""
    start = boxes[["x", "y"]].to_numpy()
    corners = np.hstack([start, start + boxes[["width", "height"]].to_numpy()])
    inside = corners.clip(0, [size[1], size[0]] * 2).round()
    width, height = (inside[:, 2:] - inside[:, :2]).T
    if "visible" in boxes:
        visible = boxes.visible.to_numpy()
    else:
        in_frame = width * height / (boxes.width * boxes.height).clip(lower=1).to_numpy()
        visible = in_frame.clip(max=1) * (1 - _covered(boxes.frame.to_numpy(), inside))
    cut = boxes.assign(x=inside[:, 0], y=inside[:, 1], width=width, height=height, visible=visible)
    return cut[(cut.height >= min_height) & (cut.width >= MIN_WIDTH)]


def _by_track(table: BoxTable, column: str, how: Literal["max", "size"]) -> "pd.Series[float]":
    parts = [boxes.groupby("track")[column].agg(how) for boxes in table]
    tracks = pd.concat(parts or [pd.Series(dtype="float64")]).groupby(level=0)
    return tracks.sum() if how == "size" else tracks.max()


def _spread(table: BoxTable, count: int) -> pd.DataFrame:
    """The best box in each of `count` equal stretches of a track."""
    lengths = _by_track(table, "frame", "size")
    passed, best = lengths * 0, []
    for boxes in table:
        tracks = boxes.groupby("track")
        number = boxes.track.map(passed) + tracks.cumcount()
        passed.loc[tracks.size().index] += tracks.size()
        stretch, place = np.divmod(count * number / boxes.track.map(lengths), 1)
        quality = boxes.visible + 0.1 * boxes.confidence.clip(0, 1) - 0.1 * (place - 0.5).abs()
        shared = [boxes.frame % n == 0 for n in SHARED_FRAMES]
        quality += np.select(shared, [*SHARED_FRAMES.values()])
        best.append(_best(boxes.assign(stretch=stretch, quality=quality)))
    return _best(pd.concat(best, ignore_index=True)) if best else pd.DataFrame(columns=COLUMNS)


def _best(boxes: pd.DataFrame) -> pd.DataFrame:
    return boxes.loc[np.sort(boxes.groupby(["track", "stretch"]).quality.idxmax().to_numpy())]


def _covered(frames: Floats, corners: Floats) -> Floats:
    """The greatest share of each box that lies behind another, whose feet are lower down."""
    covered = np.zeros(len(corners))
    area = np.prod(corners[:, 2:] - corners[:, :2], axis=1).clip(1)
    for gap in range(1, len(corners)):
        first = np.flatnonzero(frames[:-gap] == frames[gap:])
        if not len(first):
            break
        for behind, ahead in ((first, first + gap), (first + gap, first)):
            low = np.maximum(corners[behind, :2], corners[ahead, :2])
            high = np.minimum(corners[behind, 2:], corners[ahead, 2:])
            share = np.prod((high - low).clip(0), axis=1) / area[behind]
            nearer = corners[ahead, 3] > corners[behind, 3]
            covered[behind] = np.maximum(covered[behind], share * nearer)
    return covered
