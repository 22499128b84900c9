"""Whether four numbers are a corner and a size, two corners, or a centre and a size."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from reid.data.sources.video.box_files import BadBoxesError

NUMBERS = ["first", "second", "third", "fourth"]
SIZED, CORNERS, CENTRED = "x,y,w,h", "x1,y1,x2,y2", "cx,cy,w,h"
# Boxes may leave the frame a little, so shares may pass 1.
LARGEST_SHARE, SLACK = 1.5, 0.02
CLEARLY_STEADIER, NEARLY_THE_SAME = 3, 0.4


@dataclass(frozen=True)
class BoxForm:
    """`scale` is the frames' height and width for boxes in shares of it, and otherwise 1."""

    kind: str
    scale: tuple[int, int] = (1, 1)

    def __str__(self) -> str:
        return self.kind if self.scale == (1, 1) else f"{self.kind} in shares of the frame"

    def in_pixels(self, rows: pd.DataFrame) -> dict[str, "pd.Series[float]"]:
        """The columns x, y, width and height."""
        x, y, width, height = (rows[name] for name in NUMBERS)
        if self.kind == CORNERS:
            width, height = width - x, height - y
        elif self.kind == CENTRED:
            x, y = x - width / 2, y - height / 2
        down, across = self.scale
        return {"x": x * across, "y": y * down, "width": width * across, "height": height * down}


def settle_form(
    path: Path, sample: pd.DataFrame, names: tuple[str, ...], size: tuple[int, int], declared: bool
) -> BoxForm:
    """`names` are those of the box's four columns, if the file or the user has named them."""
    in_shares = bool((sample[NUMBERS].abs() <= LARGEST_SHARE).all(axis=None))
    if "cx" in names:
        kinds = [CENTRED]
    elif "x2" in names:
        kinds = [CORNERS]
    elif in_shares and not declared and "x1" not in names:  # In shares, x often means the centre.
        possible = [SIZED, CENTRED] if names else [SIZED, CENTRED, CORNERS]
        kinds = [
            kind for kind in possible if _fills_no_more_than_the_frame(sample, kind)
        ] or possible
    else:
        kinds = [SIZED] if names else _sized_or_corners(sample)
    if len(kinds) > 1:
        remedy = "Name its box {}" if names else "--columns frame,id,{}"
        options = "".join(f"\n  {remedy.format(kind)}" for kind in kinds)
        raise BadBoxesError(
            f"The boxes in {path} can be read in more than one way. Choose one, for `reid crop` or "
            f"as video.columns:{options}"
        )
    return BoxForm(kinds[0], size if in_shares else (1, 1))


def _fills_no_more_than_the_frame(sample: pd.DataFrame, kind: str) -> bool:
    box = pd.DataFrame(BoxForm(kind).in_pixels(sample))
    inside = (box.x + box.width < 1 + SLACK) & (box.y + box.height < 1 + SLACK)
    return bool((inside & (box.min(axis=1) > -SLACK) & (box.width * box.height > 0)).all())


def _sized_or_corners(sample: pd.DataFrame) -> list[str]:
    """In MOT's form, some box is nearly always narrower than it is far from the left edge."""
    sized, corners = (pd.DataFrame(BoxForm(kind).in_pixels(sample)) for kind in (SIZED, CORNERS))
    if (corners[["width", "height"]] <= 0).any(axis=1).mean() > SLACK:
        return [SIZED]
    # Read wrongly, a box grows or shrinks by as much as its person moves.
    sized_change, corners_change = (
        box[["width", "height"]].groupby(sample.track).std().fillna(0).sum(axis=None)
        for box in (sized, corners)
    )
    if CLEARLY_STEADIER * sized_change < corners_change:
        return [SIZED]
    if CLEARLY_STEADIER * corners_change < sized_change:
        return [CORNERS]
    overlap = (corners.width * corners.height) / (sized.width * sized.height)
    return [SIZED] if overlap.median() > NEARLY_THE_SAME else [SIZED, CORNERS]
