"""The user's own crops: a folder for each person, Market-style names, or a manifest."""

from pathlib import Path

import pandas as pd

from reid.data.custom.grouping import grouped
from reid.data.custom.layouts import scan_source
from reid.data.custom.screening import screen
from reid.data.custom.splitting import split_people
from reid.data.datasets.base import Dataset
from reid.data.listing import Contents, Listing, Problem
from reid.data.splits import Split


class Custom(Dataset):
    title = "your own data"
    terms = ""
    protocols = ("auto",)
    benchmark = False
    refit = False

    def scan(self, root: Path, cache: Path) -> Listing:
        return scan_source(root)

    def screen(self, index: pd.DataFrame) -> tuple[pd.DataFrame, list[Problem]]:
        return screen(index)

    def split(self, contents: Contents) -> Split:
        return split_people(*grouped(contents))
