"""MLflow runs. A method's run is found by its key, so rerunning a stage never adds a second one."""

import json
import os
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param

from reid.data.protocol import Protocol
from reid.settings.schema import NETWORK
from reid.tracking.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KEY, WORKSPACE, SECONDS = "reid.key", "reid.workspace", "reid.seconds"
NOTE, RUN_NAME = "mlflow.note.content", "mlflow.runName"
LONGEST_NAME, NAMES_COMPARED = 120, 20


@dataclass(frozen=True)
class Run:
    store: Store
    id: str

    @property
    def tags(self) -> dict[str, str]:
        return dict(self.store.client.get_run(self.id).data.tags)

    def tag(self, name: str, value: str) -> None:
        self.store.client.set_tag(self.id, name, value)

    def describe(self, markdown: str) -> None:
        """Only a run that has no description yet, since users write their notes there."""
        if NOTE not in self.tags:
            self.tag(NOTE, markdown)

    def log_params(self, params: Mapping[str, Any]) -> None:
        """MLflow refuses to change a parameter, so those that the run has are left alone."""
        have = self.store.client.get_run(self.id).data.params
        new = [Param(name, str(value)) for name, value in params.items() if name not in have]
        self.store.client.log_batch(self.id, params=new)

    def log_metrics(self, metrics: Mapping[str, float]) -> None:
        have, now = self.store.client.get_run(self.id).data.metrics, int(1000 * time.time())
        new = [Metric(name, v, now, 0) for name, v in metrics.items() if have.get(name) != v]
        self.store.client.log_batch(self.id, new)

    def log_curves(self, method: str, history: Sequence[Mapping[str, float]]) -> None:
        """Log the rows that the run does not have yet. Each learner's loss has its own name."""
        prefix = "train" if method == NETWORK else method.removeprefix("lomo_")
        done = len(self.store.client.get_metric_history(self.id, f"{prefix}/loss"))
        now = int(1000 * time.time())
        points = [
            Metric(f"{prefix}/{name}", value, now, step)
            for step, row in enumerate(history[done:], done + 1)
            for name, value in row.items()
            if name not in ("epoch", "step", "done")
        ]
        self.store.client.log_batch(self.id, points)

    def log_data(self, name: str, digest: str, context: str, counts: Mapping[str, int]) -> None:
        source = json.dumps({"uri": "data/splits.parquet"})
        profile = json.dumps({"num_rows": counts["images"], **counts})
        dataset = Dataset(name, digest, "local", source, profile=profile)
        tags = [InputTag("mlflow.data.context", context)]
        self.store.client.log_inputs(self.id, [DatasetInput(dataset, tags)])

    def log_figure(self, figure: "Figure", name: str) -> None:
        self.store.client.log_figure(self.id, figure, name)

    def log_text(self, text: str, name: str) -> None:
        self.store.client.log_text(self.id, text, name)


@contextmanager
def method_run(
    store: Store, key: str, method: str, label: str, protocol: Protocol
) -> Iterator[Run]:
    with open_run(store, key, label, protocol.label) as run:
        run.log_params({"method": method, "dataset": protocol.dataset, "protocol": protocol.name})
        yield run


def run_name(label: str, key: str, others: Sequence[str]) -> str:
    """MLflow's list shows only how a name begins, so what `others` do not share comes first."""
    words = label.split()
    alike = [set(name.split()) for name in others if words[0] in name.split()]
    shared = {word: sum(word in other for other in alike) for word in words if "=" in word}
    telling = sorted((word for word in shared if shared[word] < len(alike)), key=shared.__getitem__)
    name = " ".join([*telling, *(word for word in words if word not in telling)])
    return f"{name[:LONGEST_NAME]} #{key[:4]}"


@contextmanager
def open_run(store: Store, key: str, label: str, experiment: str) -> Iterator[Run]:
    """Several stages work on one run. Its duration is the sum of their times, without the waits."""
    client, experiment_id = store.client, store.experiment(experiment)
    found = client.search_runs([experiment_id], f"tags.`{KEY}` = '{key}'", max_results=1)
    if found:
        stored = found[0]
    else:
        latest = client.search_runs([experiment_id], max_results=NAMES_COMPARED)
        name = run_name(label, key, [other.info.run_name for other in latest])
        stored = client.create_run(experiment_id, tags={KEY: key, **_origin(store)}, run_name=name)
    run, started, status = Run(store, stored.info.run_id), time.monotonic(), "KILLED"
    client.update_run(run.id, "RUNNING")
    try:
        yield run
        status = "FINISHED"
    except Exception:
        status = "FAILED"
        raise
    finally:
        seconds = float(stored.data.tags.get(SECONDS, 0)) + time.monotonic() - started
        run.tag(SECONDS, f"{seconds:.1f}")
        client.set_terminated(run.id, status, stored.info.start_time + round(1000 * seconds))


def close_dead_runs(store: Store) -> None:
    """Mark as killed the runs that this workspace left running. Needs the workspace lock."""
    experiments = [experiment.experiment_id for experiment in store.client.search_experiments()]
    dead = f"attributes.status = 'RUNNING' and tags.`{WORKSPACE}` = '{store.workspace.id}'"
    for run in store.client.search_runs(experiments, dead):
        store.client.set_terminated(run.info.run_id, "KILLED")


def _origin(store: Store) -> dict[str, str]:
    workspace = store.workspace
    kinds = {workspace.night: "night", workspace.study: "study"}
    tags = {WORKSPACE: workspace.id, "mlflow.source.name": "reidflow"}
    tags["started_by"] = kinds.get(workspace, "hand")
    if experiment := os.environ.get("DVC_EXP_NAME"):
        tags["dvc_experiment"] = experiment
    command = ["git", "rev-parse", "HEAD"]
    git = subprocess.run(command, cwd=workspace.home, capture_output=True, text=True, check=False)
    if not git.returncode:
        tags["mlflow.source.git.commit"] = git.stdout.strip()
    return tags
