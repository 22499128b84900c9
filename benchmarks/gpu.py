"""The runs that need a GPU, in one command that needs only the library and the data.

The most valuable come first. Progress is kept in the output folder, and the same command goes on
from there. Each step has a process of its own, so that a CUDA error in one cannot spoil the next.
"""

import logging
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from benchmarks.market import MARKET, embedded, market_examples, market_rows, scores_of
from benchmarks.measuring import isolated
from benchmarks.training import throughput
from reid.devices import choose_device
from reid.models.deep.model import NetworkModel
from reid.settings.loading import resolve
from reid.settings.recipes import Changes
from reid.storage.files import read_json, write_json
from reid.training.fit import fit

log = logging.getLogger("reid.benchmarks")
STEPS = ("paper", "strong", "throughput", "quick", "tests")
TEST_SECONDS = 180
REHEARSAL = {
    "network.backbone": "tiny",
    "network.height": 192,
    "network.width": 16,
    "network.pooling": "max",
    "train.epochs": 2,
    "train.people_per_batch": 8,
    "train.weights": "random",
    "train.device": "cpu",
}


@dataclass(frozen=True)
class Runs:
    """`changes` apply to every recipe. `people` cuts the data down, for a rehearsal.

    `weights` is a file of ResNet-50's. Another backbone's lie beside it, as NAME.safetensors.
    """

    market: Path
    out: Path
    changes: Changes
    weights: Path | None
    compile: bool
    people: int | None
    deadline: float

    def run(self, steps: list[str], again: bool = False) -> bool:
        """Do the steps that have not ended yet, and say whether all have now.

        One that has failed is left as it is, unless `again`.
        """
        for step in steps:
            record = self.results().get(step, {})
            if record.get("done") or ("error" in record and not again):
                continue
            if time.monotonic() > self.deadline:
                return False
            self.record(step, record | self.attempt(step))
            if not {"done", "error"} & self.results()[step].keys():
                return False
        return True

    def attempt(self, step: str) -> dict[str, Any]:
        """A step that fails when compiled is tried in eager mode, and so are all that follow."""
        fell_back = any("compile_error" in r and "error" not in r for r in self.results().values())
        # Compiling `quick` would take longer than it saves.
        compiled = self.compile and not fell_back and step not in ("quick", "tests")
        facts: dict[str, Any] = {"error": None}
        if compiled:
            try:
                return facts | isolated(self.work, step, True)
            except Exception as error:
                log.warning("%s failed when compiled, so it runs in eager mode: %r", step, error)
                facts["compile_error"] = repr(error)
        try:
            return facts | isolated(self.work, step, False)
        except Exception as error:
            log.warning("%s failed: %r", step, error)
            return facts | {"error": repr(error)}

    def results(self) -> dict[str, Any]:
        return read_json(path) if (path := self.out / "results.json").exists() else {}

    def record(self, step: str, facts: dict[str, Any]) -> None:
        known = {name: value for name, value in facts.items() if value is not None}
        write_json(self.out / "results.json", {**self.results(), step: known})

    def work(self, step: str, compiled: bool) -> dict[str, Any]:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("reid").setLevel(logging.INFO)
        device = choose_device(self.changes["train.device"])
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
        facts = {"device": name, "torch": str(torch.__version__), "people": self.people}
        if step == "tests":
            return facts | self.tests()
        if step == "throughput":
            return facts | self.throughput(self.settings({"recipe": "paper"}, compiled))
        return facts | self.recipe(step, self.settings({"recipe": step}, compiled))

    def settings(self, recipe: Changes, compiled: bool) -> Changes:
        changes = {**MARKET, "train.compile": compiled, **recipe, **self.changes}
        if self.weights and "train.weights" not in changes:
            backbone = resolve(changes).network.backbone
            beside = self.weights.with_name(f"{backbone}.safetensors")
            if (file := self.weights if backbone == "resnet50" else beside).exists():
                changes["train.weights"] = str(file)
        return changes

    def tests(self) -> dict[str, Any]:
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-m",
            "cuda",
            "tests/training",
            "tests/models/deep",
        ]
        root = Path(__file__).parents[1]
        ran = subprocess.run(
            command, cwd=root, capture_output=True, text=True, timeout=TEST_SECONDS
        )
        log.info("%s", ran.stdout)
        outcome = {"error": ran.stdout[-4000:] + ran.stderr} if ran.returncode else {"done": True}
        return {"summary": ran.stdout.strip().rpartition("\n")[2], **outcome}

    def throughput(self, changes: Changes) -> dict[str, Any]:
        contest = throughput(self.market, changes, self.people)
        log.info("%s", contest)
        ratio = contest.theirs.seconds / contest.ours.seconds
        return {"ratio": ratio, "text": str(contest), "done": True}

    def recipe(self, step: str, changes: Changes) -> dict[str, Any]:
        training, examples = resolve(changes).training, market_examples(self.market, self.people)
        work = self.out / f"{step}-{self.people or 'all'}"
        fitted = fit(examples, training, work, pause_at=self.deadline)
        history = fitted.history
        facts: dict[str, Any] = {"settings": training.model_dump(), "history": history}
        if history[-1]["done"] < 1:
            return facts
        fitted.save(self.out / step)
        model = NetworkModel(self.out / step, training.train.device)
        rows = market_rows(self.market, "query", "gallery", people=self.people)
        table, dim = embedded(rows, model.embed), fitted.network.dim
        parts = {"scores": slice(None), "global": slice(dim), "stripes": slice(dim, None)}
        for name, columns in parts.items():
            facts[name] = scores = scores_of(
                replace(table, embeddings=table.embeddings[:, columns])
            )
            log.info("%s, %s: %s", step, name, scores["text"])
        return facts | {"training_seconds": sum(row["seconds"] for row in history), "done": True}
