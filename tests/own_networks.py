"""What a user might write."""

from torch import nn

from reid.models.deep.backbones import Backbone


def stage(inputs, outputs, stride):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs), nn.ReLU()
    )


def stages():
    return nn.Sequential(stage(3, 8, 4), stage(8, 16, 4), stage(16, 24, 2))


class NormFirst(nn.Module):
    """Its batch norm is registered after the convolution, and runs before it."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8)

    def forward(self, maps):
        return self.conv(self.norm(maps).relu())


def already_cut():
    return Backbone(stage(3, 8, 8), NormFirst())


def pull_together(x, positive, negative, margin):
    return ((x[:, None] - x).square().mean(2) * positive).sum(1)
