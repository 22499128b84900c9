import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from reid.models.deep.network import TwoBranch
from reid.models.deep.small_maps import (
    SmallMapConv,
    convolve_by_taps,
    skip_padding,
    widen_narrow_maps,
)
from reid.settings.network import NetworkSettings
from reid.settings.training import TrainSettings
from reid.training.optimizer import Updater


@pytest.mark.parametrize("stride", [(1, 1), (2, 2), (1, 2)])
@pytest.mark.parametrize("size", [(1, 1), (1, 2), (2, 4), (3, 1), (5, 3), (8, 4)])
def test_taps_give_the_values_and_gradients_of_a_convolution(size, stride):
    torch.manual_seed(0)
    maps = torch.randn(3, 5, *size, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(7, 5, 3, 3, dtype=torch.float64, requires_grad=True)

    ours, theirs = convolve_by_taps(maps, weight, stride), F.conv2d(maps, weight, None, stride, 1)

    torch.testing.assert_close(ours, theirs)
    upstream = torch.randn_like(theirs)
    gradients = [torch.autograd.grad(out, (maps, weight), upstream) for out in (ours, theirs)]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("backbone", ["resnet16", "resnet50"])
def test_skipping_padding_leaves_the_network_as_it_is(backbone):
    torch.manual_seed(0)
    plain = TwoBranch(NetworkSettings(backbone=backbone, height=64, width=32, stripes=2)).double()
    skip_padding(fast := copy.deepcopy(plain))
    pixels = 255 * torch.rand(4, 64, 32, 3, dtype=torch.float64)

    torch.testing.assert_close(_last_maps(fast, pixels), _last_maps(plain, pixels))
    assert any(isinstance(module, SmallMapConv) for module in fast.modules())
    assert fast.state_dict().keys() == plain.state_dict().keys()


@pytest.mark.parametrize(
    "unusual",
    [{"groups": 2}, {"dilation": 2}, {"padding": 0}, {"padding_mode": "reflect"}, {"bias": False}],
)
def test_skipping_padding_changes_no_unusual_convolution(unusual):
    conv, maps = nn.Conv2d(4, 512, 3, **{"padding": 1, **unusual}), torch.randn(2, 4, 5, 5)
    wanted = conv(maps)
    skip_padding(conv)
    torch.testing.assert_close(conv(maps), wanted)


def _last_maps(network, pixels):
    return network.branches[0].layer4(network.trunk(pixels.permute(0, 3, 1, 2)))


def test_the_optimiser_takes_the_steps_of_plain_adamw():
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Tanh(), nn.Conv2d(4, 2, 1))
    ours = copy.deepcopy(plain).to(memory_format=torch.channels_last)
    settings = TrainSettings(optimizer="adamw", learning_rate=0.1, weight_decay=0.05)
    updater = Updater(ours, dict.fromkeys(ours[2].parameters(), 3), settings, torch.float32)
    groups = [{"params": plain[0].parameters()}, {"params": plain[2].parameters(), "lr": 0.3}]
    reference = torch.optim.AdamW(groups, 0.1, weight_decay=0.05)

    for batch in torch.randn(3, 2, 3, 5, 5):
        updater.step(ours(batch).square().sum(), 0.1)
        reference.zero_grad()
        plain(batch).square().sum().backward()
        reference.step()

    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


def test_gradients_are_clipped_and_biases_have_their_own_rate_and_no_decay():
    layer = nn.Linear(3, 1)
    weight, bias = layer.weight.clone(), layer.bias.clone()
    settings = TrainSettings(optimizer="sgd", weight_decay=0.5, clip_norm=1, bias_rate_factor=4)
    Updater(layer, {}, settings, torch.float16).step(layer(torch.ones(3)).sum(), 0.1)
    torch.testing.assert_close(layer.weight, weight - 0.1 * (0.5 + 0.5 * weight))
    torch.testing.assert_close(layer.bias, bias - 0.4 * 0.5)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_in_float16_a_step_that_overflows_is_skipped(optimizer, monkeypatch):
    # Memory that is left uninitialised would then be NaN.
    monkeypatch.setattr(torch, "empty_like", lambda like: torch.full_like(like, torch.nan))
    layer, settings = nn.Linear(2, 1), TrainSettings(optimizer=optimizer, weight_decay=0)
    updater, before = Updater(layer, {}, settings, torch.float16), layer.weight.clone()
    updater.step(layer(torch.full((2,), 1e38)).sum(), 0.1)
    assert layer.weight.equal(before)
    updater.step(layer(torch.ones(2)).sum(), 0.1)
    torch.testing.assert_close(layer.weight, before - 0.1)


@pytest.mark.parametrize("kernel", [3, 7])
@pytest.mark.parametrize(("size", "stride"), [((1, 1), 2), ((2, 1), 2), ((4, 2), 2), ((2, 2), 4)])
def test_narrow_maps_get_the_right_output_and_gradient_in_bfloat16(size, stride, kernel):
    conv = nn.Conv2d(64, 128, kernel, stride, kernel // 2).to(memory_format=torch.channels_last)
    maps = torch.randn(32, 64, *size).contiguous(memory_format=torch.channels_last)

    def results():
        output = conv(maps).float()
        return output, *torch.autograd.grad(output.square().sum(), conv.weight)

    plain = results()
    widen_narrow_maps(conv)
    with torch.autocast("cpu", torch.bfloat16):
        for got, wanted in zip(results(), plain, strict=True):
            assert got.shape == wanted.shape and (got - wanted).norm() < 0.02 * wanted.norm()
