"""Reading one source of own data, by its manifest, by its paths, or from its videos."""

from collections import Counter
from pathlib import Path, PurePosixPath

from reid.data.images import SUFFIXES
from reid.data.listing import Entry, Listing, Problem
from reid.data.sources.archives import MANIFEST_SUFFIXES, VIDEO_SUFFIXES, files_under
from reid.data.sources.guessing import guess_layout
from reid.data.sources.manifest import is_manifest, read_manifest
from reid.data.sources.patterns import UNLABELLED, Layout
from reid.data.sources.video.folder import ReadOptions, read_videos
from reid.data.sources.video.frames import is_video
from reid.data.sources.video.layouts import is_video_layout, may_be_video
from reid.errors import ReidError

MANIFEST = "manifest"
TRIED = 3
IMAGES = SUFFIXES | {".heic", ".heif", ".jxl"}  # Those that cannot be read are named as broken.


class EmptySourceError(ReidError):
    pass


def scan_source(
    source: Path, cache: Path, layout: str | None = None, options: ReadOptions | None = None
) -> Listing:
    """By `layout`, which may also be "manifest" or "video"; else by the one sensible reading."""
    options = options or ReadOptions()
    if source.is_file():
        if source.suffix.lower() in IMAGES:
            return Listing([Entry(source, source.name)], layout=UNLABELLED)
        if source.suffix.lower() in VIDEO_SUFFIXES:
            return read_videos(source.parent, [PurePosixPath(source.name)], cache, layout, options)
        if layout not in (None, MANIFEST):
            raise ReidError(f"{source} is a manifest, and takes no layout. Leave the layout out.")
        return read_manifest(source, cache, zone=options.timezone)
    files, problems = _legible(source, files_under(source))
    images, others = list[PurePosixPath](), list[PurePosixPath]()
    for file in files:
        (images if file.suffix.lower() in IMAGES else others).append(file)
    manifest = _find_manifest(source, others) if layout in (None, MANIFEST) else None
    videos = _videos_among(source, others)
    if manifest:
        listing = read_manifest(source / manifest, cache, zone=options.timezone)
        others.remove(manifest)
        if unlisted := [file for file in images if source / file not in listing.files]:
            listing.ignored.append(f"{len(unlisted)} unlisted images, such as {unlisted[0]}")
    elif layout == MANIFEST:
        raise ReidError(f"{source} is read by its manifest, and holds none now. Put it back.")
    elif _is_video(layout, len(videos), len(images), options):
        listing = read_videos(source, videos, cache, layout, options)
        others = [file for file in files if source / file not in listing.files]
    elif not images or is_video_layout(layout):
        raise EmptySourceError(
            f"{source} holds no images, videos or manifest to read. Check the path."
        )
    else:
        listing = Layout(layout or guess_layout(source, images)).read(source, images)
    listing.problems += problems
    examples = {file.suffix.lower(): file for file in reversed(others)}
    for suffix, count in Counter(file.suffix.lower() for file in others).items():
        listing.ignored.append(f"{count} other files, such as {examples[suffix]}")
    return listing


def _videos_among(root: Path, files: list[PurePosixPath]) -> list[PurePosixPath]:
    """A few files of each unknown suffix are tried, and stand for the rest."""
    by_suffix: dict[str, list[PurePosixPath]] = {}
    for file in files:
        by_suffix.setdefault(file.suffix.lower(), []).append(file)
    suffixes = {
        suffix
        for suffix, own in by_suffix.items()
        if suffix not in MANIFEST_SUFFIXES and any(is_video(root / file) for file in own[:TRIED])
    }
    return [file for file in files if file.suffix.lower() in suffixes]


def _is_video(layout: str | None, videos: int, images: int, options: ReadOptions) -> bool:
    """A folder is one of videos still when the recorder has deleted the last."""
    if not videos and not options.had_videos:
        return False
    return is_video_layout(layout) or (may_be_video(layout) and videos >= images)


def _legible(root: Path, files: list[PurePosixPath]) -> tuple[list[PurePosixPath], list[Problem]]:
    """Without names that are not UTF-8, and without links to folders that are gone."""
    kept, problems = [], []
    for file in files:
        shown = str(file).encode(errors="replace").decode()
        if shown != str(file):
            problems.append(Problem("broken", f"{shown}: its name is not UTF-8. Rename it"))
        elif file.suffix.lower() not in IMAGES and not (root / file).exists():
            problems.append(Problem("fatal", f"{file} is a link to nothing. Mend or remove it"))
        else:
            kept.append(file)
    return kept, problems


def _find_manifest(root: Path, files: list[PurePosixPath]) -> PurePosixPath | None:
    tables = [file for file in files if file.suffix.lower() in MANIFEST_SUFFIXES]
    manifests = [table for table in tables if is_manifest(root / table)]
    if len(manifests) > 1:
        names = ", ".join(map(str, manifests[:10]))
        raise ReidError(f"{root} holds several manifests: {names}. Give one as the source.")
    return manifests[0] if manifests else None
