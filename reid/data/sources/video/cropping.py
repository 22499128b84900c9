"""`reid crop`: one video's crops, and their manifest."""

import hashlib
import logging
import shutil
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from PIL import Image

from reid.data.sources.video.box_reading import Boxes, read_boxes
from reid.data.sources.video.detection import detect_and_track
from reid.data.sources.video.frames import BadVideoError, FrameFolder, Frames, open_frames
from reid.data.sources.video.mot import BOX, write_mot
from reid.data.sources.video.selection import select_boxes
from reid.data.sources.video.tracking import track_detections
from reid.data.times import recording_start
from reid.errors import ReidError
from reid.progress import Progress
from reid.settings.video import VideoSettings
from reid.storage.files import atomic
from reid.storage.permissions import closed_bits, restrict

log = logging.getLogger(__name__)
LOST_FRAMES = "frames that could not be decoded"
MANIFEST = "manifest.csv"
COLUMNS = ["path", "camera_id", "track_id", "frame", "time", *BOX, "video", "start"]
JPEG_QUALITY = 95


@dataclass(frozen=True)
class Cropped:
    """The manifest's new rows, how the boxes were read, and what was left out for each cause."""

    rows: pd.DataFrame
    reading: str
    skipped: dict[str, int]


def crop_video(
    video: Path,
    folder: Path,
    camera: str,
    boxes: Path | None,
    settings: VideoSettings,
    rate: float | None = None,
    *,
    zone: str = "UTC",
    path_in_source: str | None = None,
) -> Cropped:
    """Write the crops into a folder of the video's own inside `folder`.

    The manifest keeps the rows of other videos that were cropped into `folder` before. The video's
    start is read from `path_in_source`, or else from its whole path.
    """
    earlier = _earlier_rows(folder)
    frames = open_frames(video, rate)
    found = _people(frames, boxes, settings, camera)
    selection = select_boxes(found.table, frames.size, settings)
    name = recording_name(video, fingerprint(frames))
    is_new = not folder.exists()
    try:
        with atomic(folder / name) as own:
            own.mkdir()
            restrict([folder], closed_bits([video]))
            rows = _cut(frames, selection.boxes, own, found.table.last_frame)
            if not boxes:
                write_mot(own / "tracks.txt", found.table)
    except BaseException:
        if is_new:
            shutil.rmtree(folder, ignore_errors=True)
        raise
    skipped = Counter({f"boxes {cause}": count for cause, count in found.skipped.items()})
    skipped["boxes too small or outside the frame"] = selection.tiny
    skipped["boxes of people who are hidden"] = selection.hidden
    skipped["tracks with no box worth a crop"] = selection.lost_tracks
    skipped[LOST_FRAMES] = frames.bad_frames
    try:
        start = _start(path_in_source or video.absolute().as_posix(), frames, zone)
    except ReidError:
        start, skipped["dates of videos in an hour that the clocks skip or repeat"] = None, 1
    rows = rows.assign(path=f"{name}/" + rows.path, camera_id=camera, video=name, start=start)
    with atomic(folder / MANIFEST) as partial:
        pd.concat([earlier[earlier.video != name], rows[COLUMNS]]).to_csv(partial, index=False)
    log.info(
        "%s: %d crops of %d tracks, starting at %s; %s.%s",
        *(video.name, len(rows), rows.track_id.nunique(), start or "no known date", found.reading),
        "".join(f"\n  Left out: {count} {cause}" for cause, count in (+skipped).items()),
    )
    return Cropped(rows[COLUMNS], found.reading, dict(+skipped))


def _people(frames: Frames, boxes: Path | None, settings: VideoSettings, camera: str) -> Boxes:
    if boxes is None:
        return Boxes(detect_and_track(frames, settings), f"boxes by {settings.detector}", Counter())
    found = read_boxes(boxes, frames, settings, camera)
    if found.table.any_tracked or not found.table.count:
        return found
    tracked = track_detections(found.table, frames)
    untracked = Counter({"that joined no track": found.table.count - tracked.count})
    return Boxes(tracked, f"{found.reading}; tracked here", found.skipped + untracked)


def _start(path: str, frames: Frames, zone: str) -> str | None:
    bare = path if isinstance(frames, FrameFolder) else path.removesuffix(frames.path.suffix)
    seconds = recording_start(bare, frames.created, zone)
    return None if seconds is None else datetime.fromtimestamp(seconds, ZoneInfo(zone)).isoformat()


def recording_name(video: Path, digest: str) -> str:
    return f"{video.resolve().stem[:60]}-{digest[:8]}"


def fingerprint(source: Frames | Path) -> str:
    """Tells recordings apart by their size and their two ends, without reading gigabytes."""
    if isinstance(source, FrameFolder):
        files = [source.files[0], source.files[-1]]
    else:
        files = [source if isinstance(source, Path) else source.path]
    digest = hashlib.sha256()
    for path in files:
        size = path.stat().st_size
        with path.open("rb") as file:
            digest.update(b"%d%s" % (size, file.read(2**18)))
            file.seek(max(size - 2**18, 0))
            digest.update(file.read())
    return digest.hexdigest()


def _cut(frames: Frames, boxes: pd.DataFrame, folder: Path, last_frame: int) -> pd.DataFrame:
    """One frame is in memory at a time."""
    rows = boxes.rename(columns={"track": "track_id"}).reset_index(drop=True)
    names = [
        f"{track}_{frame:06}.jpg" for track, frame in zip(rows.track_id, rows.frame, strict=True)
    ]
    in_frame, boxes = rows.groupby("frame").indices, rows[BOX].to_numpy()
    times, progress, seen = np.full(len(rows), np.nan), Progress("cropping", frames.count), 0
    for frame in frames:
        seen = frame.number
        progress.advance()
        if frame.number not in in_frame:
            continue
        pixels = frame.pixels()
        if pixels.shape[:2] != frames.size:
            raise BadVideoError(f"frame {frame.number} has another size than the first")
        for row in in_frame[frame.number]:
            x, y, width, height = boxes[row]
            crop = Image.fromarray(pixels[y : y + height, x : x + width])
            crop.save(folder / names[row], quality=JPEG_QUALITY)
            times[row] = frame.time
    if last_frame > seen + frames.bad_frames:
        raise BadVideoError(f"it has {seen} frames, and its boxes go on to frame {last_frame}")
    rows = rows.assign(path=pd.Series(names, dtype="str"), time=times.round(3))
    return rows.dropna(subset="time").reset_index(drop=True)  # Their frames were lost.


def _earlier_rows(folder: Path) -> pd.DataFrame:
    if not (folder / MANIFEST).exists():
        return pd.DataFrame(columns=COLUMNS)
    rows = pd.read_csv(
        folder / MANIFEST, dtype="str", keep_default_na=False, encoding_errors="replace"
    )
    if list(rows.columns) != COLUMNS:
        raise ReidError(
            f"{folder / MANIFEST} is not as `reid crop` left it. Choose another folder."
        )
    return rows
