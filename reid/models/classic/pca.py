"""Principal components of few, long descriptors."""

import numpy as np
from scipy.linalg import eigh

from reid.arrays import Floats
from reid.errors import ReidError
from reid.models.classic.projection import Projection


def fit_pca(x: Floats, components: int) -> Projection:
    """At most `components` directions, by falling variance, from the smaller of xxᵀ and xᵀx."""
    mean = x.mean(0, dtype=np.float64).astype(np.float32)
    centred, wide = x - mean, len(x) < x.shape[1]
    square = centred @ centred.T if wide else centred.T @ centred
    values, vectors = eigh(square, driver="evd", overwrite_a=True)
    if values[-1] < 1e-9:
        raise ReidError("The training images all look the same to LOMO. Check the dataset.")
    keep = np.flatnonzero(values > 1e-5 * values[-1])[::-1][:components]
    weight = centred.T @ (vectors[:, keep] / np.sqrt(values[keep])) if wide else vectors[:, keep]
    # An eigenvector's sign is arbitrary, and SLTRL with relu would depend on it.
    weight *= np.sign(weight[np.abs(weight).argmax(0), np.arange(len(keep))])
    return Projection(weight, -mean @ weight)
