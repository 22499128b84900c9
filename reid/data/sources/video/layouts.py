"""Which part of a video's path is its camera."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from reid.data.listing import Listing
from reid.data.sources.guessing import guess_camera, is_time_level
from reid.data.sources.patterns import Layout, wrappers
from reid.errors import ReidError

# By itself it takes the top folder for the camera. As `video:PATTERN`, the pattern says.
VIDEO = "video"


def is_video_layout(layout: str | None) -> bool:
    return (layout or "").partition(":")[0] == VIDEO


def may_be_video(layout: str | None) -> bool:
    """A pattern that names nothing but the camera fits videos as well as crops."""
    if layout is None or is_video_layout(layout):
        return True
    return "*" in layout and not re.search(r"\{(?!camera)", layout)


def with_cameras(root: Path, videos: Sequence[PurePosixPath], layout: str | None) -> Listing:
    """An entry for each video that fits. Where the paths name no camera, there is only one."""
    pattern = (layout or "").removeprefix(VIDEO).removeprefix(":")
    if not videos:
        return Listing([], layout=f"{VIDEO}:{pattern}" if pattern else VIDEO)
    if not may_be_video(pattern or None) or "{" in pattern.replace("{camera", ""):
        raise ReidError(f"The layout of videos names only their {{camera}}, and this is {pattern}.")
    by_top_folder = _top_folder(videos) if layout == VIDEO else None
    listing = Layout(pattern or by_top_folder or guess_camera(root, videos)).read(root, videos)
    listing.layout = VIDEO if layout == VIDEO else f"{VIDEO}:{listing.layout}"
    listing.ignored = []  # The other folders are read for the recording's start.
    listing.entries = [e._replace(camera_id=e.camera_id or "camera") for e in listing.entries]
    return listing


def _top_folder(videos: Sequence[PurePosixPath]) -> str | None:
    """Below any that wrap the whole source, or else the video's own name. None if it is a date."""
    shallowest = min(len(video.parts) for video in videos)
    level = max(min(wrappers([str(video) for video in videos]), shallowest - 2), 0)
    names = {video.parts[level] if len(video.parts) > 1 else video.stem for video in videos}
    return None if is_time_level(names) else f"{'*/' * level}{{camera}}/**/* | {{camera}}.*"
