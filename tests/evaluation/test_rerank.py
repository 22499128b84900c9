import numba
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from reid.evaluation import neighbours
from reid.evaluation.rerank import reranked_distances


def with_sets(points, k1, k2, mix):
    """The slow twin, in the paper's own terms."""
    d = ((points[:, None].astype(np.float64) - points) ** 2).sum(2)
    d /= d.max(1, keepdims=True)
    order = d.argsort(1)

    def reciprocal(i, k):
        return {j for j in order[i, : k + 1] if i in order[j, : k + 1]}

    v = np.zeros_like(d)
    for i in range(len(d)):
        core = reciprocal(i, k1)
        halves = [reciprocal(j, round(k1 / 2)) for j in core]
        members = list(core.union(*(h for h in halves if 3 * len(h & core) > 2 * len(h))))
        v[i, members] = np.exp(-d[i, members]) / np.exp(-d[i, members]).sum()
    v = v[order[:, :k2]].mean(1)
    jaccard = 1 - np.minimum(v[:, None], v).sum(2) / np.maximum(v[:, None], v).sum(2)
    return (1 - mix) * jaccard + mix * d


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(6, 60), st.sampled_from([3, 8, 20]), st.integers(1, 6))
def test_sparse_agrees_with_sets(seed, size, k1, k2):
    points = np.random.default_rng(seed).normal(size=(size, 5)).astype(np.float32)
    numba.set_num_threads(1 + seed % numba.config.NUMBA_NUM_THREADS)
    got = np.vstack(list(reranked_distances(points[:4], points[4:], k1, k2, 0.3)))
    np.testing.assert_allclose(got, with_sets(points, k1, k2, 0.3)[:4, 4:], atol=1e-5)


def test_small_blocks_give_the_same_distances(monkeypatch):
    points = np.random.default_rng(0).normal(size=(120, 5)).astype(np.float32)
    monkeypatch.setattr(neighbours, "BLOCK_CELLS", 1)
    monkeypatch.setattr(neighbours, "GALLERY_BLOCK", 7)
    blocks = list(reranked_distances(points, None))
    assert len(blocks) > 5
    np.testing.assert_allclose(np.vstack(blocks), with_sets(points, 20, 6, 0.3), atol=1e-5)
