"""The runs that need a GPU, in one command that needs only the library and the data.

Progress is kept in the output folder, and the same command goes on from there. Scores on the way
only show how a run is doing: the result is always that of the last epoch.
"""

import logging
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from benchmarks.market import market_rows
from benchmarks.training import throughput
from reid.data.images import decode_all
from reid.deep.device import choose_device
from reid.deep.model import NetworkModel, save_network
from reid.deep.network import TwoBranch
from reid.deep.trainer import History, train
from reid.deep.weights import new_network
from reid.embedding import embed_all
from reid.model_card import TrainedOn
from reid.protocol import Protocol
from reid.retrieval.features import FeatureTable
from reid.retrieval.scores import evaluate, summarise
from reid.settings.loading import resolve
from reid.settings.recipes import Changes
from reid.storage import digest_of, file_digest, read_json, write_json

log = logging.getLogger("reid.benchmarks")
STEPS = ("tests", "paper", "throughput", "strong", "sprint")
REHEARSAL = {
    "network.backbone": "tiny", "network.height": 96, "network.width": 32, "train.epochs": 4,
    "train.weights": "random",
}  # fmt: skip


class OutOfTimeError(Exception):
    pass


@dataclass(frozen=True)
class Runs:
    """`changes` apply to every recipe. `people` cuts the data down, for a rehearsal."""

    market: Path
    out: Path
    changes: Changes
    people: int | None
    deadline: float

    def run(self, steps: list[str]) -> bool:
        """Do those of the steps that are not done yet, and say whether all are now."""
        work: dict[str, Callable[[], dict[str, Any]]] = {
            "tests": self.tests,
            "paper": lambda: self.recipe("paper", {"recipe": "paper"}),
            "throughput": self.throughput,
            "strong": lambda: self.recipe("strong", {"recipe": "strong"}),
            "sprint": lambda: self.recipe(
                "sprint", {"recipe": "strong", "train.budget_minutes": 3}
            ),
        }
        device = choose_device(self.changes["train.device"])
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
        for step in steps:
            if self.results().get(step, {}).get("done"):
                continue
            if time.monotonic() > self.deadline:
                return False
            self.record(step, device=name, torch=torch.__version__, people=self.people)
            try:
                self.record(step, **work[step](), done=True)
            except OutOfTimeError:
                return False
        return True

    def results(self) -> dict[str, Any]:
        return read_json(path) if (path := self.out / "results.json").exists() else {}

    def record(self, step: str, **facts: Any) -> None:
        results = self.results()
        write_json(self.out / "results.json", {**results, step: results.get(step, {}) | facts})

    def tests(self) -> dict[str, Any]:
        command = [sys.executable, "-m", "pytest", "-q", "-m", "cuda", "tests/deep"]
        done = subprocess.run(
            command, cwd=Path(__file__).parents[1], capture_output=True, text=True
        )
        log.info("%s", done.stdout)
        done.check_returncode()
        return {"summary": done.stdout.splitlines()[-1]}

    def throughput(self) -> dict[str, Any]:
        contest = throughput(self.market, {"recipe": "paper", **self.changes}, self.people)
        log.info("%s", contest)
        return {"ratio": contest.theirs.seconds / contest.ours.seconds, "text": str(contest)}

    def recipe(self, step: str, recipe: Changes) -> dict[str, Any]:
        training = resolve({**recipe, **self.changes}).training
        rows, network = market_rows(self.market, "train", people=self.people), new_network(training)
        size = (training.network.height, training.network.width)
        pixels = decode_all([path.read_bytes() for path in rows.path], size)
        key = digest_of([training.model_dump(), self.people])[:8]
        every = max(training.train.epochs // 10, 1)

        def after_epoch(history: History) -> None:
            self.record(step, settings=training.model_dump(), history=history)
            if len(history) % every == 0:
                if len(history) % (2 * every) == 0:
                    self.record(step, **{f"epoch_{len(history)}": self.score(step, network)})
                stretch = sum(row["seconds"] for row in history[-every:])
                if time.monotonic() + stretch > self.deadline:
                    raise OutOfTimeError

        labels, checkpoint = pd.factorize(rows.person_id)[0], self.out / f"{step}-{key}.safetensors"
        history = train(
            network, pixels, labels, training, checkpoint, after_epoch, save_every=every
        )
        scores, seconds = self.score(step, network), sum(row["seconds"] for row in history)
        seen = rows.assign(digest=rows.path.map(file_digest))
        TrainedOn.of(seen, "market1501").write(self.out / step)
        return {"scores": scores, "training_seconds": seconds}

    def score(self, step: str, network: TwoBranch) -> dict[str, Any]:
        save_network(network, self.out / step)
        model = NetworkModel(self.out / step, self.changes["train.device"])
        rows = market_rows(self.market, "query", "gallery", people=self.people)
        files = [(list(rows.index), [path.read_bytes() for path in rows.path])]
        vectors = embed_all(model.embed, files, len(rows))
        scores = summarise(evaluate(FeatureTable(rows, vectors, Protocol("market1501", "single"))))
        log.info("%s: rank-1 %.1f, mAP %.1f", step, scores["rank1"], scores["mAP"])
        return scores
