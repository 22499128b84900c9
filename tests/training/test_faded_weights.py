import torch
from torch import nn

from reid.models.deep.faded_weights import zero_faded
from reid.models.deep.model import load_network, save_network
from reid.models.deep.network import TwoBranch
from reid.settings.network import NetworkSettings
from reid.settings.training import TrainSettings
from reid.training.optimizer import Updater


def _products_are_normal(weights):
    sizes = weights.detach().double().abs()
    return bool((sizes[sizes > 0] ** 2 > torch.finfo(torch.float32).tiny).all())


def test_a_dead_weight_decays_to_zero_and_the_others_take_the_steps_of_plain_adam():
    s, inputs = TrainSettings(), torch.tensor([0.0, 1.0, -2.0])
    plain, ours = nn.Linear(3, 1, bias=False), nn.Linear(3, 1, bias=False)
    for layer in (plain, ours):
        layer.weight.data = torch.tensor([[1e-3, 0.5, 1e-9]])
    reference = torch.optim.Adam(plain.parameters(), s.learning_rate, weight_decay=s.weight_decay)
    updater = Updater(ours, {}, s, torch.float32)

    for _ in range(1000):
        updater.step(ours(inputs).square().sum(), s.learning_rate)
        assert _products_are_normal(ours.weight)
        reference.zero_grad()
        plain(inputs).square().sum().backward()
        reference.step()

    assert not _products_are_normal(plain.weight)
    assert ours.weight[0, 0] == 0
    torch.testing.assert_close(ours.weight, plain.weight)


def test_a_model_saved_with_faded_weights_loads_without_them_and_embeds_the_same(tmp_path):
    torch.manual_seed(0)
    saved = TwoBranch(NetworkSettings(backbone="resnet16", height=64, width=32, stripes=2)).eval()
    saved.trunk.conv1.weight.data[:4] *= 1e-30
    save_network(saved, tmp_path)

    loaded, pixels = load_network(tmp_path), 255 * torch.rand(2, 64, 32, 3)

    assert all(_products_are_normal(weight) for weight in loaded.parameters())
    torch.testing.assert_close(loaded.embed(pixels), saved.embed(pixels))


def test_weights_that_have_diverged_are_not_hidden_and_whole_numbers_are_left():
    diverged, whole = torch.tensor([torch.nan, torch.inf, -1e-20] * 20), torch.arange(3)
    zero_faded([diverged, whole])
    wanted = torch.tensor([torch.nan, torch.inf, 0] * 20)
    torch.testing.assert_close(diverged, wanted, rtol=0, atol=0, equal_nan=True)
    assert whole.tolist() == [0, 1, 2]
