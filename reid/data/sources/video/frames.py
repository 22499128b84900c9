"""The frames of a video file or of a folder, one at a time, as a viewer shows them."""

import configparser
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from reid.arrays import Pixels
from reid.data.images import MAX_PIXELS, open_image, read_file
from reid.data.sources.archives import files_under, images_among
from reid.errors import ReidError, require_extra

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts"}
# FFmpeg picks a format by content, and some formats are playlists that open other files and URLs.
CONTAINERS = "mov,mp4,matroska,webm,avi,mpeg,mpegts"
USUAL_RATE = 25.0
MOST_SECONDS_MISSING = 0.5
DATE_IN_NAME = re.compile(r"(20\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)")


class BadVideoError(ReidError):
    """A video that is cut short, or cannot be decoded."""


@dataclass(frozen=True)
class Frame:
    """`number` counts from 1, and `time` is in seconds from the first frame.

    Most frames are never looked at, so `pixels` (H, W, 3) converts one only when it is called.
    """

    number: int
    time: float
    pixels: Callable[[], Pixels]


class FrameFolder:
    """Images in the order of the numbers in their names, perhaps as a MOTChallenge sequence."""

    start: datetime | None = None

    def __init__(self, folder: Path, rate: float | None = None) -> None:
        folder = folder / "img1" if (folder / "img1").is_dir() else folder
        names = sorted(map(str, images_among(files_under(folder))), key=_in_numeric_order)
        if not names:
            raise ReidError(f"{folder} holds no frames. Name a video, or a folder of images.")
        self.files = [folder / name for name in names]
        sequence = configparser.ConfigParser()
        sequence.read(folder.parent / "seqinfo.ini")
        self.rate = rate or sequence.getfloat("Sequence", "frameRate", fallback=USUAL_RATE)
        self.count = len(self.files)

    @cached_property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        height, width, _ = _read_frame(self.files[0]).shape
        return height, width

    def __iter__(self) -> Iterator[Frame]:
        for index, file in enumerate(self.files):
            yield Frame(index + 1, index / self.rate, partial(_read_frame, file))


class VideoFile:
    """`rate` and `count` are estimates. Each frame's time is its own, so the rate may vary."""

    def __init__(self, path: Path) -> None:
        require_extra("video", "av")
        import av

        self.path = path
        self.converter = av.video.reformatter.VideoReformatter()  # Setting one up is slow.
        try:
            with self._open() as container:
                stream = container.streams.video[0]
                if stream.width * stream.height > MAX_PIXELS:
                    raise BadVideoError(f"its frames pass the limit of {MAX_PIXELS:,} pixels")
                self.rate = float(stream.average_rate or USUAL_RATE)
                self.seconds = _stated_seconds(container, stream)
                self.count = stream.frames or max(round(self.seconds * self.rate), 1)
                self.start = _start(path, container.metadata.get("creation_time", ""))
                height, width, _ = _upright(next(container.decode(stream)), self.converter).shape
        except (av.FFmpegError, IndexError, StopIteration) as error:
            raise BadVideoError("it is not a video that can be decoded") from error
        self.size = height, width

    def __iter__(self) -> Iterator[Frame]:
        import av

        first, end, number = None, 0.0, 0
        try:
            with self._open() as container:
                stream = container.streams.video[0]
                stream.thread_type = "AUTO"
                for number, frame in enumerate(container.decode(stream), 1):
                    time = (number - 1) / self.rate if frame.time is None else frame.time
                    first = time if first is None else first
                    end = time - first + float((frame.duration or 0) * stream.time_base)
                    yield Frame(number, time - first, partial(_upright, frame, self.converter))
                all_frames_came = number == stream.frames
        except av.FFmpegError as error:
            raise BadVideoError(f"it is damaged or cut short after frame {number}") from error
        if not all_frames_came and end + (first or 0) < self.seconds - MOST_SECONDS_MISSING:
            raise BadVideoError(f"it is cut short, at {end:.1f} of {self.seconds:.1f} seconds")

    def _open(self) -> Any:
        import av

        return av.open(str(self.path.absolute()), options={"format_whitelist": CONTAINERS})


Frames = FrameFolder | VideoFile


def open_frames(path: Path, rate: float | None = None) -> Frames:
    if not path.exists():
        raise ReidError(f"{path} does not exist. Check the path.")
    return FrameFolder(path, rate) if path.is_dir() else VideoFile(path)


def _upright(frame: Any, converter: Any) -> Pixels:
    pixels = converter.reformat(frame, format="rgb24").to_ndarray()
    return np.rot90(pixels, round(frame.rotation / 90))


def _read_frame(path: Path) -> Pixels:
    try:
        return np.asarray(open_image(read_file(path)))
    except ReidError as error:
        raise BadVideoError(f"{path.name}: {error}") from error


def _stated_seconds(container: Any, stream: Any) -> float:
    """The container's own duration may be that of a longer sound track."""
    if stream.duration:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / 1e6 if len(container.streams) == 1 else 0


def _start(path: Path, creation_time: str) -> datetime | None:
    """When the recording began: by the file's name, as recorders write it, or by its metadata."""
    with suppress(ValueError):
        if found := DATE_IN_NAME.search(path.stem):
            year, month, day, hour, minute, second = map(int, found.groups())
            return datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(creation_time)
    return None


def _in_numeric_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
