import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import save_file
from torch._subclasses import FakeTensorMode

from reid.data.images import decode_all
from reid.deep.augment import DRAWS
from reid.deep.device import choose_device
from reid.deep.export import export_onnx
from reid.deep.losses import METRIC_LOSSES
from reid.deep.model import NetworkModel, load_network, save_network
from reid.deep.network import BACKBONES
from reid.deep.step import Step
from reid.deep.team import ALONE
from reid.deep.trainer import train
from reid.deep.weights import new_network
from reid.errors import ReidError
from reid.retrieval.labels import Labels
from reid.retrieval.ranking import rank_embeddings
from reid.settings.loading import resolve
from tests.workspaces import TINY

no_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=[pytest.mark.cuda, no_gpu])]


@pytest.fixture(scope="module")
def files(crops):
    return [path.read_bytes() for path in sorted(crops.rglob("*.jpg"))]


def trained(files, changes=None, images=64, **options):
    training = resolve({**TINY, "train.device": "cpu", **(changes or {})}).training
    network = new_network(training)
    pixels = decode_all(files[:images], (training.network.height, training.network.width))
    return network, train(network, pixels, np.arange(images) // 4, training, **options)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_training_helps_on_new_people(files, tmp_path, device, precision):
    labels, scores = Labels(np.arange(80) // 4, np.arange(80) // 2), []
    for epochs in (0, 15):
        changes = {"train.epochs": epochs, "train.device": device, "train.precision": precision}
        save_network(trained(files, changes, images=160)[0], tmp_path)
        x = NetworkModel(tmp_path, device, precision).embed(files[160:])
        scores.append(rank_embeddings(x, x, labels, labels).ap.mean())
    assert scores[1] > scores[0] + 0.1


@pytest.mark.parametrize("device", DEVICES)
def test_a_resumed_run_ends_with_the_same_weights(files, tmp_path, device):
    def stop_after_two(history):
        if len(history) == 2:
            raise KeyboardInterrupt

    changes, checkpoint = {"train.epochs": 4, "train.device": device}, tmp_path / "c.safetensors"
    with pytest.raises(KeyboardInterrupt):
        trained(files, changes, checkpoint=checkpoint, after_epoch=stop_after_two)
    epochs = []
    resumed, _ = trained(
        files, changes, checkpoint=checkpoint, after_epoch=lambda h: epochs.append(len(h))
    )
    assert epochs == [3, 4]
    tolerance = 0 if device == "cpu" else 0.05
    wanted = trained(files, changes)[0].state_dict()
    torch.testing.assert_close(resumed.state_dict(), wanted, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    ("changes", "length"),
    [
        ({"network.branches": "global", "loss.metric": "top_heavy"}, 32),
        ({"network.branches": "local", "network.stripes": 4, "loss.metric": "trihard"}, 128),
        ({"network.branches": "plain", "loss.metric": "none"}, 128),
        (
            {"network.branches": "plain", "loss.metric": "triplet", "loss.cross_entropy_weight": 0},
            128,
        ),
        ({"recipe": "strong"}, 96),
    ],
)
def test_each_ablation_trains(files, changes, length):
    network, history = trained(files, {**changes, "train.epochs": 8, "augment.erase": 0})
    assert history[-1]["loss"] < history[0]["loss"]
    assert network.eval().embed(torch.zeros(1, 64, 32, 3)).shape == (1, length)


def test_stripes_are_cut_before_layer4():
    local = new_network(resolve(TINY).training).eval().branches[1]
    maps = torch.rand(2, 64, 4, 2)
    changed = torch.cat([maps[:, :, :2], maps[:, :, 2:] + 1], 2)
    same = local(maps)[1] == local(changed)[1]
    assert same[:, :32].all() and not same[:, 32:].any()


def test_the_paper_recipe_takes_real_steps_at_full_size(files):
    training = resolve({"recipe": "paper", "train.epochs": 2, "train.device": "cpu"}).training
    network = new_network(training)
    before = network.trunk.conv1.weight.clone()
    history = train(network, decode_all(files[:48], (384, 128)), np.arange(48) // 4, training)
    assert history[1]["cross_entropy"] < history[0]["cross_entropy"]
    assert not network.trunk.conv1.weight.equal(before)
    assert network.eval().embed(torch.zeros(1, 384, 128, 3)).shape == (1, 1792)


@pytest.mark.parametrize("metric", METRIC_LOSSES)
def test_a_step_reads_no_value_back_to_the_host(metric, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)  # Take the paths that a GPU takes.
    training = resolve({**TINY, "recipe": "strong", "loss.metric": metric}).training
    step = Step(new_network(training), training, 4, True, ALONE)
    # These tensors have no values, so reading one is an error.
    with FakeTensorMode(allow_non_fake_inputs=True):
        pixels = torch.zeros(8, 64, 32, 3, dtype=torch.uint8)
        loss, _ = step(pixels, torch.rand(8, DRAWS), torch.arange(8) // 2, torch.tensor(0.3))
    assert loss.shape == () and loss.requires_grad


@pytest.mark.parametrize("device", [pytest.param("cpu", marks=pytest.mark.slow), DEVICES[1]])
def test_a_compiled_step_trains_like_an_eager_one(files, device):
    changes = {"train.device": device, "train.precision": "float32", "train.learning_rate": 1e-4}
    eager, compiled = (
        [row["loss"] for row in trained(files, {**changes, "train.compile": on})[1]]
        for on in (False, True)
    )
    assert compiled == pytest.approx(eager, rel=0.02)


def test_the_decoded_images_need_not_fit_in_memory(tmp_path):
    shape = (2 * psutil.virtual_memory().total // (3 * 2**20), 1024, 1024, 3)
    pixels = np.lib.format.open_memmap(tmp_path / "sparse.npy", "w+", np.uint8, shape)
    changes = {"train.people_per_batch": 2, "train.images_per_person": 2, "train.epochs": 1}
    training = resolve({**TINY, **changes, "train.budget_minutes": 1e-9}).training
    [row] = train(new_network(training), pixels, np.arange(len(pixels)) % 4, training)
    assert row["loss"] > 0


def test_nan_and_collapse_fail_with_their_cause(files):
    with pytest.raises(ReidError, match="NaN"):
        trained(files, {"train.learning_rate": 1e30})
    with pytest.raises(ReidError, match="collapsed"):
        trained(files[:1] * 64, {"augment.flip": 0, "augment.shift": 0, "augment.erase": 0})


def test_a_time_budget_cuts_training_short(files):
    _, history = trained(files, {"train.epochs": 10**6, "train.budget_minutes": 1e-9})
    assert len(history) == 1


def test_weights_that_are_missing_or_wrong_are_an_error(tmp_path):
    save_file(BACKBONES["tiny"]().state_dict(), tmp_path / "tiny.safetensors")
    for name in ("tiny.safetensors", "absent.safetensors"):
        with pytest.raises(ReidError, match="does not hold the weights of a resnet18"):
            new_network(resolve({"train.weights": str(tmp_path / name)}).training)
    with pytest.raises(ReidError, match="could not be downloaded"):
        new_network(resolve({"train.weights": "not a repository"}).training)


def test_a_named_device_that_is_missing_is_an_error():
    with pytest.raises(ReidError, match="cuda:99 is not on this machine"):
        choose_device("cuda:99")


@pytest.fixture(scope="module")
def folder(files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    save_network(trained(files, {"network.normalise": True})[0], folder)
    return folder


@pytest.mark.parametrize("device", DEVICES)
def test_the_tuned_path_agrees_with_plain_pytorch_and_with_itself(files, folder, device):
    model, pixels = NetworkModel(folder, device), torch.tensor(decode_all(files[:40], (64, 32)))
    together, plain = model.embed(files[:40]), load_network(folder).embed(pixels).detach().numpy()
    assert np.linalg.norm(together - plain, axis=1).max() < 0.05
    np.testing.assert_allclose(model.embed(files[37:38])[0], together[37], atol=1e-6)


def test_onnx_gives_the_vectors_of_real_images(files, folder, tmp_path):
    import onnxruntime

    export_onnx(folder, tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    [got] = session.run(None, {"pixels": decode_all(files[:3], (64, 32))})
    np.testing.assert_allclose(
        got, NetworkModel(folder, "cpu", "float32").embed(files[:3]), atol=1e-4
    )
