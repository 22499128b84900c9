"""Where things are in a workspace."""

import uuid
from dataclasses import dataclass
from pathlib import Path

from reid.errors import ReidError
from reid.storage.files import read_json, write_text

STATE = ".reid"


@dataclass(frozen=True)
class Workspace:
    """A folder in which `dvc repro` works.

    Nights and studies run in child workspaces inside `.reid/`. Those have their own data, models
    and results, and share the stores of their `home`: DVC's cache, MLflow, downloads and decisions.
    """

    root: Path

    @classmethod
    def here(cls) -> "Workspace":
        return cls(Path.cwd())

    @property
    def home(self) -> Path:
        return self.root.parents[1] if self.root.parent.name == STATE else self.root

    @property
    def origin(self) -> Path:
        """The home. In the copy that `dvc exp run --temp` or `--queue` makes, the original."""
        before, is_copy, _ = self.home.as_posix().partition("/.dvc/tmp/exps/")
        return Path(before) if is_copy else self.home

    @property
    def night(self) -> "Workspace":
        return Workspace(self.home / STATE / "nightly")

    @property
    def study(self) -> "Workspace":
        return Workspace(self.home / STATE / "study")

    @property
    def is_night(self) -> bool:
        return self == self.night

    @property
    def id(self) -> str:
        """Tells this workspace's runs from others' on a shared server."""
        path = self.shared("id")
        if not path.exists():
            write_text(path, uuid.uuid4().hex)
        return path.read_text()

    def shared(self, name: str) -> Path:
        """A file or a folder of state that a workspace shares with its children."""
        return self.home / STATE / name

    # Settings and plans

    @property
    def params(self) -> Path:
        return self.root / "params.yaml"

    @property
    def inner_dvc(self) -> Path:
        return self.root / "flows/dvc.yaml"

    def plan(self, stage: str) -> Path:
        return self.root / f"plan/{stage}.json"

    # Data

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def images(self) -> Path:
        return self.data / "images"

    @property
    def identities(self) -> Path:
        return self.data / "identities.parquet"

    @property
    def dataset(self) -> Path:
        return self.data / "dataset.json"

    @property
    def splits(self) -> Path:
        return self.data / "splits.parquet"

    @property
    def record(self) -> Path:
        return self.shared("record")

    @property
    def snapshot(self) -> Path:
        """The record's tables as the last run used them, which DVC versions."""
        return self.data / "record"

    @property
    def review(self) -> Path:
        """What the workspace remembers about who is who. DVC never touches it."""
        return self.home / "review"

    @property
    def new_decisions(self) -> Path:
        """The log that the review page appends to."""
        return self.review / "decisions.jsonl"

    @property
    def versioned_decisions(self) -> Path:
        """The decisions that the last run used, which DVC versions."""
        return self.data / "decisions.jsonl"

    @property
    def decision_logs(self) -> list[Path]:
        logs = [Workspace(self.home).versioned_decisions, self.new_decisions]
        return list(dict.fromkeys([*logs, Workspace(self.origin).new_decisions]))

    def with_newest_data(self) -> "Workspace":
        """This workspace or its night's, whichever has read the source last."""
        spaces = [space for space in (self, self.night) if space.splits.exists()]
        if not spaces:
            raise ReidError(
                "This needs a workspace's images. Go to one, and run `dvc repro` first."
            )
        return max(spaces, key=lambda space: space.splits.stat().st_mtime_ns)

    def source_locations(self) -> list[str]:
        """Digests of where the dataset's sources are, by which a model knows them again."""
        return list(read_json(self.dataset).get("places", []))

    # Models and results

    def model(self, name: str) -> Path:
        return self.root / "models" / name

    def features(self, method: str) -> Path:
        return self.root / f"features/{method}.parquet"

    def scores(self, method: str) -> Path:
        return self.root / "results/methods" / method

    def target_scores(self, method: str) -> Path:
        return self.root / "results/targets" / method

    @property
    def checkpoints(self) -> Path:
        return self.root / STATE / "checkpoints"

    @property
    def metrics(self) -> Path:
        return self.root / "results/metrics.json"

    @property
    def headline(self) -> Path:
        """Each method's mAP and rank-1 alone, so that DVC's tables fit on a screen."""
        return self.root / "results/headline.json"

    @property
    def cmc(self) -> Path:
        return self.root / "results/cmc.csv"

    @property
    def report(self) -> Path:
        return self.root / "results/report.html"

    @property
    def summary(self) -> Path:
        return self.root / "results/summary.txt"

    @property
    def proposals(self) -> Path:
        return self.root / "results/proposals.parquet"

    @property
    def private_folders(self) -> list[Path]:
        """Those that hold pictures of people, or what is made from them."""
        names = ("data", "features", "models", "results", "review", "mlruns", STATE, ".dvc/cache")
        return [self.home / name for name in names]

    # Searching and erasing

    @property
    def gallery(self) -> Path:
        """The workspace's own."""
        return self.shared("gallery") / "gallery.parquet"

    @property
    def shown(self) -> Path:
        """Files for the crops that searches of the own gallery have found."""
        return self.shared("shown")

    @property
    def swept(self) -> Path:
        """Says how the stores stood when forgotten and expired people were last erased."""
        return self.shared("swept.json")
