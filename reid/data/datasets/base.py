"""What a dataset has to say about itself."""

import hashlib
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

import pandas as pd

from reid.data.listing import Contents, Listing, Problem
from reid.data.settings import DatasetSettings
from reid.data.sources import LOCAL_COPY, locate
from reid.data.splits import Split, lot
from reid.errors import ReidError


class Dataset(ABC):
    """The first of `protocols` is the default. A `benchmark` tolerates no broken file. A folder
    that holds all of `marks` is taken for this dataset when none is named. With `refit`, final
    models also train on the validation people.
    """

    title: ClassVar[str]
    terms: ClassVar[str]
    protocols: ClassVar[tuple[str, ...]]
    benchmark: ClassVar[bool] = True
    marks: ClassVar[tuple[str, ...]] = ()
    refit: ClassVar[bool] = True
    takes_splits: ClassVar[bool] = False
    page: ClassVar[str] = ""
    url: ClassVar[str | None] = None
    md5: ClassVar[str | None] = None

    def __init__(self, settings: DatasetSettings) -> None:
        self.settings = settings
        self.protocol = settings.protocol or self.protocols[0]
        if self.protocol not in self.protocols:
            choices = ", ".join(self.protocols)
            raise ReidError(
                f"dataset.protocol is {self.protocol}, and {self.title} has: {choices}."
            )

    def locate(self, cache: Path) -> Path:
        source = next(iter(self.settings.sources), self.url)
        if source is None:
            where = f" It is handed out at {self.page}." if self.page else ""
            raise ReidError(f"No source is set for {self.title}.{where} {LOCAL_COPY}")
        return locate(source, cache, self.md5 if source == self.url else None)

    @abstractmethod
    def scan(self, root: Path, cache: Path) -> Listing:
        """Find the images and their labels."""

    def listing(self, cache: Path) -> Listing:
        return self.scan(self.locate(cache), cache)

    @classmethod
    def is_in(cls, folder: Path) -> bool:
        """Whether a folder is taken for this dataset when none is named."""
        return bool(cls.marks) and all((folder / mark).exists() for mark in cls.marks)

    def screen(self, index: pd.DataFrame) -> tuple[pd.DataFrame, list[Problem]]:
        """The readable images that are fit to use, and why the others are not."""
        return index, []

    def is_official(self, index: pd.DataFrame) -> bool:
        """Whether this is the content on which published scores were measured."""
        return True

    def reduce(self, index: pd.DataFrame) -> pd.DataFrame:
        """The images of the share of people that `dataset.fraction` keeps."""
        return index[[lot(name, "fraction") < self.settings.fraction for name in index.person_id]]

    @abstractmethod
    def split(self, contents: Contents) -> Split:
        """Give each image its subset in each trial."""


def checksum_list_digest(index: pd.DataFrame) -> str:
    """What `sha256sum FILES | sha256sum` prints for the files in sorted order."""
    rows = sorted(zip(index.image_id, index.digest, strict=True))
    return hashlib.sha256("".join(f"{d}  {name}\n" for name, d in rows).encode()).hexdigest()
