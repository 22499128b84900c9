"""Where things are in a workspace. Stages run with the workspace as their current folder."""

import os
from pathlib import Path

from reid.storage import read_json
from reid.user_code import HOME_VARIABLE

PLAN = Path("plan")
IMAGES = Path("data/images")
DATASET = Path("data/dataset.json")
SPLITS = Path("data/splits.parquet")
METRICS = Path("results/metrics.json")
CMC = Path("results/cmc.csv")
REPORT = Path("results/report.html")
SUMMARY = Path("results/summary.txt")
STUDIES = Path("results/studies")
STATE = Path(".reid")
SOURCES = STATE / "sources"
CHECKPOINTS = STATE / "checkpoints"
JOBS = STATE / "jobs"
NIGHTLY = STATE / "nightly"
CHAMPIONS = STATE / "champions"
NIGHTS = STATE / "nights.json"
GALLERIES = STATE / "galleries.json"
PRIVATE = ("data", "features", "models", "results", "mlruns", ".reid", ".dvc/cache")
INNER_DVC = Path("flows/dvc.yaml")
PCA = "lomo_pca"
NIGHTLY_VARIABLE = "REID_NIGHTLY"


def home() -> Path:
    """The user's workspace. Studies and nights run in child workspaces, which share its stores."""
    return Path(os.environ.get(HOME_VARIABLE, ".")).resolve()


def plan(stage: str) -> Path:
    return PLAN / f"{stage}.json"


def model(method: str, trial: int = 0) -> Path:
    return Path("models", method, f"trial-{trial}" if trial else "")


def checkpoints(key: str) -> Path:
    return CHECKPOINTS / key[:16]


def features(method: str) -> Path:
    return Path("features", f"{method}.parquet")


def scores(method: str) -> Path:
    return Path("results/methods", method)


def source_places(workspace: Path = Path()) -> list[str]:
    """Digests of where the dataset's sources are, by which a model knows them again."""
    return list(read_json(workspace / DATASET).get("places", []))
