import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from reid.deep.network import TwoBranch
from reid.deep.optimizer import new_optimizer
from reid.deep.settings import NetworkSettings, TrainSettings
from reid.deep.small_maps import convolve_by_taps, skip_padding


@pytest.mark.parametrize("stride", [1, 2])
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


@pytest.mark.parametrize("backbone", ["tiny", "resnet50"])
def test_skipping_padding_leaves_the_network_as_it_is(backbone):
    torch.manual_seed(0)
    plain = TwoBranch(NetworkSettings(backbone=backbone, height=64, width=32, stripes=2)).double()
    skip_padding(fast := copy.deepcopy(plain))
    pixels = 255 * torch.rand(4, 64, 32, 3, dtype=torch.float64)

    torch.testing.assert_close(_last_maps(fast, pixels), _last_maps(plain, pixels))
    assert fast.state_dict().keys() == plain.state_dict().keys()


def _last_maps(network, pixels):
    return network.branches[0].layer4(network.trunk(pixels.permute(0, 3, 1, 2)))


def test_the_optimiser_takes_the_steps_of_plain_adamw():
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Tanh(), nn.Conv2d(4, 2, 1))
    ours = copy.deepcopy(plain).to(memory_format=torch.channels_last)
    settings = TrainSettings(optimizer="adamw", learning_rate=0.1, weight_decay=0.05)
    reference = torch.optim.AdamW(plain.parameters(), 0.1, weight_decay=0.05)
    batches = torch.randn(3, 2, 3, 5, 5)

    for network, optimizer in [(ours, new_optimizer(ours, settings)), (plain, reference)]:
        for batch in batches:
            optimizer.zero_grad()
            network(batch).square().sum().backward()
            optimizer.step()

    torch.testing.assert_close(ours.state_dict(), plain.state_dict())
