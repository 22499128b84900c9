"""The datasets, by the name that params.yaml gives them."""

from pathlib import Path

from reid.data.datasets.base import Dataset
from reid.data.datasets.cuhk03 import Cuhk03
from reid.data.datasets.custom.dataset import Custom
from reid.data.datasets.demo import Demo
from reid.data.datasets.market1501 import Market1501
from reid.data.datasets.msmt17 import Msmt17
from reid.data.datasets.viper import Viper
from reid.data.sources.video.folder import ReadOptions
from reid.errors import require_choice
from reid.settings.dataset import DatasetSettings

DATASETS: dict[str, type[Dataset]] = {
    "demo": Demo,
    "viper": Viper,
    "market1501": Market1501,
    "msmt17": Msmt17,
    "cuhk03": Cuhk03,
    "custom": Custom,
}


def open_dataset(settings: DatasetSettings, options: ReadOptions | None = None) -> Dataset:
    require_choice("dataset.name", settings.name, DATASETS)
    return DATASETS[settings.name](settings, options)


def recognise(root: Path) -> str:
    """The benchmark whose top-level layout a folder has, at any depth of wrapping, or `custom`."""
    while root.is_dir():
        for name, dataset in DATASETS.items():
            if dataset.is_in(root):
                return name
        folders = [path for path in root.iterdir() if path.is_dir() and path.name[0] not in "._"]
        if len(folders) != 1:
            break
        root = folders[0]
    return "custom"
