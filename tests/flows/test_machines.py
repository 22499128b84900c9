"""The pipeline on two machines, played by two torchrun agents on loopback."""

import numpy as np
import pandas as pd
import pytest

from reid.models.deep.model import NetworkModel
from tests.workspaces import Workspace, wait_until


@pytest.mark.slow
def test_a_second_machine_joins_training_and_embedding(crops, tmp_path):
    space = Workspace.make(tmp_path / "space", crops, {"methods.lomo": False, "train.machines": 2})
    helper = space.start("reid", "join", GLOO_SOCKET_IFNAME="lo")
    try:
        ours = space.run("dvc", "repro", GLOO_SOCKET_IFNAME="lo").stderr
    finally:
        helper.terminate()
    wait_until(lambda: helper.poll() is not None and not space.processes(), 60)
    assert ours.count("waiting for `reid join`") == 2
    assert "epoch 3:" in ours and "epoch 3:" in space.log.read_text()
    [run] = space.runs()
    assert len(space.mlflow().get_metric_history(run.info.run_id, "train/loss")) == 3

    table = pd.read_parquet(space / "features/two_branch.parquet")
    files = [(crops / name).read_bytes() for name in table.image_id]
    alone = NetworkModel(space / "models/two_branch").embed(files)
    np.testing.assert_allclose(np.stack(table.embedding), alone, atol=0.01)
