import copy
from collections import Counter

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

from reid.data.images import decode_all
from reid.errors import ReidError, TransientError
from reid.models.deep.backbones import build_backbone
from reid.models.deep.backbones.resnet import RESNETS
from reid.models.deep.folding import optimised
from reid.models.deep.model import NetworkModel, save_network
from reid.models.deep.weights import _download, new_network
from reid.settings.loading import resolve
from reid.settings.network import NetworkSettings
from reid.training.distributed.world import _share_batch_statistics
from reid.training.loop import train
from tests.workspaces import TINY

STEADY = {"train.people_per_batch": 4, "train.epochs": 8, "train.learning_rate": 5e-4}
STEADY |= {f"augment.{name}": 0 for name in ("erase", "shift", "flip", "jitter")}
OWN = "tests.own_networks"
CONVOLUTIONAL = ["resnet10t", "mobilenetv3_small_050", "convnext_atto", "regnety_002", "test_nfnet"]


def training_of(changes):
    return resolve({**TINY, "train.device": "cpu", "train.weights": "random", **changes}).training


@pytest.mark.parametrize(
    "changes",
    [
        *({"network.backbone": name} for name in CONVOLUTIONAL),
        {"network.backbone": "resnet10t", "network.last_stride": 1},
        {"network.backbone": "test_vit", "network.drop_path": 0.1, "train.frozen_layers": 2},
        {"network.backbone": f"{OWN}:stages", "loss.metric": f"{OWN}:pull_together"},
        {"network.backbone": f"{OWN}:already_cut"},
    ],
    ids=lambda changes: changes["network.backbone"],
)
def test_it_trains_and_its_optimised_model_embeds_like_its_plain_self(changes, crops, tmp_path):
    training = training_of({**changes, "train.small_share": 0.3, **STEADY})
    files = [path.read_bytes() for path in sorted(crops.rglob("*.jpg"))[:16]]
    network, pixels = new_network(training), decode_all(files, (64, 32))
    history = train(network, pixels, np.arange(16) // 4, training)
    assert history[-1]["loss"] < history[0]["loss"]
    save_network(network, tmp_path)
    wanted = network.eval().embed(torch.tensor(pixels)).detach().numpy()
    np.testing.assert_allclose(
        NetworkModel(tmp_path, "cpu", "float32").embed(files), wanted, atol=1e-4
    )
    np.testing.assert_allclose(NetworkModel(tmp_path, "cpu").embed(files), wanted, atol=0.05)


def test_folding_is_used_where_it_is_exact_and_only_there():
    for backbone, folded in [("tiny", True), (f"{OWN}:already_cut", False)]:
        plain = new_network(training_of({"network.backbone": backbone}))
        plain(255 * torch.rand(4, 64, 32, 3))  # So that the batch norms do something.
        assert (optimised(plain.eval(), on_cpu=True) is not plain) == folded


@pytest.mark.parametrize("name", CONVOLUTIONAL)
def test_trunk_and_last_stage_are_the_whole_timm_network(name):
    whole, images = timm.create_model(name).eval(), torch.randn(2, 3, 64, 32)
    settings = NetworkSettings(backbone=name, height=64, width=32, stripes=2)
    backbone = build_backbone(settings, whole.state_dict())
    maps = backbone.trunk(images)
    assert maps.shape[2:] == (4, 2)
    torch.testing.assert_close(backbone.last_stage(maps), whole.forward_features(images))


def test_a_timm_name_brings_its_own_pretrained_weights(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    changes = {"network.backbone": "resnet18.a1_in1k", "train.weights": "pretrained"}
    network = new_network(training_of(changes))
    published = load_file(_download("timm/resnet18.a1_in1k"))
    assert network.trunk.model.conv1.weight.equal(published["conv1.weight"])
    assert network.branches[1].layer4[1].conv2.weight.equal(published["layer4.1.conv2.weight"])


def test_sharing_batch_statistics_keeps_timms_activations():
    plain, images = timm.create_model("regnety_002"), torch.randn(2, 3, 32, 32)
    _share_batch_statistics(shared := copy.deepcopy(plain), torch.device("cuda"))
    assert any(isinstance(module, torch.nn.SyncBatchNorm) for module in shared.modules())
    torch.testing.assert_close(shared.eval()(images), plain.eval()(images))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network.backbone": "resnt18"}, "Did you mean resnet18"),
        ({"network.backbone": "resnet18.nothing"}, r"timm has: resnet18\.a1_in1k"),
        ({"network.backbone": "swin_tiny_patch4_window7_224"}, "cannot be cut"),
        ({"network.backbone": "test_vit", "network.stripes": 3}, "4 rows, which cannot be cut"),
        ({"network.backbone": f"{OWN}:absent"}, "has no function absent"),
        ({"network.backbone": "resnet50_ibn", "train.weights": "pretrained"}, "to a file"),
    ],
)
def test_a_backbone_that_cannot_serve_is_named(changes, message):
    with pytest.raises(ReidError, match=message):
        new_network(training_of(changes))


def as_torchreid(weights):
    state = {f"module.{k}": v for k, v in weights.items() if not k.startswith("fc.")}
    state["module.classifier.weight"] = torch.zeros(751, 512)
    scheduler = {"milestones": Counter([20, 40])}
    return {"state_dict": state, "epoch": 60, "rank1": np.float32(0.88), "scheduler": scheduler}


def as_fast_reid(weights):
    state = {f"backbone.{k}": v for k, v in weights.items() if not k.startswith("fc.")}
    state |= {"heads.bottleneck.0.weight": torch.ones(512), "pixel_mean": torch.ones(1, 3, 1, 1)}
    return {"model": state, "epoch": 59, "metric": np.float64(0.9)}


@pytest.mark.parametrize(
    ("backbone", "wrap", "name"),
    [
        ("tiny", dict, "r18.pth"),
        ("tiny", as_torchreid, "model.pth.tar-60"),
        ("resnet50_ibn", as_fast_reid, "model_final.pth"),
    ],
)
def test_other_toolkits_checkpoints_are_starting_weights(tmp_path, backbone, wrap, name):
    weights = RESNETS[backbone]().state_dict()
    torch.save(wrap(weights), tmp_path / name)
    changes = {"network.backbone": backbone, "train.weights": str(tmp_path / name)}
    network = new_network(training_of(changes))
    assert network.trunk.conv1.weight.equal(weights["conv1.weight"])
    assert network.branches[1].layer4[0].conv1.weight.equal(weights["layer4.0.conv1.weight"])


class Runs:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_weights_that_are_missing_wrong_or_code_are_a_lasting_error(tmp_path):
    save_file(RESNETS["tiny"]().state_dict(), tmp_path / "tiny.safetensors")
    torch.save({"state_dict": Runs(tmp_path / "ran")}, tmp_path / "code.pth")
    (tmp_path / "text.pth").write_text("not weights")
    for name in ("tiny.safetensors", "absent.safetensors", "absent.pth", "code.pth", "text.pth"):
        for backbone in ("resnet18", "resnet10t"):
            changes = {"network.backbone": backbone, "train.weights": str(tmp_path / name)}
            with pytest.raises(ReidError, match=f"does not hold the weights of a {backbone}"):
                new_network(training_of(changes))
    assert not (tmp_path / "ran").exists()
    with pytest.raises(ReidError, match="could not be downloaded") as caught:
        new_network(training_of({"train.weights": "not a repository"}))
    assert not isinstance(caught.value, TransientError)


@pytest.mark.parametrize(("short", "whole"), [("resnet16", "resnet18"), ("resnet30", "resnet34")])
def test_a_short_last_stage_takes_the_weights_of_the_whole_resnet(short, whole):
    weights = RESNETS[whole]().state_dict()
    (resnet := RESNETS[short]()).load_state_dict(weights)
    kept = {k: w for k, w in weights.items() if not k.startswith(("layer4.1.", "layer4.2."))}
    torch.testing.assert_close(dict(resnet.state_dict()), kept)
