"""VIPeR: Gray, Brennan and Tao, PETS 2007.

632 people, each seen once by two cameras. Ten trials halve them into training and test people, and
scores are the mean. Querying from cam_b is about two points easier than from cam_a.
"""

import json
from pathlib import Path

import pandas as pd

from reid.data.datasets.base import Dataset, checksum_list_digest
from reid.data.listing import Contents, Entry, Listing
from reid.data.protocol import Protocol
from reid.data.sources.archives import files_under, find_folder, images_among
from reid.data.splits import Split, hashed_sample, two_view_trials
from reid.errors import ReidError
from reid.storage.digests import digest_of

DIGEST = "12973d5e89538ce660b0b2d8867a83f73ab77e8d9f49bcc9a9a285652c721eac"
CAMERAS = ("cam_a", "cam_b")
TRIALS = 10


class Viper(Dataset):
    title = "VIPeR"
    terms = "For research. Cite Gray, Brennan and Tao, 2007."
    protocols = ("query-cam_b", "query-cam_a")
    landmarks = ("cam_a/000_45.bmp", "cam_b")
    takes_splits = True
    page = "https://vision.soe.ucsc.edu/node/178"
    url = "http://users.soe.ucsc.edu/~manduchi/VIPeR.v1.0.zip"
    md5 = "1c2d9fc1cc800332567a0da25a1ce68c"

    def scan(self, root: Path, cache: Path) -> Listing:
        root = find_folder(root, CAMERAS, self.title)
        entries = [
            Entry(root / camera / file, f"{camera}/{file}", file.name.split("_")[0], camera)
            for camera in CAMERAS
            for file in images_among(files_under(root / camera))
        ]
        if self.settings.splits is None:
            return Listing(entries)
        people = {str(entry.person_id) for entry in entries}
        return Listing(entries, [], _read_trials(Path(self.settings.splits).expanduser(), people))

    def is_official(self, index: pd.DataFrame) -> bool:
        return checksum_list_digest(index) == DIGEST

    def split(self, contents: Contents) -> Split:
        index, test_people = contents.index, contents.test_people
        # Other trials give other scores, so the protocol's name tells the sets of trials apart.
        name = f"{self.protocol}-splits-{digest_of(test_people)[:6] if test_people else 'drawn'}"
        drawn = [hashed_sample(index.person_id, 0.5, f"trial {n}") for n in range(TRIALS)]
        is_query = index.camera_id == self.protocol.removeprefix("query-")
        rows = two_view_trials(index, test_people or drawn, is_query)
        return Split(rows, Protocol("viper", name))


def _read_trials(path: Path, people: set[str]) -> list[list[str]]:
    try:
        trials = [
            [{f"{person:0>3}" for person in trial[side]} for side in ("train", "test")]
            for trial in json.loads(path.read_bytes())
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ReidError(
            f"dataset.splits: {path} cannot be read ({error}). "
            'It should be JSON like [{"train": ["002", …], "test": ["000", …]}, …].'
        ) from error
    for number, (train, test) in enumerate(trials):
        if wrong := sorted((train & test) | (train | test) ^ people):
            raise ReidError(
                f"In trial {number} of {path}, each of the dataset's people must be in either "
                f"train or test. That is not so for: {', '.join(wrong[:10])}."
            )
    return [sorted(test) for _, test in trials]
