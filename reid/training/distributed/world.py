"""Processes that share each batch, and get the loss and the gradients that one alone would."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch import distributed as dist


@dataclass(frozen=True)
class World:
    """One process's place among all. By default it is the only one."""

    rank: int = 0
    size: int = 1

    def share(self, batches: Tensor) -> Tensor:
        """This process's part of each batch: (steps, N, …) to (steps, N / size, …)."""
        return batches.chunk(self.size, 1)[self.rank]

    def gather(self, rows: Tensor) -> Tensor:
        """Everyone's rows, so that the whole batch is mined."""
        if self.size == 1:
            return rows
        nothing = torch.zeros_like(rows)
        return _sum(torch.cat([rows if n == self.rank else nothing for n in range(self.size)]))

    def follow_first(self, module: nn.Module) -> None:
        """Give every process the first one's buffers."""
        if self.size > 1:
            for buffer in module.buffers():
                dist.broadcast(buffer, 0)

    def longest(self, seconds: float) -> float:
        """The slowest process's time, so that all stop at the same step."""
        if self.size == 1:
            return seconds
        agreed = torch.tensor(seconds)
        dist.all_reduce(agreed, dist.ReduceOp.MAX)
        return float(agreed)

    def synchronised(self, module: nn.Module, device: torch.device) -> nn.Module:
        """The module under DDP, with batch statistics taken over all processes."""
        if self.size == 1:
            return module
        _share_batch_statistics(module, device)
        # Every process computes the same buffers, and an objective's memory may be large.
        return nn.parallel.DistributedDataParallel(module, broadcast_buffers=False)


ONE_PROCESS = World()


def _share_batch_statistics(network: nn.Module, device: torch.device) -> None:
    """PyTorch's own converter would drop the activation that timm's batch norms hold."""
    for name, norm in list(network.named_modules()):
        if not isinstance(norm, nn.BatchNorm1d | nn.BatchNorm2d):
            continue
        shared = nn.SyncBatchNorm.convert_sync_batchnorm(norm)
        after = [shared.get_submodule(child) for child, _ in norm.named_children()]
        if device.type == "cpu":
            shared.__class__ = _CpuSyncBatchNorm
        for layer in after:
            shared.register_forward_hook(lambda _, __, output, layer=layer: layer(output))
        network.set_submodule(name, shared)


class _Sum(torch.autograd.Function):
    """The sum over processes. Gradients are summed too, and DDP's mean divides them again."""

    @staticmethod
    def forward(context: Any, value: Tensor) -> Tensor:
        total = value.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _sum(gradient)


_sum = _Sum.apply


class _CpuSyncBatchNorm(nn.BatchNorm2d):
    """PyTorch's own takes GPU tensors only."""

    def forward(self, input: Tensor) -> Tensor:
        x = input.float().movedim(1, -1)
        rows = x.flatten(0, -2)
        count = len(rows) * dist.get_world_size()
        mean = _sum(rows.sum(0)) / count
        variance = _sum((rows - mean).square().sum(0)) / count
        with torch.no_grad():
            self.get_buffer("running_mean").lerp_(mean, self.momentum or 0)
            self.get_buffer("running_var").lerp_(variance * count / (count - 1), self.momentum or 0)
            self.get_buffer("num_batches_tracked").add_(1)
        y = (x - mean) * (self.weight * (variance + self.eps).rsqrt()) + self.bias
        return y.movedim(-1, 1).to(input.dtype)
