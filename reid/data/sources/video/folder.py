"""A folder of videos as a source. Each video is cropped once, into a cache."""

import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, TypedDict

from reid.data.listing import Entry, Listing, Problem, Recording
from reid.data.sources.manifest import read_manifest
from reid.data.sources.video.box_files import BadBoxesError, frame_files
from reid.data.sources.video.cropping import (
    LOST_FRAMES,
    MANIFEST,
    crop_video,
    fingerprint,
    recording_name,
)
from reid.data.sources.video.frames import BadVideoError
from reid.data.sources.video.layouts import with_cameras
from reid.settings.video import VideoSettings
from reid.storage.digests import digest_of, file_digest
from reid.storage.files import read_json, write_json, write_text

DIGESTS, TALLIES = "digests.json", "tallies.json"
BOX_SUFFIXES = (".txt", ".csv", ".tsv")
WATCH_SECONDS = 2


@dataclass(frozen=True)
class ReadOptions:
    """settle_seconds: a new file that changed this recently is still being written.
    detect: whether to run the detector, which is slow, on videos that have no boxes.
    stored: the cuts whose crops the caller has already. They are listed without entries.
    had_videos: whether the source has held videos before, so that it may be empty now.
    timezone: of the times that name none.
    """

    video: VideoSettings = field(default_factory=VideoSettings)
    settle_seconds: float = 0
    detect: bool = True
    stored: frozenset[str] = frozenset()
    had_videos: bool = False
    timezone: str = "UTC"


class Tally(TypedDict, total=False):
    """A video's crops, how its boxes were read, and how many were left out for each cause.

    It is empty for a video that could not be cropped.
    """

    crops: int
    reading: str
    skipped: dict[str, int]


def read_videos(
    root: Path, videos: list[PurePosixPath], cache: Path, layout: str | None, options: ReadOptions
) -> Listing:
    """The crops of all videos. They stay in `cache` until the caller removes them."""
    listing = with_cameras(root, videos, layout)
    found, listing.entries = listing.entries, []
    if not found:
        listing.require_a_fit()
    listing.problems += [Problem("video", problem.message) for problem in listing.misfit_problems()]
    listing.files.update(entry.path for entry in listing.misfits)
    listing.misfits = []
    home = cache / "videos" / digest_of(str(root.resolve()))[:16]
    earlier, digests, tallies = _read(home / DIGESTS), {}, _read(home / TALLIES)
    cameras: dict[str, list[str]] = {}
    for video in found:
        relative, (boxes, box_files) = (
            video.path.relative_to(root).as_posix(),
            boxes_beside(video.path),
        )
        files = [video.path, *box_files]
        listing.files.update(files)
        stamp = digest_of([relative, *map(_stamp, files)])[:16]
        digests[stamp] = earlier.get(stamp) or [fingerprint(video.path), _digest(box_files)]
        cut = _cut_name(video, digests[stamp], options)
        if stamp not in earlier and tallies.get(cut, {}).get("skipped", {}).get(LOST_FRAMES):
            # A good copy may have replaced a damaged one, and the fingerprint sees only their ends.
            digests[stamp].append(file_digest(video.path))
            cut = _cut_name(video, digests[stamp], options)
        fault, problem = home / cut / f"fault-{stamp}.txt", None
        if cut not in options.stored and not (home / cut / MANIFEST).exists():
            problem = None if fault.exists() else _must_wait(files, boxes, options)
            if not problem and not fault.exists():
                tallies[cut] = _crop(video._replace(image_id=relative), boxes, fault, options)
                write_json(home / TALLIES, tallies)
            if fault.exists():
                problem = Problem("video", f" is set aside: {fault.read_text('utf-8')}")
        if problem:
            listing.problems.append(problem._replace(message=relative + problem.message))
        elif cut not in options.stored:
            for entry in read_manifest(home / cut / MANIFEST, cache, already_cropped=True).entries:
                name = f"{relative}/{entry.path.name}"
                listing.entries.append(entry._replace(image_id=name, cut=cut))
        name, modified = recording_name(video.path, digests[stamp][0]), video.path.stat().st_mtime
        listing.recordings[cut] = Recording(name, relative, modified, not problem)
        if not problem:
            cameras.setdefault(str(video.camera_id), []).append(cut)
    if digests != earlier:
        write_json(home / DIGESTS, digests)
        write_json(
            home / TALLIES, {cut: x for cut, x in tallies.items() if cut in listing.recordings}
        )
    _sum_up(listing, cameras, tallies)
    return listing


def cut_folders(cache: Path) -> list[Path]:
    """Those in which `read_videos` has left crops, or some of them, for any of several sources."""
    folders = [*cache.glob("videos/*/*/"), *cache.glob("*/videos/*/*/")]
    return [folder for folder in folders if any(path.is_dir() for path in folder.iterdir())]


def boxes_beside(video: Path) -> tuple[Path | None, list[Path]]:
    """Its boxes, and all their files: NAME.txt, CVAT's NAME/gt/gt.txt, or a file for each frame."""
    own = video.with_suffix("")
    for file in [*map(video.with_suffix, BOX_SUFFIXES), own / "gt/gt.txt"]:
        if file.is_file():
            return file, list(filter(Path.is_file, (file, file.with_name("labels.txt"))))
    for folder in (own / "labels", own, video.with_name("labels")):
        files = frame_files(folder, video.stem) if folder.is_dir() else {}
        # A folder that all videos share must name this one.
        if files and (folder.parent != video.parent or folder == own or _names(files, video)):
            return folder, sorted(files.values())
    return None, []


def _names(files: dict[int, Path], video: Path) -> bool:
    return all(file.name.startswith(f"{video.stem}_") for file in files.values())


def _cut_name(video: Entry, digests: list[str | None], options: ReadOptions) -> str:
    return digest_of([video.camera_id, *digests, _recipe(options)])[:16]


def _recipe(options: ReadOptions) -> dict[str, Any]:
    """The settings that decide a video's crops. Those left as they are keep earlier crops valid."""
    video = options.video
    recipe = video.model_dump(exclude_none=True) | {"detect_every": video.detect_every or 1}
    recipe |= {"every_frame": True} if video.detect_every == 1 else {}
    return recipe | ({} if options.timezone == "UTC" else {"timezone": options.timezone})


def _must_wait(files: list[Path], boxes: Path | None, options: ReadOptions) -> Problem | None:
    if _being_written(files, options.settle_seconds):
        return Problem("unsettled", ": still being recorded")
    if not boxes and not options.detect:
        return Problem("undetected", ": it has no boxes, so `dvc repro` will detect its people")
    return None


def _crop(video: Entry, boxes: Path | None, fault: Path, options: ReadOptions) -> Tally:
    """A fault is recorded, so that it is not met again every night, until the files are touched."""
    try:
        cropped = crop_video(
            video.path,
            fault.parent,
            str(video.camera_id),
            boxes,
            options.video,
            zone=options.timezone,
            path_in_source=video.image_id,
        )
    except (BadBoxesError, BadVideoError) as error:
        write_text(fault, str(error))
        return {}
    return {"crops": len(cropped.rows), "reading": cropped.reading, "skipped": cropped.skipped}


def _sum_up(listing: Listing, cameras: dict[str, list[str]], tallies: dict[str, Tally]) -> None:
    """How the boxes were read and what was left out, over the videos that were cropped here."""
    readings: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    for camera, cuts in cameras.items():
        known = [tallies[cut] for cut in cuts if tallies.get(cut)]
        own = sum((Counter(tally["skipped"]) for tally in known), Counter[str]())
        readings.update(tally["reading"] for tally in known)
        skipped += own
        if len(known) == len(cuts) and not any(tally["crops"] for tally in known):
            causes = "".join(f"; {count} {cause}" for cause, count in own.items())
            listing.problems.append(Problem("camera", f"camera {camera} gives no crops{causes}"))
    listing.notes += [f"{count} video(s): {reading}" for reading, count in readings.items()]
    listing.ignored += [f"{count} {cause}" for cause, count in skipped.items()]


def _stamp(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _digest(files: list[Path]) -> str | None:
    digests = list(map(file_digest, files))
    return digest_of(digests) if len(digests) > 1 else next(iter(digests), None)


def _read(path: Path) -> dict[str, Any]:
    """Digests are kept under their files' stamp, so that neither video nor boxes are read again."""
    return read_json(path) if path.exists() else {}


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
