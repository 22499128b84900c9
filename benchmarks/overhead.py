"""The processor time around the work: a run and a night with a tiny network and one epoch."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.measuring import Contest, Measured, peak_memory
from reid.data.synthetic import draw_dataset
from reid.storage.files import read_json

PARAMS = """
dataset: {name: custom, source: SOURCE}
network: {backbone: tiny, height: 64, width: 32, stripes: 2, dim: 32}
train: {epochs: 1, people_per_batch: 8}
nightly: {settle_seconds: 0}
"""
COMMANDS = {"dvc repro": ["dvc", "repro"], "A night": ["reid", "nightly", "--once"]}


def overhead(earlier: Path) -> Iterator[Contest]:
    """`earlier` is a checkout of another version. Each starts from a new workspace."""
    with tempfile.TemporaryDirectory() as scratch:
        draw_dataset(source := Path(scratch, "crops"), range(60), cameras=3, shots=2)
        ours, theirs = (
            _run_all(code.resolve(), source, Path(scratch, name))
            for name, code in (("ours", Path(__file__).parents[1]), ("theirs", earlier))
        )
    for name in COMMANDS:
        agree = ours[name].answer == theirs[name].answer
        words = f"XQDA's mAP is {ours[name].answer} and {theirs[name].answer}"
        yield Contest(
            f"{name}, in processor time", earlier.name, ours[name], theirs[name], agree, words
        )


def _run_all(code: Path, source: Path, workspace: Path) -> dict[str, Measured]:
    variables = os.environ | {"PYTHONPATH": str(code)}
    init = [sys.executable, "-P", "-m", "reid", "init", str(workspace)]
    subprocess.run(init, env=variables, check=True, capture_output=True)
    (workspace / "params.yaml").write_text(PARAMS.replace("SOURCE", str(source)))
    measured = {}
    for name, command in COMMANDS.items():
        seconds = _processor_seconds(command, workspace, variables)
        answer = read_json(workspace / "results/metrics.json")["lomo_xqda"]["mAP"]
        measured[name] = Measured(seconds, peak_memory(), round(answer, 1))
    return measured


def _processor_seconds(command: list[str], folder: Path, variables: dict[str, str]) -> float:
    """Of all its descendants, also those that nobody waits for, which `time` would miss."""
    quiet, seconds = subprocess.DEVNULL, dict[int, float]()
    process = psutil.Popen(command, cwd=folder, env=variables, stdout=quiet, stderr=quiet)
    while True:
        try:
            if process.wait(0.05):
                raise RuntimeError(f"{' '.join(command)} failed in {folder}")
            return sum(seconds.values())
        except psutil.TimeoutExpired:
            for member in [process, *process.children(recursive=True)]:
                try:
                    seconds[member.pid] = sum(member.cpu_times()[:2])
                except psutil.NoSuchProcess:
                    continue
