"""What a file of boxes says about a video: the one sensible reading, or a refusal.

Programs differ in how they write a box, in which class is a person, and in how they count frames.
Each is settled from the file and its video, and the result says how.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from reid.data.sources.boxes import box_columns
from reid.data.sources.table_files import decoded
from reid.data.sources.video.box_files import PERSON_NAMES, BadBoxesError, named_rows
from reid.data.sources.video.box_forms import NUMBERS, BoxForm, settle_form
from reid.data.sources.video.box_table import BoxTable
from reid.data.sources.video.frame_steps import EVERY_FRAME, find_numbering
from reid.data.sources.video.frames import Frames
from reid.data.sources.video.mot import BOX, COLUMNS
from reid.settings.video import VideoSettings

SAMPLE_ROWS = 20_000
MOST_CLASSES = 1000
AI_CITY = "camera,id,frame,x,y,w,h"


@dataclass(frozen=True)
class Boxes:
    """table: the COLUMNS of the boxes that show a person, and `visible` if the file says how much.
    reading: how the file was read, in words.
    skipped: how many rows were left out for each cause.
    """

    table: BoxTable
    reading: str
    skipped: Counter[str]


class _Survey:
    """One pass over the file: its numbers, and what must be known of all before any is used."""

    def __init__(self, path: Path, camera: str) -> None:
        self.path, self.camera = path, camera
        self.names: list[str] = []
        self.skipped: Counter[str] = Counter()
        self.classes: set[float] = set()
        self.first_frame, self.any_confident, self.other_cameras = 1, False, False
        # What the columns after MOT's seventh may still be.
        self.eighth_is_class = self.is_ground_truth = True

    def numbers(self, rows: pd.DataFrame) -> pd.DataFrame:
        self.names = list(rows)
        if "camera_id" in rows:
            rows = self._of_own_camera(rows)
        if "class_name" in rows:
            is_person = rows.class_name.str.strip().str.lower().isin(PERSON_NAMES)
            self.skipped["of other classes"] += int((~is_person).sum())
            rows = rows[is_person]
        if "eighth" in rows:
            self._look_at_last_columns(rows)
        box = dict(zip(box_columns(self.names) or NUMBERS, NUMBERS, strict=True))
        ours = {"track_id": "track", "eighth": "class_id", "ninth": "visible", **box}
        table = rows.rename(columns=ours | ({} if "frame" in rows else {"frame_index": "frame"}))
        table = table.reindex(
            columns=["frame", "track", *NUMBERS, "confidence", "class_id", "visible"]
        )
        table = table.fillna({"track": -1, "confidence": 1})
        whole = (table[["frame", "track"]] % 1 == 0).all(axis=None) and (table.frame >= 0).all()
        if not whole or not np.isfinite(table[[*NUMBERS, "confidence"]]).all(axis=None):
            raise BadBoxesError(f"Each row of {self.path} needs a whole frame and id, and a box.")
        if "frame" not in rows or (table.frame == 0).any():
            self.first_frame = 0
        self.any_confident |= bool(table.confidence.any())
        if len(self.classes) < MOST_CLASSES:
            self.classes.update(table.class_id.dropna().unique())
        return table

    def _of_own_camera(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`c001` and `1` are one camera."""
        plain = r"^\D*0*(?=\d+$)"
        own = pd.Series([self.camera]).str.replace(plain, "", regex=True)[0]
        is_own = rows.camera_id.str.strip().str.replace(plain, "", regex=True) == own
        self.skipped[f"of other cameras than {self.camera}"] += int((~is_own).sum())
        return rows[is_own]

    def _look_at_last_columns(self, rows: pd.DataFrame) -> None:
        """MOT16's truth has a flag, a class and a visibility. MOT15's has world coordinates."""
        whole = rows.eighth.between(0, MOST_CLASSES) & (rows.eighth % 1 == 0)
        self.eighth_is_class &= bool((whole & (rows.tenth.isna() | (rows.ninth == -1))).all())
        like_truth = rows.confidence.isin([0, 1]) & (rows.eighth >= 1) & rows.ninth.between(0, 1)
        self.is_ground_truth &= self.eighth_is_class and bool(like_truth.all())


def read_boxes(path: Path, frames: Frames, settings: VideoSettings, camera: str = "") -> Boxes:
    survey = _Survey(path, camera)
    raw = BoxTable(map(survey.numbers, named_rows(path, settings.columns, frames.name)))
    if not raw.count:
        return Boxes(raw, "no boxes", +survey.skipped)
    sample, in_mot_order = _sample(raw), "eighth" in survey.names
    if in_mot_order:
        _refuse_other_orders(path, sample, survey.is_ground_truth)
    form = settle_form(path, sample, box_columns(survey.names), frames.size, bool(settings.columns))
    person = _person_class(path, survey, settings.person_class)
    table = BoxTable(_people(raw, survey, form, person))
    _require_a_fit(path, table, frames)
    numbering = find_numbering(table, frames)
    if numbering != EVERY_FRAME:
        table = BoxTable(boxes.assign(frame=numbering.frame(boxes.frame)) for boxes in table)
    words = [f"boxes as {form}", f"frames from {survey.first_frame}{numbering}"]
    words += [] if person is None else [f"people as class {person}"]
    return Boxes(table, "; ".join(words), +survey.skipped)


def _sample(raw: BoxTable) -> pd.DataFrame:
    parts, count = [], 0
    for boxes in raw:
        parts.append(boxes)
        if (count := count + len(boxes)) >= SAMPLE_ROWS:
            break
    return pd.concat(parts, ignore_index=True)


def _refuse_other_orders(path: Path, sample: pd.DataFrame, is_ground_truth: bool) -> None:
    """AI City's rows start with the camera, so as MOT's they repeat a few frames many times."""
    tracked = sample[sample.track >= 0]
    repeated = tracked.duplicated(["frame", "track"]).any()
    if (
        repeated
        and not is_ground_truth
        and not tracked.duplicated(["frame", "track", "first"]).any()
    ):
        raise BadBoxesError(
            f"In MOT's order, {path} would have several boxes of one track in one frame. If its "
            f"columns are in another order, name them, as in --columns {AI_CITY} for AI City's."
        )


def _person_class(path: Path, survey: _Survey, declared: int | None) -> int | None:
    """None where every row counts."""
    has_classes = survey.eighth_is_class if "eighth" in survey.names else "class_id" in survey.names
    if not has_classes or not survey.classes or "class_name" in survey.names:
        return None
    if declared is not None:
        return declared
    # CVAT lists its classes beside the boxes, and counts them from 1.
    if survey.is_ground_truth and (labels := path.with_name("labels.txt")).is_file():
        names = [line.strip().lower() for line in decoded(labels.read_bytes()).splitlines()]
        people = [number for number, name in enumerate(names, 1) if name in PERSON_NAMES]
        if len(people) == 1:
            return people[0]
    elif 0 in survey.classes:  # As in COCO.
        return 0
    elif survey.classes == {1} or ("eighth" in survey.names and survey.is_ground_truth):
        return 1
    classes = ", ".join(f"{number:g}" for number in sorted(survey.classes)[:10])
    raise BadBoxesError(
        f"{path} has the classes {classes}, and does not say which is a person. Name it with "
        "--person-class, or as video.person_class."
    )


def _people(
    raw: BoxTable, survey: _Survey, form: BoxForm, person: int | None
) -> Iterator[pd.DataFrame]:
    knows_visibility = (
        survey.is_ground_truth if "ninth" in survey.names else "visible" in survey.names
    )
    for rows in raw:
        if person is not None:
            survey.skipped["of other classes"] += int((rows.class_id != person).sum())
            rows = rows[rows.class_id == person]
        if survey.any_confident:  # Otherwise the column is only a filler.
            survey.skipped["with a confidence of 0"] += int((rows.confidence == 0).sum())
            rows = rows[rows.confidence != 0]
        boxes = rows.assign(frame=rows.frame + 1 - survey.first_frame, **form.in_pixels(rows))
        if raw.any_tracked:  # Trackers write their unconfirmed boxes without an id.
            survey.skipped["without an id"] += int((boxes.track < 0).sum())
            boxes = boxes[boxes.track >= 0]
        boxes = boxes.fillna({"visible": 1})
        yield boxes[[*COLUMNS, "visible"] if knows_visibility else COLUMNS]


def _require_a_fit(path: Path, table: BoxTable, frames: Frames) -> None:
    height, width = frames.size
    outside = 0
    for boxes in table:
        if (twice := boxes[boxes.track >= 0].duplicated(["frame", "track"])).any():
            frame, track = boxes.loc[twice.idxmax(), ["frame", "track"]].astype(int)
            raise BadBoxesError(
                f"{path} has two boxes of track {track} in frame {frame}. Keep one."
            )
        x, y, box_width, box_height = boxes[BOX].to_numpy().T
        outside += int(((x + box_width / 2 > width) | (y + box_height / 2 > height)).sum())
    if 3 * outside > table.count:
        raise BadBoxesError(
            f"{outside} of the {table.count} boxes in {path} lie outside its video's frames of "
            f"{width} × {height}. They may be for a video of another size, or need --columns."
        )
