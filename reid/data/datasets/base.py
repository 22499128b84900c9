"""What a dataset has to say about itself."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import pandas as pd

from reid.data.listing import Contents, Listing, Problem
from reid.data.sources.archives import LOCAL_COPY, locate, location_of
from reid.data.sources.video.folder import ReadOptions
from reid.data.splits import Split, hash_fraction
from reid.data.tracks import subject_names
from reid.errors import ReidError
from reid.settings.dataset import DatasetSettings
from reid.storage.digests import digest_of


class Dataset(ABC):
    """protocols: the first is the default.
    benchmark: its content is fixed, so it tolerates no broken file.
    published: others have scored on it, with models that learnt from all its training people.
    landmarks: a folder that holds all of these is taken for this dataset when none is named.
    """

    title: ClassVar[str]
    terms: ClassVar[str]
    protocols: ClassVar[tuple[str, ...]]
    benchmark: ClassVar[bool] = True
    landmarks: ClassVar[tuple[str, ...]] = ()
    published: ClassVar[bool] = True
    takes_splits: ClassVar[bool] = False
    page: ClassVar[str] = ""
    url: ClassVar[str | None] = None
    md5: ClassVar[str | None] = None

    def __init__(self, settings: DatasetSettings, options: ReadOptions | None = None) -> None:
        self.settings, self.options = (
            settings,
            replace(options or ReadOptions(), timezone=settings.timezone),
        )
        self.protocol = settings.protocol or self.protocols[0]
        if self.protocol not in self.protocols:
            choices = ", ".join(self.protocols)
            raise ReidError(
                f"dataset.protocol is {self.protocol}, and {self.title} has: {choices}."
            )

    @property
    def locations(self) -> list[str]:
        """One for each source. A dataset that needs none is at a place of its own."""
        return list(map(location_of, self.settings.sources)) or [digest_of(self.settings.name)[:16]]

    @property
    def prefixes(self) -> list[str]:
        """With several sources, every id starts with its source's name, so none is shared."""
        if not isinstance(self.settings.source, list):
            return [""]
        names = [f"{Path(source).name}/" for source in self.settings.source]
        if len(set(names)) < len(names):
            raise ReidError("Two sources have the same name, which their ids take. Rename one.")
        return names

    def locate(self, cache: Path) -> Path:
        source = next(iter(self.settings.sources), self.url)
        if source is None:
            where = f" It is handed out at {self.page}." if self.page else ""
            raise ReidError(f"No source is set for {self.title}.{where} {LOCAL_COPY}")
        return locate(source, cache, self.md5 if source == self.url else None)

    @abstractmethod
    def scan(self, root: Path, cache: Path) -> Listing:
        """Find the images and their labels."""

    def listings(self, cache: Path) -> list[Listing]:
        """One for each source."""
        return [self.scan(self.locate(cache), cache)]

    @classmethod
    def is_in(cls, folder: Path) -> bool:
        """Whether a folder is taken for this dataset when none is named."""
        return bool(cls.landmarks) and all((folder / name).exists() for name in cls.landmarks)

    def tracks(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A `track_id`, `time` and `video` for each row, as a faultless tracker would give them."""
        labels = (
            subject_names(rows) + "@" + rows.camera_id.fillna("") + "/" + rows.track_id.fillna("")
        )
        return rows.assign(track_id=labels)

    def screen(self, index: pd.DataFrame) -> tuple[pd.DataFrame, list[Problem]]:
        """The readable images that are fit to use, and why the others are not."""
        return index, []

    def is_official(self, index: pd.DataFrame) -> bool:
        """Whether this is the content on which published scores were measured."""
        return True

    def reduce(self, index: pd.DataFrame) -> pd.DataFrame:
        """The images of the share of people that `dataset.fraction` keeps."""
        names = index.person_id.fillna(subject_names(index))
        return index[[hash_fraction(name, "fraction") < self.settings.fraction for name in names]]

    @abstractmethod
    def split(self, contents: Contents) -> Split:
        """Give each image its subset in each trial."""


def checksum_list_digest(index: pd.DataFrame) -> str:
    """What `sha256sum FILES | sha256sum` prints for the files in sorted order."""
    rows = sorted(zip(index.image_id, index.digest, strict=True))
    return hashlib.sha256("".join(f"{d}  {name}\n" for name, d in rows).encode()).hexdigest()
