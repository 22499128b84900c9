"""CUHK03: Li, Zhao, Xiao and Wang, "DeepReID", CVPR 2014.

1,467 people, each seen by one pair of cameras, in crops drawn by people (`labeled`) or by a
detector (`detected`). The classic protocol has 20 trials of 100 test people and a gallery of one
image a person. The new one (Zhong et al., CVPR 2017) has 767 training and 700 test people and is
scored like Market-1501. The two are not comparable.
"""

import shutil
from pathlib import Path

import pandas as pd
from PIL import Image

from reid.data.datasets.base import Dataset
from reid.data.listing import Contents, Entry, Listing
from reid.data.protocol import Protocol
from reid.data.sources.archives import files_under
from reid.data.sources.market_names import scan_folders
from reid.data.splits import Split, two_view_trials, with_validation
from reid.errors import ReidError
from reid.storage.digests import file_digest
from reid.storage.files import atomic, read_json, write_json

PEOPLE = 1467
IMAGES = {"labeled": (14096,), "detected": (14096, 14097)}
SLOTS_PER_VIEW = 5


class Cuhk03(Dataset):
    title = "CUHK03"
    terms = "For academic research only. Cite Li, Zhao, Xiao and Wang, 2014."
    protocols = ("classic-labeled", "classic-detected", "new-labeled", "new-detected")
    landmarks = ("cuhk-03.mat",)
    page = "http://www.ee.cuhk.edu.hk/~xgwang/CUHK_identification.html"

    def scan(self, root: Path, cache: Path) -> Listing:
        kind, crops = self.protocol.split("-")
        files = {file.name: root / file for file in files_under(root)}
        if "cuhk-03.mat" not in files:
            unpacked = [folder for folder in [root, *root.rglob(crops)] if folder.name == crops]
            if kind == "new" and unpacked:
                return scan_folders(unpacked[0], self.title)
            raise ReidError(
                "The source holds no cuhk-03.mat. Set dataset.source to cuhk03_release or, for the "
                f"new protocol, to cuhk03-np with its folder {crops}."
            )
        folder = _unpack(files["cuhk-03.mat"], crops, cache)
        entries = [_entry(path) for path in sorted(folder.glob("*.png"))]
        if kind == "classic":
            return Listing(entries, [], read_json(folder / "test_people.json"))
        config = f"cuhk03_new_protocol_config_{crops}.mat"
        if config not in files:
            raise ReidError(f"The new protocol needs {config}. Put it beside cuhk-03.mat.")
        subsets = _new_protocol(files[config])
        return Listing([entry._replace(subset=subsets.get(entry.image_id)) for entry in entries])

    def is_official(self, index: pd.DataFrame) -> bool:
        """By its counts alone: no digest of the content is published."""
        crops = self.protocol.split("-")[1]
        return index.person_id.nunique() == PEOPLE and len(index) in IMAGES[crops]

    def split(self, contents: Contents) -> Split:
        index, test_people = contents.index, contents.test_people
        classic = self.protocol.startswith("classic")
        if classic:
            rows = two_view_trials(index, test_people, index.camera_id.str.endswith("_1"))
        else:
            rows = with_validation(index.dropna(subset="subset"))
        return Split(rows, Protocol("cuhk03", self.protocol, single_shot=classic))


def _entry(path: Path) -> Entry:
    pair, person, view, _ = path.stem.split("_")
    return Entry(path, path.name, f"{pair}_{person}", f"{pair}_{view}")


def _unpack(mat: Path, crops: str, cache: Path) -> Path:
    """Write the crops as PAIR_PERSON_VIEW_SLOT.png, the names that the new protocol uses."""
    import h5py

    folder = cache / "cuhk03" / f"{file_digest(mat)[:16]}-{crops}"
    if folder.exists():
        return folder
    shutil.rmtree(folder.parent, ignore_errors=True)
    if not h5py.is_hdf5(mat):
        raise ReidError(f"{mat} is not an HDF5 file. Fetch it again.")
    with h5py.File(mat) as file, atomic(folder) as partial:
        partial.mkdir()
        for pair, table in enumerate(file[crops][()].ravel(), 1):
            for person, slots in enumerate(file[table][()].T, 1):
                for slot, reference in enumerate(slots):
                    pixels = file[reference][()].T
                    if pixels.ndim == 3:
                        name = f"{pair}_{person:03}_{slot // SLOTS_PER_VIEW + 1}_{slot + 1:02}.png"
                        Image.fromarray(pixels).save(partial / name)
        trials = [file[reference][()].T.astype(int) for reference in file["testsets"][()].ravel()]
        people = [[f"{pair}_{person:03}" for pair, person in trial] for trial in trials]
        write_json(partial / "test_people.json", people)
    return folder


def _new_protocol(path: Path) -> dict[str, str]:
    from scipy.io import loadmat

    config = loadmat(path, simplify_cells=True)
    return {
        str(config["filelist"][int(position) - 1]): subset
        for subset in ("train", "query", "gallery")
        for position in config[f"{subset}_idx"]
    }
