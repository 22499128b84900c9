import numpy as np
import pytest

from reid.evaluation.neighbours import nearest
from reid.search.index import SMALL, stored_index


@pytest.mark.parametrize("width", [33, 300])
def test_a_stored_index_finds_nearly_all_neighbours_among_many_small_clusters(tmp_path, width):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((SMALL + 1000, width), np.float32)
    x += rng.standard_normal((2000, width), np.float32)[rng.integers(2000, size=len(x))]
    queries, gallery = x[:100], x[100:]
    (file := tmp_path / "gallery.parquet").touch()
    found = stored_index(gallery, file).search(queries, 10)[1]
    exact = nearest(queries, gallery, 10)[0]
    assert np.mean([np.isin(a, b) for a, b in zip(exact, found, strict=True)]) > 0.95
