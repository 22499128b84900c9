"""MSMT17: Wei, Zhang, Gao and Tian, "Person Transfer GAN to Bridge Domain Gap", CVPR 2018.

32,621 training images of 1,041 people; 11,659 queries and 82,161 gallery images of 3,060 others; 15
cameras. Four lists hold rows of `path id`. Ids restart in the test part, so ours name their part.
It is scored like Market-1501.
"""

from pathlib import Path

import pandas as pd

from reid.data.datasets.base import Dataset
from reid.data.listing import Contents, Entry, Listing, Problem
from reid.data.protocol import Protocol
from reid.data.sources.archives import find_folder
from reid.data.sources.patterns import SCHEMES
from reid.data.splits import Split, with_validation

# The authors' validation list has other images of the training people, so it is trained on.
LISTS = {"train": "train", "val": "train", "query": "query", "gallery": "gallery"}
COUNTS = {"train": 32_621, "query": 11_659, "gallery": 82_161}


class Msmt17(Dataset):
    title = "MSMT17"
    terms = "For academic research, under an agreement with its authors. Cite Wei et al., 2018."
    protocols = ("single-query",)
    landmarks = tuple(f"list_{name}.txt" for name in LISTS)

    def scan(self, root: Path, cache: Path) -> Listing:
        root, listing = find_folder(root, self.landmarks, self.title), Listing([])
        for name, subset in LISTS.items():
            part = "train" if subset == "train" else "test"
            folder = part if (root / part).is_dir() else f"mask_{part}_v2"
            for row in (root / f"list_{name}.txt").read_text("utf-8-sig").splitlines():
                file, _, person = row.strip().rpartition(" ")
                if found := SCHEMES["msmt17"].name.match(Path(file).name):
                    labels = f"{part}-{person}", found["camera"], None, subset
                    listing.entries.append(Entry(root / folder / file, f"{part}/{file}", *labels))
                elif row.strip():
                    message = f"list_{name}.txt: {row} is not one of MSMT17's files and an id"
                    listing.problems.append(Problem("broken", message))
        return listing

    def is_official(self, index: pd.DataFrame) -> bool:
        return bool(index.subset.value_counts().to_dict() == COUNTS)

    def split(self, contents: Contents) -> Split:
        return Split(with_validation(contents.index), Protocol("msmt17", self.protocol))
