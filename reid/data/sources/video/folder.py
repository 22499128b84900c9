"""A folder of CAMERA/VIDEO.mp4 as a source. Each video is cropped once, into a cache."""

import logging
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from reid.data.listing import Listing, Problem
from reid.data.sources.manifest import read_manifest
from reid.data.sources.patterns import wrappers
from reid.data.sources.video.cropping import MANIFEST, crop_video, fingerprint
from reid.data.sources.video.frames import BadVideoError
from reid.data.sources.video.mot import read_mot
from reid.errors import ReidError
from reid.settings.video import VideoSettings
from reid.storage.digests import digest_of, file_digest
from reid.storage.files import write_text

log = logging.getLogger(__name__)
VIDEO, FAULT = "video", "fault.txt"
BOX_SUFFIXES = (".txt", ".csv")
WATCH_SECONDS = 2


@dataclass(frozen=True)
class ReadOptions:
    """settle_seconds: a new file that changed this recently is still being written.
    detect: whether to run the detector, which is slow, on videos that have no boxes.
    """

    video: VideoSettings = field(default_factory=VideoSettings)
    settle_seconds: float = 0
    detect: bool = True


def read_videos(
    root: Path, videos: list[PurePosixPath], cache: Path, options: ReadOptions
) -> Listing:
    """The crops of all videos. Those of a video that is gone are deleted."""
    listing, kept = Listing([], layout=VIDEO), set()
    home = cache / "videos" / digest_of(str(root.resolve()))[:16]
    for video, camera in zip(videos, _cameras(videos), strict=True):
        path, boxes = root / video, boxes_beside(root / video)
        files = [path, boxes] if boxes else [path]
        listing.files.update(files)
        recipe = [fingerprint(path), boxes and file_digest(boxes), options.video.model_dump()]
        folder = home / digest_of([camera, *recipe])[:16]
        kept.add(folder)
        if not any((folder / name).exists() for name in (MANIFEST, FAULT)):
            if _being_written(files, options.settle_seconds):
                listing.problems.append(Problem("unsettled", f"{video}: still being recorded"))
                continue
            if not boxes and not options.detect:
                message = f"{video}: it has no boxes, so `dvc repro` will detect its people"
                listing.problems.append(Problem("undetected", message))
                continue
            _crop(path, boxes, folder, camera, options.video)
        if (folder / FAULT).exists():
            fault = (folder / FAULT).read_text("utf-8")
            listing.problems.append(Problem("video", f"{video} is set aside: {fault}"))
            continue
        for entry in read_manifest(folder / MANIFEST, cache, already_cropped=True).entries:
            listing.entries.append(entry._replace(image_id=f"{video}/{entry.path.name}"))
    if options.detect:
        for folder in set(home.glob("*")) - kept:
            shutil.rmtree(folder)
    return listing


def boxes_beside(video: Path) -> Path | None:
    return next(filter(Path.is_file, map(video.with_suffix, BOX_SUFFIXES)), None)


def _cameras(videos: list[PurePosixPath]) -> list[str]:
    """Each video's top folder, below any that wrap the whole source; without one, its own name."""
    shallowest = min(len(video.parts) for video in videos)
    level = max(min(wrappers([str(video) for video in videos]), shallowest - 2), 0)
    return [video.parts[level] if len(video.parts) > 1 else video.stem for video in videos]


def _crop(
    video: Path, boxes: Path | None, folder: Path, camera: str, settings: VideoSettings
) -> None:
    """A fault of the video or of its boxes is recorded, so that it is not met again every night."""
    try:
        if boxes:
            read_mot(boxes)
    except ReidError as error:
        write_text(folder / FAULT, str(error))
        return
    try:
        crop_video(video, folder, camera, boxes, settings)
    except BadVideoError as error:
        write_text(folder / FAULT, str(error))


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
