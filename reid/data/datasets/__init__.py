"""The datasets, by the name that params.yaml gives them."""

from reid.data.datasets.base import Dataset
from reid.data.datasets.cuhk03 import Cuhk03
from reid.data.datasets.custom import Custom
from reid.data.datasets.demo import Demo
from reid.data.datasets.market1501 import Market1501
from reid.data.datasets.msmt17 import Msmt17
from reid.data.datasets.viper import Viper

DATASETS: dict[str, type[Dataset]] = {
    "demo": Demo,
    "viper": Viper,
    "market1501": Market1501,
    "msmt17": Msmt17,
    "cuhk03": Cuhk03,
    "custom": Custom,
}
