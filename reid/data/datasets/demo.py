"""A synthetic dataset, drawn from a seed. Its scores are no evidence of accuracy on real people.

220 figures, each seen three times by three of four cameras: 80 for training, 20 for validation,
100 for the test, and 20 for the gate, so that nightly retraining can be tried too.
"""

from pathlib import Path

from reid.data import synthetic
from reid.data.datasets.base import Dataset
from reid.data.listing import Contents, Entry, Listing
from reid.data.protocol import Protocol
from reid.data.sources.archives import files_under
from reid.data.splits import Split, with_validation
from reid.storage.digests import file_digest
from reid.storage.files import atomic

PEOPLE, GATE_FROM = 220, 200


class Demo(Dataset):
    title = "the synthetic demo"
    terms = "Drawn figures, not people. Its scores are no evidence of accuracy."
    protocols = ("cross-camera",)
    published = False

    def locate(self, cache: Path) -> Path:
        folder = cache / f"demo-{PEOPLE}-{file_digest(Path(synthetic.__file__))[:8]}"
        if not folder.exists():
            with atomic(folder) as partial:
                synthetic.draw_dataset(partial, range(PEOPLE))
        return folder

    def scan(self, root: Path, cache: Path) -> Listing:
        entries = []
        for file in files_under(root):
            person, camera, shot = file.parts
            test = "query" if shot == "0.jpg" else "gallery"
            subset = "gate" if int(person) >= GATE_FROM else "train" if int(person) % 2 else test
            entries.append(Entry(root / file, str(file), person, camera, subset=subset))
        return Listing(entries)

    def split(self, contents: Contents) -> Split:
        protocol = Protocol("demo-synthetic", self.protocol)
        return Split(with_validation(contents.index), protocol)
