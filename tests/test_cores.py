"""How many threads the libraries compute on."""

import os
import sys

import pytest

from reid import cores
from reid.flows.dvc import commands
from tests.workspaces import ROOT, run


@pytest.mark.parametrize(("quota", "count"), [("400000 100000", 4), ("max 100000", 64)])
def test_a_container_computes_on_the_cores_that_it_has(monkeypatch, tmp_path, quota, count):
    (tmp_path / "cpu.max").write_text(quota)
    monkeypatch.setattr(cores, "CPU_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr(cores.os, "sched_getaffinity", lambda _: set(range(64)))
    assert cores.usable_cores() == 1
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert cores.usable_cores() == count


SCORE_AND_COUNT_THREADS = """
import os, torch
del os.environ["NUMBA_NUM_THREADS"]
torch.get_num_threads()  # Torch settles its count at its first use.
from reid.evaluation.scores import evaluate
from tests.tables import clustered
evaluate(clustered(0))
print(torch.get_num_threads())
"""


def test_scoring_leaves_torch_on_the_threads_that_it_was_given():
    variables = {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
    assert run(sys.executable, "-c", SCORE_AND_COUNT_THREADS, cwd=ROOT, **variables).stdout == "1\n"


def test_the_baseline_takes_half_the_cores_in_every_library(monkeypatch):
    monkeypatch.setattr(commands, "usable_cores", lambda: 6)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "6")
    for name in commands.THREAD_VARIABLES:
        monkeypatch.delenv(name)
    variables = commands._environment(half=True)
    assert [count for name, count in variables.items() if name.endswith("_NUM_THREADS")] == [
        "3"
    ] * 4
