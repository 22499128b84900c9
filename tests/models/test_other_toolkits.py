"""Other toolkits' ONNX files and checkpoints, scored as those toolkits would."""

import numpy as np
import pytest
import torch
from ruamel.yaml import YAML
from torch import nn
from torch.nn import functional as F

from reid import api
from reid.data.images import IMAGENET_MEAN, IMAGENET_STD, decode_all
from reid.errors import ReidError
from reid.models import open_model
from reid.models.deep.backbones.resnet import RESNETS
from reid.models.deep.weights import new_network
from reid.models.onnx_model import OnnxModel
from reid.search import building
from reid.settings.loading import flatten, resolve
from reid.storage.digests import file_digest
from tests.layouts import drawn
from tests.workspaces import run

MEAN, STD = (torch.tensor(values).view(1, 3, 1, 1) for values in (IMAGENET_MEAN, IMAGENET_STD))
# What each graph does to its input before the first layer.
INSIDE = {
    "rgb-imagenet": lambda x: x,
    "bgr-imagenet": lambda x: x.flip(1),
    "rgb-255": lambda x: (x - 255 * MEAN) / (255 * STD),
    "bgr-255": lambda x: (x[:, [2, 1, 0]] / 255 - MEAN) / STD,
    "rgb-1": lambda x: (x - MEAN) / STD,
}


@pytest.fixture(scope="module")
def files(crops):
    return [file for file, *_ in drawn(crops)[:4]]


def standardised(files, size=(64, 32)):
    return (torch.tensor(decode_all(files, size)).permute(0, 3, 1, 2) / 255 - MEAN) / STD


class Theirs(nn.Module):
    def __init__(self, before=INSIDE["rgb-imagenet"]):
        super().__init__()
        torch.manual_seed(0)
        self.before, self.layers = before, nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.Flatten())

    def forward(self, images):
        return self.layers(self.before(images))

    def save(self, path):
        torch.onnx.export(self, (torch.zeros(1, 3, 64, 32),), path, dynamo=False)
        return path


def assert_its_true_vectors(path, files):
    wanted = F.normalize(Theirs()(standardised(files))).detach()
    np.testing.assert_allclose(api.load_model(path).embed(files), wanted, atol=1e-4)


@pytest.mark.parametrize("convention", ["rgb-imagenet", "rgb-255", "bgr-255", "rgb-1"])
def test_the_input_is_found_from_the_graph(files, tmp_path, convention):
    assert_its_true_vectors(path := Theirs(INSIDE[convention]).save(tmp_path / "m.onnx"), files)
    assert OnnxModel(path).convention == convention


def test_what_the_graph_does_not_show_is_refused_until_it_is_declared(files, tmp_path):
    model = Theirs()
    with torch.no_grad():  # Standardising and the order of colours, folded into the first layer.
        conv = model.layers[0]
        conv.bias -= (conv.weight * MEAN / STD).sum((1, 2, 3))
        conv.weight.copy_((conv.weight / (255 * STD)).flip(1))
    with pytest.raises(ReidError, match=r"reid declare m\.onnx --takes bgr-255"):
        api.load_model(model.save(tmp_path / "m.onnx"))
    run("reid", "declare", "m.onnx", "--takes", "bgr-255", "-o", "d.onnx", cwd=tmp_path)
    assert_its_true_vectors(tmp_path / "d.onnx", files)


def test_a_gallery_of_the_graphs_plain_vectors_is_still_searched_and_extended_so(
    crops, files, tmp_path
):
    path, gallery = Theirs().save(tmp_path / "m.onnx"), tmp_path / "g.parquet"
    rows = api.embed(files[0].parent, gallery, path).rows
    released = open_model(path, known_as=file_digest(path))
    table = building.embed_rows(rows, api.FeatureTable.read(gallery).protocol, released, str(path))
    np.testing.assert_allclose(
        table.embeddings, Theirs()(standardised(rows.path)).detach(), atol=1e-4
    )
    building.write_gallery(table, gallery)
    api.embed(files[3].parent, gallery, extend=True)
    assert [answer.hits[0].distance < 1e-3 for answer in api.search(files[::3], gallery)] == [
        True
    ] * 2


@pytest.mark.parametrize(
    ("backbone", "neck"),
    [("module.", None), ("backbone.", "heads.bottleneck.0."), ("base.", "bottleneck.")],
)
def test_a_checkpoint_is_scored_under_the_settings_that_its_refusal_gives(
    files, tmp_path, backbone, neck
):
    resnet, norm = RESNETS["tiny"]().eval(), nn.BatchNorm1d(128).eval()
    resnet.fc = nn.Identity()
    state = resnet.state_dict(prefix=backbone) | {"classifier.weight": torch.zeros(751, 128)}
    if neck:
        for tensor in (norm.weight.data, norm.running_mean, norm.running_var):
            tensor.uniform_(0.1, 2)
        state |= norm.state_dict(prefix=neck)
        resnet.layer4[0].conv1.stride = resnet.layer4[0].downsample[0].stride = (1, 1)
        resnet.fc = norm
    torch.save(state, tmp_path / "theirs.pth")
    changes = {
        "network.backbone": "tiny",
        "train.weights": str(tmp_path / "theirs.pth"),
        "train.epochs": 0,
    }
    with pytest.raises(ReidError, match="heads that are still random") as refusal:
        new_network(resolve(changes).training)
    offered = YAML(typ="safe").load(str(refusal.value).partition("set under ")[2])
    network = new_network(resolve(changes | flatten(offered)).training).eval()
    wanted = resnet(images := standardised(files, (256, 128)))
    torch.testing.assert_close(
        network.embed_standardised(images), F.normalize(wanted) if neck else wanted
    )
