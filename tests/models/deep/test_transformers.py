"""A plain vision transformer in two branches, against timm's own forward pass."""

import pytest
import timm
import torch
from safetensors.torch import save_file

from reid.errors import ReidError
from reid.models.deep.backbones import build_backbone
from reid.models.deep.backbones.transformer import unfuse_attention
from reid.models.deep.network import TwoBranch
from reid.models.deep.weights import new_network
from reid.settings.loading import resolve
from reid.settings.network import NetworkSettings
from tests.workspaces import TINY

SMALL = {"height": 64, "width": 48, "stripes": 2, "dim": 0, "pooling": "class_token"}
# Registers and no position for the class token; norms on queries and keys; a norm at the start.
DESIGNS = [{}, {"reg_tokens": 2, "no_embed_class": True}, {"qk_norm": True}, {"pre_norm": True}]


def plain_vit(**design):
    torch.manual_seed(0)
    options = {
        "img_size": (64, 48),
        "embed_dim": 32,
        "depth": 4,
        "num_heads": 2,
        "init_values": 0.5,
    }
    vit = timm.models.VisionTransformer(**options, **design)
    for weight in vit.parameters():  # As they start, attention is uniform and the class token zero.
        weight.data += 0.2 * torch.randn_like(weight)
    return vit.eval()


@pytest.fixture
def cut(monkeypatch):
    def cut(design, **settings):
        monkeypatch.setattr("tests.own_networks.vit", lambda: plain_vit(**design), raising=False)
        return NetworkSettings(backbone="tests.own_networks:vit", **SMALL | settings)

    return cut


@pytest.mark.parametrize("design", DESIGNS, ids=str)
def test_the_trunk_gives_timms_tokens(cut, design):
    whole, images = plain_vit(**design), torch.randn(2, 3, 64, 48)
    [wanted] = whole.forward_intermediates(images, [2], intermediates_only=True)
    trunk = build_backbone(cut(design, pooling="average")).trunk
    unfuse_attention(trunk)
    torch.testing.assert_close(trunk(images), wanted, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("design", [d for d in DESIGNS if "reg_tokens" not in d], ids=str)
def test_the_global_branch_gives_timms_class_token(cut, design):
    backbone, images = build_backbone(cut(design)), torch.randn(2, 3, 64, 48)
    token = backbone.last_stage(backbone.trunk(images)).flatten(1)
    wanted = plain_vit(**design).forward_features(images)[:, 0]
    torch.testing.assert_close(token, wanted, atol=1e-4, rtol=1e-4)


def test_a_stripes_class_token_attends_to_that_stripe_alone(cut):
    local = TwoBranch(cut({})).eval().branches[1]
    maps = torch.randn(2, 32, 4, 4)
    changed = maps.clone()
    changed[:, :, 2:, 1:] = torch.randn(2, 32, 2, 3)
    same = local(maps)[1] == local(changed)[1]
    assert same[:, :32].all() and not same[:, 32:].any()


def test_dropped_patches_stay_in_their_rows_and_only_training_drops_any(cut):
    network, images = TwoBranch(cut({}, pooling="average")), torch.randn(8, 3, 64, 48)
    network.trunk.vit.blocks = torch.nn.Identity()
    network.keep_patches(0.67)
    kept, everything = network.trunk(images), network.eval().trunk(images)
    assert (kept.shape[2:], everything.shape[2:]) == ((4, 2), (4, 3))
    found = (kept[..., None] == everything[:, :, :, None]).all(1)  # (images, rows, kept, all)
    assert (found.sum(3) == 1).all() and found.sum(2).max() == 1
    assert len(found.any(2).flatten(0, 1).unique(dim=0)) == 3


def test_smaller_images_are_whole_patches(cut):
    network = TwoBranch(cut({}, stripes=1))
    assert network.smaller_input(0.7) == (48, 32)
    assert network(torch.zeros(2, 48, 32, 3))[0][1].shape == (2, 32)


def test_each_block_lies_one_deeper_than_the_next(cut):
    network = TwoBranch(cut({}))
    vit, depths = network.trunk.vit, network.depths()
    weights = [vit.pos_embed, *(block.attn.qkv.weight for block in vit.blocks)]
    assert [depths[weight] for weight in weights] == [4, 3, 2, 1]
    assert set(depths) == set(network.trunk.parameters())


def test_a_class_token_needs_a_transformer_that_has_one():
    with pytest.raises(ReidError, match="needs a plain vision transformer, and tiny is none"):
        TwoBranch(NetworkSettings(backbone="tiny", **SMALL))


def test_a_repository_that_has_only_open_clips_file_is_read(tmp_path, monkeypatch):
    cached = tmp_path / "models--timm--only_clip"
    (file := cached / "snapshots/abc/open_clip_model.safetensors").parent.mkdir(parents=True)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("abc")
    weights = timm.create_model("test_vit", num_classes=0).state_dict()
    save_file({f"visual.trunk.{name}": value for name, value in weights.items()}, file)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    changes = {**TINY, "network.backbone": "test_vit", "train.weights": "timm/only_clip"}
    network = new_network(resolve(changes).training)
    assert network.trunk.vit.cls_token.equal(weights["cls_token"])
