"""A device that is not the CPU and yet computes, so that placement is tested without a GPU.

An operation that mixes its tensors with the CPU's raises, as it would on a GPU. Registering it
changes torch for good, so this runs as a program: every recipe trains, resumes and embeds there.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from reid.data.tracks import Tracks
from reid.models.deep import model
from reid.models.deep.weights import new_network
from reid.settings.loading import resolve
from reid.settings.recipes import RECIPES
from reid.training import loop

aten = torch.ops.aten
COPIES = {aten.copy_.default, aten._to_copy.default}
INDEXING = {aten.index.Tensor, aten.index_put_.default, aten._index_put_impl_.default}
# Each recipe's own settings, on a network of its kind that is small enough for a test.
CONVOLUTIONAL = {"network.backbone": "tiny", "network.height": 96, "network.stripes": 2}
TRANSFORMER = {"network.backbone": "vit_tiny_patch16_224", "network.height": 64}
SHORT = {"network.width": 32, "train.epochs": 2, "train.people_per_batch": 2}
SHORT |= {"train.weights": "random", "train.precision": "float32", "train.checkpoint_minutes": 0}


class Elsewhere(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        layout = values.shape, values.stride(), values.storage_offset()
        self = torch.Tensor._make_wrapper_subclass(
            cls, *layout, dtype=values.dtype, device="pretend:0"
        )
        self.on_cpu = values
        return self

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return compute(operation, args, kwargs or {})


class Pretending(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return compute(operation, args, kwargs or {})


def compute(operation, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    reads_elsewhere = any(isinstance(tensor, Elsewhere) for tensor in tensors)
    reads_cpu = any(not isinstance(tensor, Elsewhere) and tensor.ndim for tensor in tensors)
    target = kwargs.get("device")
    ends_elsewhere = torch.device(target).type == "pretend" if target else reads_elsewhere
    if not reads_elsewhere and not ends_elsewhere:
        return operation(*args, **kwargs)
    may_mix = operation in COPIES or (operation in INDEXING and isinstance(args[0], Elsewhere))
    if reads_elsewhere and reads_cpu and not may_mix:
        raise RuntimeError(f"{operation} mixes devices")
    if operation is aten.convolution_overrideable.default:
        operation = aten.convolution.default
    if operation is aten.convolution_backward_overrideable.default:
        operation, args = aten.convolution_backward.default, (*args[:3], [len(args[2])], *args[3:])
    bare_args, bare_kwargs = tree_map(lambda leaf: getattr(leaf, "on_cpu", leaf), (args, kwargs))
    result = operation(*bare_args, **bare_kwargs | ({"device": "cpu"} if target else {}))
    schema = operation._schema
    if schema.is_mutable and schema.returns and schema.returns[0].alias_info:
        return kwargs.get("out", args[0])
    if not ends_elsewhere:
        return result
    return tree_map(lambda leaf: Elsewhere(leaf) if torch.is_tensor(leaf) else leaf, result)


def register():
    _setup_privateuseone_for_python_backend("pretend")
    torch.pretend.get_amp_supported_dtype = lambda: [torch.bfloat16, torch.float16]
    torch.pretend.manual_seed_all = lambda seed: None
    torch.pretend._is_in_bad_fork = lambda: False
    torch.autograd.set_multithreading_enabled(False)
    torch.inference_mode = torch.no_grad
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    loop.choose_device = model.choose_device = lambda name: torch.device("pretend:0")


def train_resume_and_embed(recipe, folder):
    transformer = resolve({"recipe": recipe}).network.pooling == "class_token"
    changes = {"recipe": recipe, **(TRANSFORMER if transformer else CONVOLUTIONAL), **SHORT}
    training = resolve(changes).training
    size = (8, training.network.height, training.network.width, 3)
    pixels = np.random.default_rng(0).integers(256, size=size, dtype=np.uint8)
    known = np.arange(8) // 2
    if training.loss.classifier == "proxies":
        camera, nobody, apart = np.arange(4) % 2, np.full(4, -1), np.empty((0, 2), np.int64)
        known = Tracks(known, camera, nobody, apart, np.full(4, np.nan), camera)
    for pause_at, epochs in ((0, 1), (np.inf, 2)):
        network = new_network(training)
        history = loop.train(network, pixels, known, training, folder / "c", pause_at=pause_at)
        assert len(history) == epochs and network.mean.device.type == "pretend"
    model.save_network(network, folder / "model")
    vectors = model.NetworkModel(folder / "model", precision="float32").embed(list(pixels))
    assert len(vectors) == 8 and np.isfinite(vectors).all()


if __name__ == "__main__":
    register()
    with Pretending():
        try:
            torch.ones(2, device="pretend:0") + torch.ones(2)
        except RuntimeError as error:
            print(error)
        for name in RECIPES:
            train_resume_and_embed(name, Path(sys.argv[1], name))
            print(name)
