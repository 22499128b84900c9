"""Which boxes are worth a crop: a few of each track, spread over its length, and clearly seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from reid.arrays import Floats
from reid.data.sources.video.mot import BOX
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


def select_boxes(boxes: pd.DataFrame, size: tuple[int, int], settings: VideoSettings) -> Selection:
    """`boxes` are ordered by frame, and `size` is the frames' height and width."""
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

    tiny = (cut.height < settings.min_height) | (cut.width < MIN_WIDTH)
    usable = cut[~tiny & (cut.visible >= HIDDEN)]
    best = usable.groupby("track").visible.transform("max")
    usable = usable[(usable.visible >= CLEAR) | (usable.visible == best)]
    chosen = _spread(usable, settings.crops_per_track).astype(dict.fromkeys(BOX, "int64"))
    hidden = len(cut) - len(usable) - tiny.sum()
    return Selection(
        chosen, int(tiny.sum()), int(hidden), cut.track.nunique() - chosen.track.nunique()
    )


def _spread(boxes: pd.DataFrame, count: int) -> pd.DataFrame:
    """The best box in each of `count` equal stretches of a track."""
    tracks = boxes.groupby("track")
    stretch = count * tracks.cumcount() // tracks.frame.transform("size")
    place = count * tracks.cumcount() / tracks.frame.transform("size") - stretch
    quality = boxes.visible + 0.1 * boxes.confidence.clip(0, 1) - 0.1 * (place - 0.5).abs()
    quality += np.select([boxes.frame % n == 0 for n in SHARED_FRAMES], [*SHARED_FRAMES.values()])
    return boxes.loc[np.sort(quality.groupby([boxes.track, stretch]).idxmax().to_numpy())]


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
