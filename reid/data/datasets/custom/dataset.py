"""The user's own crops or video, from one source or several."""

from pathlib import Path

import pandas as pd

from reid.data.datasets.base import Dataset
from reid.data.datasets.custom.grouping import grouped
from reid.data.datasets.custom.screening import screen
from reid.data.datasets.custom.splitting import split_people
from reid.data.listing import Contents, Listing, Problem
from reid.data.sources.archives import locate
from reid.data.sources.scanning import scan_source
from reid.data.splits import Split


class Custom(Dataset):
    title = "your own data"
    terms = ""
    protocols = ("auto",)
    benchmark = False
    published = False

    def scan(self, root: Path, cache: Path) -> Listing:
        [layout] = self.settings.layouts
        return scan_source(root, cache, layout, self.options)

    def listings(self, cache: Path) -> list[Listing]:
        if not isinstance(sources := self.settings.source, list):
            return super().listings(cache)
        return [
            scan_source(locate(source, cache / name), cache / name, layout, self.options)
            for name, source, layout in zip(
                self.prefixes, sources, self.settings.layouts, strict=True
            )
        ]

    def screen(self, index: pd.DataFrame) -> tuple[pd.DataFrame, list[Problem]]:
        return screen(index)

    def split(self, contents: Contents) -> Split:
        return split_people(*grouped(contents), self.settings.guard_seconds)
