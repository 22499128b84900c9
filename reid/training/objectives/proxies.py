"""Camera-aware proxies (Wang et al., AAAI 2021), for any mix of people, tracks and bare crops.

Several times in a run, the tracks are linked into groups that are taken for people. A memory keeps
one proxy, a running mean of unit vectors, for each group on each camera. An image's loss has:

    within:  a softmax of its own proxy against the nearest others of its camera
    across:  a softmax of its group's proxies on other cameras against the nearest of other groups
    metric:  the metric loss of the batch, with groups as people

The very nearest proxies of other groups are often the same person, not linked yet. So they are
skipped, unless both are labelled.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from reid.data.tracks import Tracks
from reid.linking.clustering import link_tracks, track_vectors
from reid.settings.training import LossSettings
from reid.settings.user_code import Custom
from reid.training.objectives.base import Branches, Embed, Epoch, Objective

LINKINGS = 16
SCALE, MOMENTUM, WITHIN_WEIGHT = 20, 0.2, 0.5
POSITIVES = 8
# How many of the nearest negatives are taken, and how many of those are skipped.
SAME_CAMERA, OTHER_CAMERAS = (32, 2), (56, 4)
# Linking starts this much stricter than `loss.link_threshold`, because early vectors are poor.
CAUTION = 0.4
ABSENT = -1e4


class ProxyObjective(Objective):
    """There are never more proxies than tracks. Those that are not in use have a group of -1."""

    memory: Tensor
    group: Tensor
    camera: Tensor
    labelled: Tensor
    proxy_of_track: Tensor
    linking: Tensor

    def __init__(
        self,
        settings: LossSettings,
        heads: int,
        dim: int,
        tracks: Tracks,
        custom: Custom | None = None,
    ) -> None:
        super().__init__(settings, custom)
        self.tracks, self.all_labelled = tracks, bool((tracks.person >= 0).all())
        progress = "accuracy" if self.all_labelled else "linked"
        self.curves = ("loss", "cross_entropy", "metric_loss", "active_anchors", progress, "spread")
        self.register_buffer("memory", torch.zeros(len(tracks), heads, dim))
        for name in ("group", "camera", "labelled", "proxy_of_track"):
            self.register_buffer(name, torch.full((len(tracks),), -1))
        self.register_buffer("linking", torch.tensor(-1))

    def start_epoch(self, done: float, embed: Embed, rng: np.random.Generator) -> None:
        # Links are renewed most often early on, when the vectors change fastest.
        due = 0 if self.all_labelled else int(done**0.5 * LINKINGS)
        if due > self.linking:
            self.linking.fill_(due)
            self._link(done, embed, rng)

    def epoch(self) -> Epoch:
        proxies = self.proxy_of_track.cpu().numpy()[self.tracks.of_image]
        groups = self.group.cpu().numpy()[proxies]
        numbers, drawn = np.full(len(groups), -1), groups >= 0
        numbers[drawn] = np.unique(groups[drawn], return_inverse=True)[1]
        return Epoch(numbers, proxies)

    def forward(
        self, branches: Branches, targets: Tensor, margin: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        s = self.settings
        _, heads, dim = self.memory.shape
        vectors = torch.cat([after for _, after in branches], 1).unflatten(1, (heads, dim))
        units = F.normalize(vectors, dim=2)
        with torch.no_grad():
            nearness = units.flatten(1) @ self.memory.flatten(1).T
        same_group = self.group[targets, None] == self.group
        same_camera = self.camera[targets, None] == self.camera
        stranger = ~same_group & (self.group >= 0)
        sure = (self.labelled[targets, None] > 0) & (self.labelled > 0)

        def logits(allowed: Tensor, count: int, skipped: int = 0) -> Tensor:
            """(N, count, heads), against the nearest allowed proxies."""
            chosen = nearness.masked_fill(~allowed, ABSENT).topk(min(count, len(self.memory)))[1]
            rank = torch.arange(chosen.shape[1], device=chosen.device)
            kept = allowed.gather(1, chosen) & ((rank >= skipped) | sure.gather(1, chosen))
            cosines = (units[:, None] * self.memory[chosen]).sum(3)
            return (SCALE * cosines).masked_fill(~kept[..., None], ABSENT)

        own = SCALE * (units * self.memory[targets]).sum(2)[:, None]
        neighbours = logits(stranger & same_camera, *SAME_CAMERA)
        others = torch.cat([neighbours, logits(stranger & ~same_camera, *OTHER_CAMERAS)], 1)
        linked = logits(same_group & ~same_camera, POSITIVES)
        softmax = WITHIN_WEIGHT * _contrast(own, neighbours) + _contrast(linked, others)
        metric, active = self.metric_term(branches, self.group[targets], margin)
        loss = s.cross_entropy_weight * softmax + s.metric_weight * metric
        if self.all_labelled:
            hits = same_group.gather(1, nearness.argmax(1, keepdim=True))
        else:
            hits = (same_group & ~same_camera).any(1)
        values = [loss, softmax, metric, active, hits.float().mean(), vectors.std(0).mean()]
        return loss, torch.stack(values).detach()

    def end_step(self, vectors: Tensor, targets: Tensor) -> None:
        units = F.normalize(vectors.unflatten(1, self.memory.shape[1:]), dim=2)
        shares = (targets[:, None] == targets).float()
        means = torch.einsum("nm,mhd->nhd", shares / shares.sum(1, keepdim=True), units)
        blended = MOMENTUM * self.memory[targets] + (1 - MOMENTUM) * means
        self.memory[targets] = F.normalize(blended, dim=2)

    def _link(self, done: float, embed: Embed, rng: np.random.Generator) -> None:
        """Group the tracks afresh, and set each proxy to the mean of its tracks."""
        tracks, (_, heads, dim) = self.tracks, self.memory.shape
        ends = np.stack(tracks.two_images(rng))
        needed, place = np.unique(ends, return_inverse=True)
        by_head = torch.from_numpy(embed(needed)).unflatten(1, (heads, dim))
        first, last = F.normalize(by_head, dim=2).flatten(1).numpy()[place.reshape(ends.shape)]
        groups = tracks.person
        if not self.all_labelled:
            threshold = self.settings.link_threshold + CAUTION * max(1 - 2 * done, 0)
            groups = link_tracks(track_vectors(first, last, tracks), tracks, threshold)

        pairs = np.column_stack([groups, tracks.camera])
        proxies, proxy_of_track = np.unique(pairs, axis=0, return_inverse=True)
        slots = torch.from_numpy(proxy_of_track)
        sums = (
            torch.zeros(self.memory.shape)
            .flatten(1)
            .index_add_(0, slots, torch.tensor(first + last))
        )
        self.memory.copy_(F.normalize(sums.unflatten(1, (heads, dim)), dim=2))
        self.proxy_of_track.copy_(slots)
        labelled = np.isin(proxies[:, 0], groups[tracks.person >= 0])
        # An unlabelled image that is alone has no positive to learn from, and is a poor negative,
        # being probably of somebody in another group.
        alone = np.bincount(groups, tracks.sizes) == 1
        alone[groups[tracks.person >= 0]] = False
        if (~alone).sum() > 1:
            proxies[alone[proxies[:, 0]], 0] = -1
        for buffer, values in zip(
            (self.group, self.camera, self.labelled), (*proxies.T, labelled), strict=True
        ):
            buffer.fill_(-1)[: len(proxies)] = torch.from_numpy(values.astype(np.int64))


def _contrast(positives: Tensor, negatives: Tensor) -> Tensor:
    """Each positive's softmax loss against all negatives: summed over heads, else averaged.

    Both are logits (N, count, heads), which are ABSENT where there is no such proxy.
    """
    present = positives > ABSENT
    losses = F.softplus(negatives.logsumexp(1, keepdim=True) - positives) * present
    return (losses.sum(1) / present.sum(1).clamp(min=1)).sum(1).mean()
