"""What a user might write."""

from onnx import TensorProto, helper
from torch import nn

from reid.models.deep.backbones import Backbone
from reid.models.onnx_inputs import DECLARED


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


def weak_model(path):
    """An ONNX file that sees only a corner of the background, so that any training beats it."""
    images = helper.make_tensor_value_info("images", TensorProto.UINT8, ["batch", 32, 16, 3])
    vectors = helper.make_tensor_value_info("vectors", TensorProto.FLOAT, ["batch", 1, 2, 3])
    numbers = {"starts": [0, 0], "ends": [1, 2], "axes": [1, 2]}
    constants = [helper.make_tensor(n, TensorProto.INT64, [2], v) for n, v in numbers.items()]
    nodes = [
        helper.make_node("Slice", ["images", *numbers], ["corner"]),
        helper.make_node("Cast", ["corner"], ["vectors"], to=TensorProto.FLOAT),
    ]
    graph = helper.make_graph(nodes, "weak", [images], [vectors], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {DECLARED: "rgb-255"})
    path.write_bytes(model.SerializeToString())
    return path
