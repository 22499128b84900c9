"""A folder of CAMERA/VIDEO.mp4 as a source. Each video is cropped once, into a cache."""

import logging
import time
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from reid.data.listing import Listing, Problem, Recording
from reid.data.sources.manifest import read_manifest
from reid.data.sources.patterns import wrappers
from reid.data.sources.video.cropping import MANIFEST, crop_video, fingerprint, recording_name
from reid.data.sources.video.frames import BadVideoError
from reid.data.sources.video.mot import read_mot
from reid.errors import ReidError
from reid.settings.video import VideoSettings
from reid.storage.digests import digest_of, file_digest
from reid.storage.files import read_json, write_json, write_text

log = logging.getLogger(__name__)
VIDEO, DIGESTS = "video", "digests.json"
BOX_SUFFIXES = (".txt", ".csv")
WATCH_SECONDS = 2


@dataclass(frozen=True)
class ReadOptions:
    """settle_seconds: a new file that changed this recently is still being written.
    detect: whether to run the detector, which is slow, on videos that have no boxes.
    stored: the cuts whose crops the caller has already. They are listed without entries.
    had_videos: whether the source has held videos before, so that it may be empty now.
    """

    video: VideoSettings = field(default_factory=VideoSettings)
    settle_seconds: float = 0
    detect: bool = True
    stored: frozenset[str] = frozenset()
    had_videos: bool = False


def read_videos(
    root: Path, videos: list[PurePosixPath], cache: Path, options: ReadOptions
) -> Listing:
    """The crops of all videos. They stay in `cache` until the caller removes them."""
    listing = Listing([], layout=VIDEO)
    home = cache / "videos" / digest_of(str(root.resolve()))[:16]
    earlier, digests = _read_digests(home / DIGESTS), {}
    for video, camera in zip(videos, _cameras(videos), strict=True):
        path, boxes = root / video, boxes_beside(root / video)
        files = [path, boxes] if boxes else [path]
        listing.files.update(files)
        stamp = digest_of([str(video), *map(_stamp, files)])[:16]
        digests[stamp] = earlier.get(stamp) or [fingerprint(path), boxes and file_digest(boxes)]
        cut = digest_of([camera, *digests[stamp], options.video.model_dump()])[:16]
        problem = None
        if cut not in options.stored:
            problem = _crop_once(video, files, home / cut, camera, stamp, options)
        if problem:
            listing.problems.append(problem)
        elif cut not in options.stored:
            for entry in read_manifest(home / cut / MANIFEST, cache, already_cropped=True).entries:
                name = f"{video}/{entry.path.name}"
                listing.entries.append(entry._replace(image_id=name, cut=cut))
        name = recording_name(path, digests[stamp][0])
        listing.recordings[cut] = Recording(name, str(video), path.stat().st_mtime, not problem)
    if digests != earlier:
        write_json(home / DIGESTS, digests)
    return listing


def cut_folders(cache: Path) -> list[Path]:
    """Those in which `read_videos` has left crops, or some of them, for any of several sources."""
    folders = [*cache.glob("videos/*/*/"), *cache.glob("*/videos/*/*/")]
    return [folder for folder in folders if any(path.is_dir() for path in folder.iterdir())]


def _crop_once(
    video: PurePosixPath,
    files: list[Path],
    folder: Path,
    camera: str,
    stamp: str,
    options: ReadOptions,
) -> Problem | None:
    """A fault is recorded, so that it is not met again every night, until the files are touched."""
    fault = folder / f"fault-{stamp}.txt"
    if not (folder / MANIFEST).exists() and not fault.exists():
        path, *boxes = files
        if _being_written(files, options.settle_seconds):
            return Problem("unsettled", f"{video}: still being recorded")
        if not boxes and not options.detect:
            message = f"{video}: it has no boxes, so `dvc repro` will detect its people"
            return Problem("undetected", message)
        if cause := _crop(path, boxes[0] if boxes else None, folder, camera, options.video):
            write_text(fault, cause)
    if fault.exists():
        return Problem("video", f"{video} is set aside: {fault.read_text('utf-8')}")
    return None


def _stamp(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _read_digests(path: Path) -> dict[str, Any]:
    """Those of each video and its boxes, under their stamp, so that neither is read again."""
    return read_json(path) if path.exists() else {}


def boxes_beside(video: Path) -> Path | None:
    return next(filter(Path.is_file, map(video.with_suffix, BOX_SUFFIXES)), None)


def _cameras(videos: list[PurePosixPath]) -> list[str]:
    """Each video's top folder, below any that wrap the whole source; without one, its own name."""
    shallowest = min((len(video.parts) for video in videos), default=0)
    level = max(min(wrappers([str(video) for video in videos]), shallowest - 2), 0)
    return [video.parts[level] if len(video.parts) > 1 else video.stem for video in videos]


def _crop(
    video: Path, boxes: Path | None, folder: Path, camera: str, settings: VideoSettings
) -> str | None:
    """Returns the fault of the video or of its boxes, if there is one."""
    try:
        if boxes:
            read_mot(boxes)
    except ReidError as error:
        return str(error)
    try:
        crop_video(video, folder, camera, boxes, settings)
    except BadVideoError as error:
        return str(error)
    return None


def _being_written(files: list[Path], settle_seconds: float) -> bool:
    """Changed within `settle_seconds`; or changed just now, and again while it is watched."""

    def last_change() -> float:
        return max(file.stat().st_mtime for file in files)

    before = last_change()
    age = abs(time.time() - before)
    if age < settle_seconds:
        return True
    time.sleep(max(WATCH_SECONDS - age, 0))
    return last_change() != before
