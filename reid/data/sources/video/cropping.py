"""`reid crop`: one video's crops, and their manifest."""

import hashlib
import logging
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from reid.data.sources.video.detection import detect_and_track, track_detections
from reid.data.sources.video.frames import BadVideoError, FrameFolder, Frames, open_frames
from reid.data.sources.video.mot import BOX, read_mot, write_mot
from reid.data.sources.video.selection import select_boxes
from reid.errors import ReidError
from reid.progress import Progress
from reid.settings.video import VideoSettings
from reid.storage.files import atomic
from reid.storage.permissions import closed_bits, restrict

log = logging.getLogger(__name__)
MANIFEST = "manifest.csv"
COLUMNS = ["path", "camera_id", "track_id", "frame", "time", *BOX, "video", "start"]
JPEG_QUALITY = 95


def crop_video(
    video: Path,
    folder: Path,
    camera: str,
    boxes: Path | None,
    settings: VideoSettings,
    rate: float | None = None,
) -> pd.DataFrame:
    """Write the crops into a folder of the video's own inside `folder`, and return their rows.

    The manifest keeps the rows of other videos that were cropped into `folder` before.
    """
    earlier = _earlier_rows(folder)
    frames = open_frames(video, rate)
    tracked = read_mot(boxes) if boxes else detect_and_track(frames, settings)
    if not tracked.all_tracked:
        tracked = track_detections(tracked, frames)
    selection = select_boxes(tracked, frames.size, settings)
    name = recording_name(video, fingerprint(frames))
    is_new = not folder.exists()
    try:
        with atomic(folder / name) as own:
            own.mkdir()
            restrict([folder], closed_bits([video]))
            rows = _cut(frames, selection.boxes, own, tracked.last_frame)
            if not boxes:
                write_mot(own / "tracks.txt", tracked)
    except BaseException:
        if is_new:
            shutil.rmtree(folder, ignore_errors=True)
        raise
    start = frames.start.isoformat() if frames.start else None
    rows = rows.assign(path=f"{name}/" + rows.path, camera_id=camera, video=name, start=start)
    with atomic(folder / MANIFEST) as partial:
        pd.concat([earlier[earlier.video != name], rows[COLUMNS]]).to_csv(partial, index=False)
    log.info(
        "%s: %d crops of %d tracks, from %d boxes. %d boxes were tiny and %d hidden, which left "
        "%d tracks without a crop.",
        *(video.name, len(rows), rows.track_id.nunique(), tracked.count),
        *(selection.tiny, selection.hidden, selection.lost_tracks),
    )
    return rows[COLUMNS]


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
    in_frame, places = rows.groupby("frame").indices, rows[BOX].to_numpy()
    times, progress, seen = np.zeros(len(rows)), Progress("cropping", frames.count), 0
    for frame in frames:
        seen = frame.number
        progress.advance()
        if frame.number not in in_frame:
            continue
        pixels = frame.pixels()
        if pixels.shape[:2] != frames.size:
            raise BadVideoError(f"frame {frame.number} has another size than the first")
        for row in in_frame[frame.number]:
            x, y, width, height = places[row]
            crop = Image.fromarray(pixels[y : y + height, x : x + width])
            crop.save(folder / names[row], quality=JPEG_QUALITY)
            times[row] = frame.time
    if last_frame > seen:
        raise BadVideoError(f"it has {seen} frames, and its boxes go on to frame {last_frame}")
    return rows.assign(path=pd.Series(names, dtype="str"), time=times.round(3))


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
