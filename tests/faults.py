"""Fault injection: strike `dvc repro` in stage after stage, and check what comes of it.

    python -m tests.faults --rounds 3                    # signals
    unshare -rm python -m tests.faults --rounds 1 --disk  # a full disk: a small one of its own

In a round, each stage is struck once, at a random moment of its work or just as it ends.
"""

import os
import random
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import typer

from reid.data.synthetic import draw_dataset
from tests.workspaces import Workspace, wait_until

SETTINGS = {"train.epochs": 12}
DISK = "a full disk"


def fill_disk(dvc, space):
    filler = space.folder.parent / "filler"
    with suppress(OSError), filler.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(2**16))
    dvc.wait(600)
    filler.unlink()


SIGNALS = {
    "SIGKILL to dvc": lambda dvc, space: dvc.kill(),
    "SIGTERM to dvc": lambda dvc, space: dvc.terminate(),
    "Ctrl-C": lambda dvc, space: os.killpg(dvc.pid, signal.SIGINT),
    "SIGKILL to all": lambda dvc, space: os.killpg(dvc.pid, signal.SIGKILL),
    "SIGTERM to all": lambda dvc, space: os.killpg(dvc.pid, signal.SIGTERM),
}
BLOWS = {**SIGNALS, DISK: fill_disk}


def watch(dvc, space):
    """While it runs, yield the processor time of each running stage, which load does not skew.

    DVC's lock file says which process runs which stage.
    """
    root = psutil.Process(dvc.pid)
    while dvc.poll() is None:
        running = {}
        with suppress(psutil.Error, OSError, ValueError, KeyError):
            readers = space.json(".dvc/tmp/rwlock")["read"]
            stage_of = {
                holder["pid"]: Path(path).stem
                for path, holders in readers.items()
                for holder in holders
                if Path(path).parent.name == "plan"
            }
            for process in root.children(recursive=True):
                with suppress(psutil.Error):
                    words = process.cmdline()
                    name = words[-1] if words[-2:-1] == ["stage"] else stage_of.get(process.pid)
                    if name:
                        running[name] = sum(process.cpu_times()[:2])
        yield running
        time.sleep(0.03)


def undisturbed_run(folder, crops):
    space = Workspace.make(folder, crops, SETTINGS)
    dvc, space.seconds = space.start("dvc", "repro"), {}
    for running in watch(dvc, space):
        space.seconds |= running
    assert dvc.returncode == 0, space.log.read_text()
    return space


def next_victim(dvc, space, moments):
    """The first stage to reach its moment, or to end before it. None if the run ends first."""
    begun = set()
    for running in watch(dvc, space):
        begun |= running.keys() & moments.keys()
        for stage in sorted(begun):
            if running.get(stage, moments[stage]) >= moments[stage]:
                return stage
    return None


def strike_until_done(space, undisturbed, blows, rng):
    """`blows` maps stages to what strikes them. Returns the stages that were struck."""
    moments = {stage: rng.uniform(0.2, 1.1) * undisturbed.seconds[stage] for stage in blows}
    struck, output = [], ""
    while stage := next_victim(dvc := space.start("dvc", "repro"), space, moments):
        BLOWS[blows[stage]](dvc, space)
        dvc.wait(60)
        wait_until(lambda: not space.processes(), 60)
        output += (text := space.log.read_text())
        assert blows[stage] != "Ctrl-C" or "ConnectError" not in text, text
        moment, ending = moments.pop(stage), text.splitlines()[-1:]
        print(f"{blows[stage]}, {moment:.1f} s into {stage}: exit {dvc.returncode}, {ending}")
        struck.append(stage)
    assert dvc.returncode == 0, space.log.read_text()

    epochs = Counter(re.findall(r"epoch (\d+): loss", output + space.log.read_text()))
    assert set(epochs.values()) == {1}, f"finished epochs were trained again: {epochs}"
    for name in ("results/metrics.json", "models/two_branch/model.json"):
        assert space.json(name) == undisturbed.json(name)
    assert [run.info.status for run in space.runs()] == ["FINISHED"] * 2
    assert not list(space.folder.glob("[!.]*/**/.partial-*"))
    return struck


def main(rounds: int = 3, disk: bool = False, seed: int = 0, keep: Path | None = None):
    """With --keep, work in that folder and leave it for a look."""
    rng, count = random.Random(seed), 0
    with tempfile.TemporaryDirectory() as scratch:
        base = keep or Path(scratch)
        draw_dataset(base / "crops", range(60), cameras=3, shots=2)
        undisturbed = undisturbed_run(base / "undisturbed", base / "crops")
        for number in range(rounds):
            (place := base / f"round-{number}").mkdir()
            if disk:
                subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "x", place], check=True)
            space = Workspace.make(place / "space", base / "crops", SETTINGS)
            space.log = base / "round.log"
            kinds = [DISK] if disk else list(SIGNALS)
            blows = {stage: rng.choice(kinds) for stage in sorted(undisturbed.seconds)}
            count += len(strike_until_done(space, undisturbed, blows, rng))
            if disk:
                subprocess.run(["umount", "--lazy", place], check=True)
    print(f"After {count} blows, every round ended with the scores of an undisturbed run.")


if __name__ == "__main__":
    typer.run(main)
