"""MLflow runs. A method's run is found by its key, so rerunning a stage never adds a second one."""

import json
import shutil
import subprocess
import tempfile
import time
import uuid
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mlflow
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param

from reid.model_card import CARD, ModelCard
from reid.protocol import Protocol
from reid.storage import write_text
from reid.tasks import paths, store
from reid.user_code import names_a_function, source_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KEY, WORKSPACE, MODEL = "reid.key", "reid.workspace", "reid.model"
LIBRARY = Path(paths.__file__).parents[1]
REQUIREMENTS = "mlflow numpy pandas pillow pydantic safetensors scipy numba timm torch torchvision"


@dataclass(frozen=True)
class Run:
    id: str

    def log_params(self, params: Mapping[str, Any]) -> None:
        """MLflow refuses to change a parameter, so those that the run has are left alone."""
        have = store.client().get_run(self.id).data.params
        new = [Param(name, str(value)) for name, value in params.items() if name not in have]
        store.client().log_batch(self.id, params=new)

    def log_metrics(self, metrics: Mapping[str, float]) -> None:
        have, now = store.client().get_run(self.id).data.metrics, int(1000 * time.time())
        new = [Metric(name, v, now, 0) for name, v in metrics.items() if have.get(name) != v]
        store.client().log_batch(self.id, new)

    def log_curves(self, history: Sequence[Mapping[str, float]]) -> None:
        """Log the rows that the run does not have yet."""
        done = len(store.client().get_metric_history(self.id, "train/loss"))
        now = int(1000 * time.time())
        points = [
            Metric(f"train/{name}", value, now, step)
            for step, row in enumerate(history[done:], done + 1)
            for name, value in row.items()
            if name not in ("epoch", "step", "done")
        ]
        store.client().log_batch(self.id, points)

    def log_data(self, name: str, digest: str, context: str) -> None:
        dataset = Dataset(name, digest, "local", json.dumps({"uri": str(paths.SPLITS)}))
        store.client().log_inputs(
            self.id, [DatasetInput(dataset, [InputTag("mlflow.data.context", context)])]
        )

    def log_figure(self, figure: "Figure", name: str) -> None:
        store.client().log_figure(self.id, figure, name)

    def log_json(self, value: Any, name: str) -> None:
        store.client().log_text(self.id, json.dumps(value, indent=1), name)

    def log_model(self, folder: Path, card: ModelCard) -> None:
        """As a pyfunc from code, with safetensors and a copy of the library: no pickle."""
        tags = store.client().get_run(self.id).data.tags
        if tags.get(f"{MODEL}.digest") == card.digest:
            return
        mlflow.set_tracking_uri(store.tracking_uri())
        # An input example would put a picture of somebody in the store.
        warnings.filterwarnings("ignore", ".*input example was not provided")
        with tempfile.TemporaryDirectory() as scratch, mlflow.start_run(self.id):
            first_trial = Path(scratch, "model")
            shutil.copytree(folder, first_trial, ignore=shutil.ignore_patterns("trial-*"))
            info = mlflow.pyfunc.log_model(
                name=folder.name,
                python_model=str(LIBRARY / "tasks" / "pyfunc.py"),
                artifacts={"model": str(first_trial)},
                code_paths=[str(LIBRARY), *map(str, _own_backbones(folder))],
                signature=_signature(),
                pip_requirements=[f"{n}=={version(n).split('+')[0]}" for n in REQUIREMENTS.split()],
            )
            mlflow.set_tags({MODEL: info.model_uri, f"{MODEL}.digest": card.digest})


@contextmanager
def method_run(key: str, method: str, label: str, protocol: Protocol) -> Iterator[Run]:
    with open_run(key, f"{label} #{key[:4]}", protocol.label) as run:
        run.log_params({"method": method, "dataset": protocol.dataset, "protocol": protocol.name})
        yield run


@contextmanager
def open_run(key: str, name: str, experiment: str) -> Iterator[Run]:
    client, experiment_id = store.client(), store.experiment(experiment)
    tags = {KEY: key, WORKSPACE: workspace_id(), "mlflow.source.name": "reidflow", **_git_tags()}
    found = client.search_runs([experiment_id], f"tags.`{KEY}` = '{key}'", max_results=1)
    run = found[0] if found else client.create_run(experiment_id, tags=tags, run_name=name)
    client.update_run(run.info.run_id, "RUNNING")
    try:
        yield Run(run.info.run_id)
    except BaseException as error:
        client.set_terminated(
            run.info.run_id, "FAILED" if isinstance(error, Exception) else "KILLED"
        )
        raise
    client.set_terminated(run.info.run_id)


def close_dead_runs() -> None:
    """Mark as killed the runs that this workspace left running. Needs the workspace lock."""
    client = store.client()
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    dead = f"attributes.status = 'RUNNING' and tags.`{WORKSPACE}` = '{workspace_id()}'"
    for run in client.search_runs(experiments, dead):
        client.set_terminated(run.info.run_id, "KILLED")


def workspace_id() -> str:
    path = paths.home() / paths.STATE / "id"
    if not path.exists():
        write_text(path, uuid.uuid4().hex)
    return path.read_text()


def _own_backbones(folder: Path) -> set[Path]:
    """The source of each backbone function of the user's that the model needs."""
    cards = [ModelCard.read(file.parent) for file in folder.rglob(CARD)]
    names = [card.settings.get("backbone", "") for card in cards]
    return {source_of(name) for name in names if names_a_function(name)}


def _signature() -> Any:
    from mlflow.types import ColSpec, Schema

    return mlflow.models.ModelSignature(inputs=Schema([ColSpec("binary", "image")]))


def _git_tags() -> dict[str, str]:
    command = ["git", "rev-parse", "HEAD"]
    git = subprocess.run(command, cwd=paths.home(), capture_output=True, text=True, check=False)
    return {} if git.returncode else {"mlflow.source.git.commit": git.stdout.strip()}
