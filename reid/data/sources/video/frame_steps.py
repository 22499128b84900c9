"""Boxes from a program that looked at every nth frame, and numbered those 1, 2, 3.

Such boxes end at an nth of the video's length. So may the last person's visit, and so the pictures
decide: under the right numbering, the boxes hold something that the background does not.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from reid.arrays import Floats
from reid.data.sources.video.box_table import BoxTable
from reid.data.sources.video.frames import Frames
from reid.data.sources.video.mot import BOX

MOST_STEP, FEWEST_FRAMES, TRIED_FRAMES = 30, 4, 12
LENGTH_TOLERANCE, CLEARLY_BETTER = 0.1, 1.15
THUMBNAIL_ROWS = 180


@dataclass(frozen=True)
class Numbering:
    """The file's frame 1 is the video's frame `first`, and each next one is `step` further."""

    step: int
    first: int

    def frame(self, numbers: "pd.Series[int]") -> "pd.Series[int]":
        return self.first + (numbers - 1) * self.step

    def __str__(self) -> str:
        return "" if self.step == 1 else f", one for every {self.step} of the video's"


EVERY_FRAME = Numbering(1, 1)


def find_numbering(table: BoxTable, frames: Frames) -> Numbering:
    last = table.last_frame
    step = round(frames.count / max(last, 1))
    ends_with_the_video = abs(frames.count / max(step, 1) - last) <= 1 + LENGTH_TOLERANCE * last
    if last < FEWEST_FRAMES or not 1 < step <= MOST_STEP or not ends_with_the_video:
        return EVERY_FRAME
    numbers = np.concatenate([boxes.frame.unique() for boxes in table])
    tried = numbers[np.linspace(0, len(numbers) - 1, TRIED_FRAMES).astype(int)]
    sample = pd.concat(boxes[boxes.frame.isin(tried)] for boxes in table)
    # Some programs start with the first frame, and Ultralytics with the nth.
    candidates = [EVERY_FRAME, Numbering(step, 1), Numbering(step, step)]
    candidates = [one for one in candidates if one.first + (last - 1) * one.step <= frames.count]
    shrink = max(frames.size[0] // THUMBNAIL_ROWS, 1)
    wanted = {number for one in candidates for number in one.frame(sample.frame)}
    pictures = {
        frame.number: frame.pixels()[::shrink, ::shrink].copy()
        for frame in frames
        if frame.number in wanted
    }
    background = np.median(list(pictures.values()), 0)
    change = {number: np.abs(picture - background).mean(2) for number, picture in pictures.items()}
    held = [_change_in_boxes(sample, one, change, shrink) for one in candidates]
    return candidates[int(np.argmax(held))] if max(held) > CLEARLY_BETTER * held[0] else EVERY_FRAME


def _change_in_boxes(
    sample: pd.DataFrame, numbering: Numbering, change: dict[int, Floats], shrink: int
) -> float:
    small_boxes = (sample[BOX].to_numpy().clip(0) / shrink).astype(int)
    return sum(
        float(change[number][y : y + height, x : x + width].sum())
        for number, (x, y, width, height) in zip(
            numbering.frame(sample.frame), small_boxes, strict=True
        )
        if number in change
    )
