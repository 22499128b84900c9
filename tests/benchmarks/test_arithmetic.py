"""The operations that the benchmark counts, against a transformer's closed form."""

import pytest

from benchmarks.arithmetic import embedding, epoch
from benchmarks.market import market_examples
from reid.models.deep.model import NetworkModel
from reid.settings.loading import resolve
from reid.training.sampler import steps_per_epoch

CHANGES = {
    "network.backbone": "vit_tiny_patch16_224",
    "network.height": 64,
    "network.width": 32,
    "train.weights": "random",
    "train.device": "cpu",
    "train.precision": "float32",
    "train.epochs": 3,
    "train.people_per_batch": 2,
    "train.small_share": 0,
    "train.frozen_layers": 0,
}
WIDTH, TOKENS, BLOCKS = 192, 9, 12
# The stem and the branches' last blocks differ a little from this.
FORWARD = BLOCKS * (24 * TOKENS * WIDTH**2 + 4 * TOKENS**2 * WIDTH)


def test_one_epoch_is_counted_with_its_backward_pass(market, tmp_path):
    examples, training = market_examples(market, people=2), resolve(CHANGES).training
    batch = training.train.people_per_batch, training.train.images_per_person
    images = steps_per_epoch(len(examples.rows), *batch) * batch[0] * batch[1]
    trained = epoch(examples, training, tmp_path)
    assert trained.operations / images == pytest.approx(3 * FORWARD, rel=0.05)

    files = [path.read_bytes() for path in examples.rows.path]
    embedded = embedding(NetworkModel(tmp_path / "model", "cpu", "float32"), files)
    assert embedded.operations / len(files) == pytest.approx(FORWARD, rel=0.05)
