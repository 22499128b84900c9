import copy
import time

import numpy as np
import psutil
import pytest
import torch
from torch._subclasses import FakeTensorMode

from reid.data.images import decode_all
from reid.data.labels import Labels
from reid.data.tracks import Tracks
from reid.errors import ReidError
from reid.evaluation.ranking import rank_embeddings
from reid.models.deep.model import NetworkModel, load_network, save_network
from reid.models.deep.pooling import POOLINGS
from reid.models.deep.weights import new_network
from reid.settings.loading import resolve
from reid.training.augment import DRAWS
from reid.training.distributed.world import ONE_PROCESS
from reid.training.loop import train
from reid.training.losses import METRIC_LOSSES
from reid.training.objectives.labelled import LabelledObjective
from reid.training.step import Step
from tests.training.devices import COMPILING_DEVICES, DEVICES
from tests.workspaces import TINY


@pytest.fixture(scope="module")
def files(crops):
    return [path.read_bytes() for path in sorted(crops.rglob("*.jpg"))]


def trained(files, changes=None, images=64, known=None, **options):
    training = resolve({**TINY, "train.device": "cpu", **(changes or {})}).training
    network = new_network(training)
    pixels = decode_all(files[:images], (training.network.height, training.network.width))
    return network, train(network, pixels, known or np.arange(images) // 4, training, **options)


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
    def stop_after_two(history, groups):
        if len(history) == 2:
            raise KeyboardInterrupt

    changes, checkpoint = {"train.epochs": 4, "train.device": device}, tmp_path / "c.safetensors"
    with pytest.raises(KeyboardInterrupt):
        trained(files, changes, checkpoint=checkpoint, after_epoch=stop_after_two)
    epochs = []
    resumed, _ = trained(
        files, changes, checkpoint=checkpoint, after_epoch=lambda h, _: epochs.append(len(h))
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
        ({"network.last_stride": 1, "network.pooling": "gem", "loss.bn_neck": True}, 96),
        ({"train.optimizer": "sgd", "loss.classifier": "linear", "loss.metric": "adaptive"}, 96),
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
    changes = {"train.epochs": 2, "train.people_per_batch": 2, "train.device": "cpu"}
    training = resolve({"recipe": "paper", **changes}).training
    network = new_network(training)
    before = network.trunk.conv1.weight.clone()
    history = train(network, decode_all(files[:8], (384, 128)), np.arange(8) // 4, training)
    assert history[1]["cross_entropy"] < history[0]["cross_entropy"]
    assert not network.trunk.conv1.weight.equal(before)
    assert network.eval().embed(torch.zeros(1, 384, 128, 3)).shape == (1, 1792)


@pytest.mark.parametrize(("recipe", "length"), [("quick", 3 * 384), ("strong", 3 * 768)])
def test_the_transformer_recipes_take_real_steps_that_spare_the_early_blocks(files, recipe, length):
    changes = {"train.epochs": 4, "train.people_per_batch": 2, "train.images_per_person": 2}
    training = resolve({"recipe": recipe, "train.device": "cpu", **changes}).training
    network, size = new_network(training), (training.network.height, training.network.width)
    before = copy.deepcopy(vit := network.trunk.vit)
    history = train(network, decode_all(files[2:6], size), np.arange(4) // 2, training)
    assert history[-1]["cross_entropy"] < history[0]["cross_entropy"]
    early, late = (
        (vit.blocks[n].mlp.fc1.weight - before.blocks[n].mlp.fc1.weight).norm() for n in (4, 10)
    )
    assert vit.pos_embed.equal(before.pos_embed) and 0 < early < 0.7 * late
    assert network.eval().embed(torch.zeros(1, *size, 3)).shape == (1, length)


@pytest.mark.parametrize("metric", METRIC_LOSSES)
def test_a_step_reads_no_value_back_to_the_host(metric, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)  # Take the paths that a GPU takes.
    training = resolve({**TINY, "augment.jitter": 0.1, "loss.metric": metric}).training
    network = new_network(training)
    objective = LabelledObjective(training.loss, network.heads, network.dim, np.arange(4))
    step = Step(network, objective, training.augment, torch.bfloat16, ONE_PROCESS)
    # These tensors have no values, so reading one is an error.
    with FakeTensorMode(allow_non_fake_inputs=True):
        pixels = torch.zeros(8, 64, 32, 3, dtype=torch.uint8)
        loss, *_ = step(pixels, torch.rand(8, DRAWS), torch.arange(8) // 2, torch.tensor(0.3))
    assert loss.shape == () and loss.requires_grad


@pytest.mark.parametrize("device", COMPILING_DEVICES)
@pytest.mark.parametrize("classifier", ["linear", "proxies"])
def test_a_compiled_step_moves_the_weights_like_an_eager_one(files, device, classifier):
    changes = {"train.device": device, "train.precision": "float32", "loss.classifier": classifier}
    changes |= {"train.optimizer": "sgd", "train.learning_rate": 1e-4, "train.epochs": 2}
    person, camera = divmod(np.arange(32), 2)
    apart, times = np.empty((0, 2), np.int64), np.full(32, np.nan)
    tracks = Tracks(np.arange(64) // 2, camera, person, apart, times, camera)
    known = tracks if classifier == "proxies" else None
    start = new_network(resolve({**TINY, **changes}).training).trunk.conv1.weight
    eager, compiled = (
        trained(files, {**changes, "train.compile": on}, known=known)[0].trunk.conv1.weight.cpu()
        for on in (False, True)
    )
    assert (compiled - eager).norm() < 0.2 * (eager - start).norm()


@pytest.mark.parametrize("device", COMPILING_DEVICES)
@pytest.mark.parametrize("pooling", POOLINGS)
def test_a_compiled_step_trains_in_bfloat16(files, device, pooling):
    changes = {"train.device": device, "train.precision": "bfloat16", "train.compile": True}
    if pooling == "class_token":
        changes |= {"network.backbone": "test_vit", "train.weights": "random"}
    network, history = trained(files, {**changes, "network.pooling": pooling, "train.epochs": 8})
    assert history[-1]["loss"] < history[0]["loss"]
    assert all(weight.isfinite().all() for weight in network.parameters())


@pytest.mark.parametrize("device", DEVICES)
def test_float16_trains_and_resumes(files, tmp_path, device):
    changes = {"train.device": device, "train.precision": "float16", "train.epochs": 4}
    options = {"images": 32, "checkpoint": tmp_path / "c.safetensors"}
    assert len(trained(files, changes, pause_at=time.monotonic(), **options)[1]) == 1
    _, history = trained(files, changes, **options)
    assert len(history) == 4 and history[-1]["loss"] < history[0]["loss"]


@pytest.mark.parametrize(("minutes", "saved"), [(0, [True] * 3), (60, [False, False, True])])
def test_checkpoints_follow_the_clock_and_the_end(files, tmp_path, minutes, saved):
    path, seen = tmp_path / "c.safetensors", []
    changes = {"train.checkpoint_minutes": minutes}
    trained(files, changes, checkpoint=path, after_epoch=lambda *_: seen.append(path.exists()))
    assert seen == saved


def test_training_starts_on_smaller_images(files):
    changes = {"train.small_share": 0.5, "train.small_scale": 0.5, "train.epochs": 2}
    changes |= {"network.height": 128, "network.width": 96}
    training, sizes = resolve({**TINY, **changes}).training, []
    network = new_network(training)
    network.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].shape[1:3]))
    train(network, decode_all(files[:64], (128, 96)), np.arange(64) // 4, training)
    assert sizes == [(64, 48)] * 2 + [(128, 96)] * 2


def test_frozen_layers_keep_their_weights_and_adapt_their_statistics(files):
    before = new_network(resolve(TINY).training).trunk.state_dict()
    after = trained(files, {"train.frozen_layers": 2})[0].trunk.state_dict()
    changed = {name for name in before if not before[name].equal(after[name])}
    assert {name.split(".")[0] for name in changed if "weight" in name} == {"layer2", "layer3"}
    assert "bn1.running_mean" in changed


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
        trained(files[:1] * 64, {f"augment.{k}": 0 for k in ("flip", "shift", "erase", "jitter")})


def test_a_time_budget_cuts_training_short(files):
    _, history = trained(files, {"train.epochs": 10**6, "train.budget_minutes": 1e-9})
    assert len(history) == 1 and history[0]["done"] == 1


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
    np.testing.assert_allclose(model.embed(files[37:38])[0], together[37], atol=0.01)
