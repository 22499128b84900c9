"""The user's own crops or video, from one source or several."""

from pathlib import Path
from typing import Any

import pandas as pd

from reid.data.datasets.base import Dataset
from reid.data.datasets.custom.grouping import grouped
from reid.data.datasets.custom.reviewing import apply_verdicts
from reid.data.datasets.custom.screening import screen
from reid.data.datasets.custom.splitting import split_people
from reid.data.decisions import Decision
from reid.data.listing import Contents, Entry, Listing, Problem
from reid.data.sources.archives import locate
from reid.data.sources.scanning import scan_source
from reid.data.splits import Split
from reid.errors import ReidError


class Custom(Dataset):
    title = "your own data"
    terms = ""
    protocols = ("auto",)
    benchmark = False
    published = False

    def scan(self, root: Path, cache: Path) -> Listing:
        [layout] = self.settings.layouts
        return scan_source(root, cache, layout, self.options)

    def listing(self, cache: Path) -> Listing:
        """With several sources, every id starts with its source's name, so none is shared."""
        if not isinstance(sources := self.settings.source, list):
            return super().listing(cache)
        names = [Path(source).name for source in sources]
        if len(set(names)) < len(names):
            raise ReidError("Two sources have the same name, which their ids take. Rename one.")
        whole, layouts = Listing([]), []
        for name, source, layout in zip(names, sources, self.settings.layouts, strict=True):
            part = scan_source(locate(source, cache / name), cache / name, layout, self.options)
            whole.entries += [_within(name, entry) for entry in part.entries]
            whole.misfits += [_within(name, entry) for entry in part.misfits]
            whole.problems += [p._replace(message=f"{name}: {p.message}") for p in part.problems]
            whole.ignored += [f"{name}: {note}" for note in part.ignored]
            whole.files |= part.files
            layouts.append(str(part.layout))
        whole.layout = layouts
        return whole

    def review(
        self, index: pd.DataFrame, decisions: list[Decision]
    ) -> tuple[pd.DataFrame, list[list[str]], list[Problem]]:
        return apply_verdicts(index, decisions)

    def screen(self, index: pd.DataFrame) -> tuple[pd.DataFrame, list[Problem]]:
        return screen(index)

    def split(self, contents: Contents) -> Split:
        return split_people(*grouped(contents), self.settings.guard_seconds)


def _within(source: str, entry: Entry) -> Entry:
    names = ("image_id", "person_id", "camera_id", "track_id", "video")
    labels: dict[str, Any] = {n: f"{source}/{x}" for n in names if (x := getattr(entry, n))}
    return entry._replace(**labels)
