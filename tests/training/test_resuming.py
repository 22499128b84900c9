"""A run that is killed in the middle of an epoch."""

import numpy as np
import pytest
import torch

from reid.data.tracks import Tracks
from reid.models.deep.weights import new_network
from reid.settings.loading import resolve
from reid.training.loop import train
from tests.workspaces import TINY

VIT = {
    "recipe": "strong",
    "network.backbone": "test_vit",
    "network.dim": 0,
    "network.drop_path": 0.1,
}
SHORT = {"train.epochs": 2, "train.people_per_batch": 2, "train.small_share": 0.7}
SHORT |= {"train.weights": "random", "train.device": "cpu", "train.checkpoint_minutes": 1e-9}
PIXELS = np.random.default_rng(0).integers(256, size=(32, 64, 32, 3), dtype=np.uint8)
STEPS = 8


def run(changes, checkpoint, killed_in=None):
    training, steps = resolve({**TINY, **SHORT, **changes}).training, []
    known = np.arange(32) // 2
    if training.loss.classifier == "proxies":
        camera, nobody, apart = np.arange(16) % 2, np.full(16, -1), np.empty((0, 2), np.int64)
        known = Tracks(known, camera, nobody, apart, np.full(16, np.nan), camera)

    def count_step(*_):
        if torch.is_grad_enabled():
            steps.append(None)
        if len(steps) == killed_in:
            raise KeyboardInterrupt

    network = new_network(training)
    network.register_forward_pre_hook(count_step)
    history = train(network, PIXELS, known, training, checkpoint)
    return network.state_dict(), [row | {"seconds": 0} for row in history], len(steps)


@pytest.mark.parametrize("changes", [{"recipe": "paper"}, {"train.optimizer": "sgd"}, VIT], ids=str)
@pytest.mark.parametrize("killed_in", [3, 7])
def test_it_loses_no_step_and_ends_with_the_same_weights(tmp_path, changes, killed_in):
    with pytest.raises(KeyboardInterrupt):
        run(changes, tmp_path / "killed", killed_in)
    weights, history, steps = run(changes, tmp_path / "killed")
    wanted_weights, wanted_history, _ = run(changes, None)
    assert steps == STEPS - killed_in + 1
    assert history == wanted_history
    torch.testing.assert_close(weights, wanted_weights, rtol=0, atol=0)
