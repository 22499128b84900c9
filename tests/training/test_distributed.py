"""Two processes under torchrun, against one."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import load_file

from reid.data.image_table import ImageTable
from reid.data.images import decode_all
from reid.data.listing import Entry, read_entries
from reid.data.tracks import Tracks
from reid.errors import ReidError
from reid.models.deep.model import NetworkModel, save_network
from reid.models.deep.weights import new_network
from reid.settings.loading import resolve
from reid.settings.training import TrainSettings
from reid.training.distributed.embedding import embed_in_processes
from reid.training.distributed.training import train_in_processes
from reid.training.loop import train
from tests.workspaces import TINY

# One step on one batch. With 3 people of 4 images, the second person is cut between the processes.
ONE_STEP = {
    **TINY,
    "train.device": "cpu",
    "train.precision": "float32",
    "train.epochs": 1,
    "train.people_per_batch": 3,
    "train.processes": 2,
    "train.budget_minutes": 60,
}
LABELS = np.arange(12) // 4


@pytest.fixture
def pixels(crops, tmp_path):
    files = [path.read_bytes() for path in sorted(crops.rglob("*.jpg"))[:12]]
    np.save(tmp_path / "pixels.npy", decode_all(files, (64, 32)))
    return tmp_path / "pixels.npy"


def listening():
    family = {process.pid for process in psutil.Process().children(recursive=True)}
    return {
        c.laddr.ip for c in psutil.net_connections() if c.status == "LISTEN" and c.pid in family
    }


def test_loss_gradients_and_statistics_are_those_of_one_process(pixels, tmp_path):
    training = resolve(ONE_STEP).training
    [alone] = train(new_network(training), np.load(pixels), LABELS, training, tmp_path / "alone")
    network, addresses = new_network(training), set()
    with ThreadPoolExecutor() as pool:
        arguments = network, pixels, LABELS, training, tmp_path / "shared", tmp_path / "jobs"
        running = pool.submit(train_in_processes, *arguments)
        while not running.done():
            addresses |= listening()
            time.sleep(0.05)
    [together] = running.result()
    assert addresses == {"127.0.0.1"}
    assert together["metric_loss"] > 0
    assert {**together, "seconds": 0} == pytest.approx({**alone, "seconds": 0}, rel=1e-4)

    # After one step, Adam's first moment is a tenth of the gradient.
    ours, wanted = load_file(tmp_path / "shared"), load_file(tmp_path / "alone")
    compared = [name for name in wanted if name.endswith("exp_avg") or "running" in name]
    assert len(compared) > 60
    for name in compared:
        assert (ours[name] - wanted[name]).norm() <= 1e-3 * wanted[name].norm() + 1e-6, name
    assert torch.equal(network.trunk.conv1.weight, ours["weights/network.trunk.conv1.weight"])


def test_all_processes_train_on_the_links_of_the_first(pixels, tmp_path):
    """Rounding can make each link differently. Here the second is made to."""
    changes = {"loss.metric": "tests.training.disagreeing:disagreement", "train.epochs": 2}
    training, camera = resolve({**ONE_STEP, **changes}).training, np.arange(6) % 2
    nobody, apart, times = np.full(6, -1), np.empty((0, 2), np.int64), np.full(6, np.nan)
    tracks = Tracks(np.arange(12) // 2, camera, nobody, apart, times, camera)
    locations = tmp_path / "checkpoint", tmp_path / "jobs"
    history = train_in_processes(new_network(training), pixels, tracks, training, *locations)
    assert [row["metric_loss"] for row in history] == [0, 0]


def test_sharded_embedding_gives_the_same_rows(crops, tmp_path):
    entries = [Entry(path, str(path)) for path in sorted(crops.rglob("*.jpg"))[:45]]
    rows, table = read_entries(entries)[0][::-1], ImageTable(tmp_path / "images")
    table.update(rows)
    save_network(new_network(resolve(TINY).training), tmp_path / "model")
    hardware = TrainSettings(device="cpu", processes=2, precision="float32")
    locations = tmp_path / "checkpoints", tmp_path / "jobs/job"
    shared = embed_in_processes(tmp_path / "model", table, rows, hardware, *locations)
    alone = NetworkModel(tmp_path / "model", "cpu", "float32").embed(list(rows.path))
    np.testing.assert_allclose(shared, alone, atol=1e-5)
    assert not list((tmp_path / "jobs").iterdir())


@pytest.mark.slow
def test_a_mistake_in_a_process_comes_back_as_its_message(pixels, tmp_path):
    training = resolve({**ONE_STEP, "train.learning_rate": 1e30, "train.epochs": 5}).training
    with pytest.raises(ReidError, match=r"^The loss became NaN"):
        train_in_processes(
            new_network(training), pixels, LABELS, training, tmp_path / "c", tmp_path / "j"
        )


def test_a_batch_that_cannot_be_shared_is_refused():
    with pytest.raises(ReidError, match="5 processes cannot share a batch of 32"):
        resolve({"train.processes": 5})
