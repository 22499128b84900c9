"""`evaluate.targets`: further datasets, which are only scored on, and never enter the record."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reid.data.datasets import DATASETS, open_dataset, recognise
from reid.data.listing import Reader
from reid.data.sources.archives import is_url, locate
from reid.data.splits import Split
from reid.errors import ReidError
from reid.people.history import History
from reid.record.intake import Past, take_in
from reid.record.splitting import make_split
from reid.settings.dataset import DatasetSettings
from reid.storage.digests import digest_of

# A source, the name of a dataset that needs none, or all its settings.
TargetSetting = DatasetSettings | str


@dataclass(frozen=True)
class Target:
    name: str
    split: Split
    read: Reader
    locations: Sequence[str]


def open_target(target: TargetSetting, folder: Path, cache: Path, history: History) -> Target:
    """Relative paths start from `folder`. People whom the `history` has forgotten stay out."""
    settings = _anchored(target, folder)
    cache = cache / digest_of(settings.sources or settings.name)[:16]
    if settings.name == "custom" and isinstance(target, str):
        name = recognise(locate(settings.sources[0], cache))
        settings = settings.model_copy(update={"name": name})
    dataset = open_dataset(settings)
    intake = take_in(dataset, cache, Past(history=history))
    intake.require_usable()
    contents = intake.contents()
    split = make_split(dataset, contents, intake.official)
    name = settings.name if dataset.benchmark else Path(settings.sources[0]).stem
    return Target(re.sub(r"\W", "_", name, flags=re.A), split, contents.read, dataset.locations)


def target_stamp(target: TargetSetting, folder: Path) -> str:
    """It changes when a file of the target does. Of a manifest, it sees only that file."""
    settings, stamps = _anchored(target, folder), []
    open_dataset(settings)
    for source in (Path(name) for name in settings.sources if not is_url(name)):
        if not source.exists():
            raise ReidError(f"evaluate.targets names {source}, which does not exist.")
        for file in [source, *sorted(source.rglob("*"))]:
            if file.is_file():
                status = file.stat()
                stamps.append([str(file.relative_to(source)), status.st_size, status.st_mtime_ns])
    return digest_of(stamps)


def _anchored(target: TargetSetting, folder: Path) -> DatasetSettings:
    if isinstance(target, str):
        is_name = target in DATASETS and not (folder / target).exists()
        target = (
            DatasetSettings(name=target)
            if is_name
            else DatasetSettings(name="custom", source=target)
        )

    def absolute(place: str) -> str:
        return place if is_url(place) else str(folder / Path(place).expanduser())

    sources = list(map(absolute, target.sources))
    source = sources if isinstance(target.source, list) else next(iter(sources), None)
    splits = target.splits and absolute(target.splits)
    return target.model_copy(update={"source": source, "splits": splits})
