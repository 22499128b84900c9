"""The frames of a video file or of a folder, one at a time, as a viewer shows them."""

import configparser
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from reid.arrays import Pixels
from reid.data.images import MAX_PIXELS, open_image, read_file
from reid.data.sources.archives import VIDEO_SUFFIXES, files_under, images_among
from reid.errors import ReidError, require_extra

# FFmpeg also shows text as a terminal would, and an image as a video of one frame.
NOT_VIDEO = re.compile(r"tty|bin|xbin|adf|idf|image2.*|.*_pipe|gif|apng")
USUAL_RATE = 25.0
MOST_SECONDS_MISSING = 0.5
# In formats whose clock may be reset, a longer step is taken for that. FFmpeg's own limit.
LONGEST_STEP = 10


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

    created, bad_frames = "", 0

    def __init__(self, folder: Path, rate: float | None = None) -> None:
        self.name = folder.name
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
    """`rate` and `count` are estimates. Each frame's time is its own, so the rate may vary.

    created: the time of creation that its metadata gives, as text.
    bad_frames: how many packets could not be decoded when it was last read through.
    """

    def __init__(self, path: Path) -> None:
        require_extra("video", "av")
        import av

        self.path, self.name, self.bad_frames = path, path.stem, 0
        self.converter = av.video.reformatter.VideoReformatter()  # Setting one up is slow.
        try:
            with _opened(path) as container:
                stream = container.streams.video[0]
                if stream.cctx is None:
                    raise BadVideoError("FFmpeg has no decoder for its codec")
                if stream.cctx.width * stream.cctx.height > MAX_PIXELS:
                    raise BadVideoError(f"its frames pass the limit of {MAX_PIXELS:,} pixels")
                self.rate = float(stream.average_rate or stream.guessed_rate or USUAL_RATE)
                self.may_jump = bool(container.format.flags & av.format.Flags.ts_discont.value)
                self.seconds = _stated_seconds(container, stream)
                self.count = stream.frames or max(round(self.seconds * self.rate), 1)
                self.created = container.metadata.get("creation_time", "")
                height, width, _ = _upright(next(self._decoded(container)), self.converter).shape
        except (av.FFmpegError, IndexError, StopIteration) as error:
            raise BadVideoError("it is not a video that can be decoded") from error
        self.size = height, width

    def __iter__(self) -> Iterator[Frame]:
        """A frame that is lost keeps its number, so that the later ones still fit their boxes."""
        import av

        number, lost, last_stamp = 0, 0, None
        time = step = end = 0.0
        try:
            with _opened(self.path) as container:
                stream = container.streams.video[0]
                stream.cctx.thread_type = "AUTO"
                for frame in self._decoded(container):
                    step = self._seconds_between(last_stamp, frame.time, step) if number else 0
                    missing = self.bad_frames - lost
                    if frame.time is not None:
                        missing = min(missing, max(round(step * self.rate) - 1, 0))
                    number, time, lost = number + 1 + missing, time + step, lost + missing
                    last_stamp = frame.time
                    end = (frame.time or time) + float((frame.duration or 0) * stream.time_base)
                    yield Frame(number, time, partial(_upright, frame, self.converter))
                whole = self.may_jump or number + self.bad_frames - lost == stream.frames
        except av.FFmpegError as error:
            raise BadVideoError(f"it is damaged or cut short after frame {number}") from error
        if not whole and end < self.seconds - MOST_SECONDS_MISSING:
            raise BadVideoError(f"it is cut short, at {end:.1f} of {self.seconds:.1f} seconds")

    def _decoded(self, container: Any) -> Iterator[Any]:
        import av

        self.bad_frames = 0
        for packet in container.demux(video=0):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                self.bad_frames += 1

    def _seconds_between(self, earlier: float | None, later: float | None, usual: float) -> float:
        """By their timestamps; or the `usual` step where those are missing, jump or wrap."""
        step = 0 if earlier is None or later is None else later - earlier
        jumped = self.may_jump and step > max(LONGEST_STEP, 2 / self.rate)
        return step if step > 0 and not jumped else usual or 1 / self.rate


Frames = FrameFolder | VideoFile


def open_frames(path: Path, rate: float | None = None) -> Frames:
    if not path.exists():
        raise ReidError(f"{path} does not exist. Check the path.")
    return FrameFolder(path, rate) if path.is_dir() else VideoFile(path)


def is_video(path: Path) -> bool:
    """By its suffix, or else by whether FFmpeg finds a video in it."""
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return True
    if not find_spec("av"):
        return False
    import av

    try:
        with _opened(path) as container:
            moving = not NOT_VIDEO.fullmatch(container.format.name)
            return moving and any(s.cctx and s.cctx.width for s in container.streams.video)
    except (av.FFmpegError, OSError):
        return False


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """FFmpeg gets this one file, and no protocol: a playlist would open other files and URLs."""
    import av

    options = {"protocol_whitelist": "none"}
    with (
        path.open("rb") as file,
        av.open(file, "r", options=options) as opened,
    ):
        yield opened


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


def _in_numeric_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
