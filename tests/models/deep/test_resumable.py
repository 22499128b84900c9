"""Embedding that is stopped, and goes on."""

import numpy as np
import pytest

from reid.data.image_table import ImageTable
from reid.data.listing import Entry, read_entries
from reid.data.synthetic import draw_dataset
from reid.models import embedding
from reid.models.deep.model import NetworkModel, copy_for_inference
from reid.models.deep.resumable import embed_resumably
from tests.workspaces import Workspace

CHUNK = 16


class Counting(NetworkModel):
    def __init__(self, folder, precision="float32", stop_after=None):
        super().__init__(folder, "cpu", precision)
        self.count, self.stop_after = 0, stop_after

    def embed(self, items):
        if self.count == self.stop_after:
            raise InterruptedError
        self.count += len(items)
        return super().embed(items)


@pytest.fixture
def table(crops, tmp_path, monkeypatch):
    """The rows are not in the order in which the table stores them, and some come twice."""
    monkeypatch.setattr(embedding, "CHUNK", CHUNK)
    entries = [Entry(path, str(path)) for path in sorted(crops.rglob("*.jpg"))[:50]]
    rows, images = read_entries(entries)[0], ImageTable(tmp_path / "images")
    images.add(rows[:20])
    images.add(rows[20:])
    return images, rows.sample(70, replace=True, random_state=0)


def stop(network, table, folder, images, minutes=0):
    with pytest.raises(InterruptedError):
        embed_resumably(Counting(network, stop_after=images), *table, folder, minutes)


def test_after_two_stops_it_embeds_only_the_rest_and_ends_the_same(network, table, tmp_path):
    wanted = embed_resumably(Counting(network), *table, tmp_path / "undisturbed", 0)
    directly = Counting(network).embed(list(table[1].path))
    np.testing.assert_allclose(wanted, directly, atol=1e-5)
    stop(network, table, tmp_path / "saved", 2 * CHUNK)
    stop(network, table, tmp_path / "saved", CHUNK)
    for left in (70 - 3 * CHUNK, 0):
        model = Counting(network)
        np.testing.assert_array_equal(embed_resumably(model, *table, tmp_path / "saved", 0), wanted)
        assert model.count == left


def test_other_work_takes_up_none_of_the_vectors(network, table, tmp_path):
    (images, rows), saved = table, tmp_path / "saved"
    stop(network, table, saved, 2 * CHUNK)
    mirror = not Counting(network).card.settings["mirror"]
    copy_for_inference(network, tmp_path / "other", {"mirror": mirror}, "")
    for model, its_rows in [
        (Counting(tmp_path / "other"), rows),
        (Counting(network, "bfloat16"), rows),
        (Counting(network), rows[::-1]),
    ]:
        embed_resumably(model, images, its_rows, saved, 60)
        assert model.count == 70


def test_work_that_is_shorter_than_the_interval_writes_nothing(network, table, tmp_path):
    stop(network, table, tmp_path / "saved", 2 * CHUNK, minutes=60)
    assert not (tmp_path / "saved").exists()


FAILING = """
from pathlib import Path

from torch import nn


class Mean(nn.Module):
    def forward(self, maps):
        saved = list(Path(".reid/checkpoints").glob("*/*/*.safetensors"))
        if Path("fail").exists() and len(saved) > 1:
            raise ValueError("Stopped once there are vectors beside the weights.")
        return maps.mean((2, 3))


def mean(channels):
    return Mean()
"""


@pytest.mark.slow
def test_dvc_repro_goes_on_after_a_failure_in_embedding_and_leaves_no_checkpoint(tmp_path):
    draw_dataset(tmp_path / "crops", range(60), cameras=3, shots=6)
    changes = {"network.pooling": "failing:mean", "methods.lomo": False}
    space = Workspace.make(tmp_path / "space", tmp_path / "crops", changes)
    (space / "failing.py").write_text(FAILING)
    (space / "fail").touch()
    assert space.start("dvc", "repro").wait()
    assert "extract did not finish" in space.log.read_text()
    (space / "fail").unlink()
    done = space.run("dvc", "repro")
    assert "extract: resuming after 256 of" in done.stdout + done.stderr
    assert not (space / ".reid/checkpoints").exists()
