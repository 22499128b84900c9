"""Two workspaces, a work pool, and the servers of tests/servers.py."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import requests

from tests.own_networks import weak_model
from tests.servers import BUCKET, s3_client, shared_servers
from tests.workspaces import Workspace, run

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not all(map(shutil.which, ("initdb", "weed"))), reason="no servers"),
]


@pytest.fixture(scope="module")
def servers():
    with shared_servers() as variables:
        yield variables


@pytest.fixture(scope="module")
def first(crops, servers, tmp_path_factory):
    changes = {"methods.lomo": False, "nightly.floor": 0.02, "nightly.keep": 1, "train.epochs": 10}
    space = Workspace.make(tmp_path_factory.mktemp("shared") / "first", crops, changes)
    space.run("dvc", "remote", "add", "--default", "team", f"s3://{BUCKET}/dvc")
    space.run("dvc", "repro", **servers)
    space.run("dvc", "push", **servers)
    space.run("git", "add", "-A")
    space.run("git", "commit", "-m", "First run")
    space.flows = flow_runs(servers)
    return space


@pytest.fixture(scope="module")
def worker(first, servers, tmp_path_factory):
    """The output of a pool's worker that has run the first night."""
    weak = weak_model(tmp_path_factory.mktemp("in-use") / "in-use.onnx")
    first.run("reid", "promote", weak, **servers)
    run("prefect", "work-pool", "create", "--type", "process", "gpu", **servers)
    deployed = first.run("reid", "nightly", "--pool", "gpu", **servers)
    run("prefect", "deployment", "run", *re.findall(r"nightly/\S+", deployed.stdout), **servers)
    command = ["prefect", "worker", "start", "--pool", "gpu", "--run-once"]
    return run(*command, cwd=tmp_path_factory.mktemp("worker"), **servers)


def stored(servers, prefix):
    pages = (
        s3_client(servers).get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=prefix)
    )
    return [item["Key"] for page in pages for item in page.get("Contents", [])]


def flow_runs(servers):
    return requests.post(f"{servers['PREFECT_API_URL']}/flow_runs/filter").json()


def test_a_run_goes_to_the_servers_and_keeps_no_store_of_its_own(first, servers):
    assert stored(servers, "dvc/") and any(
        "model.safetensors" in n for n in stored(servers, "mlflow/")
    )
    assert [flow["state_name"] for flow in first.flows] == ["Completed"]
    assert not [
        *first.folder.glob("mlflow.db"),
        *first.folder.glob("mlruns/*"),
        *first.folder.rglob("prefect.db"),
    ]


def test_a_worker_of_the_pool_runs_the_night(first, servers, worker):
    assert "PREFECT_API_URL" in first.run("reid", "nightly", "--pool", "gpu", ok=False).stderr
    refused = first.run("reid", "nightly", "--pool", "tpu", ok=False, **servers)
    assert "no work pool tpu" in refused.stderr
    pooled = [flow["state_name"] for flow in flow_runs(servers) if flow["work_pool_name"] == "gpu"]
    assert set(pooled) == {"Promoted", "Scheduled"}, worker.stdout + worker.stderr


def test_another_workspace_pulls_the_results_and_loads_the_champion(
    first, servers, worker, crops, tmp_path
):
    run("git", "clone", first.folder, tmp_path / "second")
    second = Workspace(tmp_path / "second")
    second.run("dvc", "pull", **servers)
    flows = len(flow_runs(servers))
    second.run("dvc", "repro", **servers)
    assert len(flow_runs(servers)) == flows
    report = "results/report.html"
    assert (second / report).read_bytes() == (first / report).read_bytes()

    second.run("reid", "embed", crops, "-o", "gallery.parquet", **servers)
    ours, theirs = (
        pd.read_parquet(path).set_index("image_id").embedding.map(tuple)
        for path in (
            second / "gallery.parquet",
            first / ".reid/nightly/features/two_branch.parquet",
        )
    )
    np.testing.assert_allclose(list(ours[theirs.index]), list(theirs), atol=0.01)


def test_pruning_frees_the_bucket(first, servers, worker):
    def models():
        return sum(name.endswith("model.safetensors") for name in stored(servers, "mlflow/"))

    before = models()
    for seed in (1, 2):
        night = first.set({"train.epochs": 0, "seed": seed}).run(
            "reid", "nightly", "--once", **servers
        )
        assert "Not promoted" in night.stdout and "Pruning failed" not in night.stderr
    assert models() == before + 1
