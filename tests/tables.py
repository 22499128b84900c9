"""Small feature tables."""

import numpy as np
import pandas as pd

from reid.data.features import FeatureTable
from reid.data.protocol import Protocol


def feature_table(embeddings, people, cameras, subsets, rule="camera", **protocol):
    embeddings = np.asarray(embeddings)
    embeddings = embeddings if embeddings.dtype.kind == "f" else embeddings.astype(np.float32)
    ids = {"image_id": range(len(people)), "person_id": people, "camera_id": cameras}
    rows = pd.DataFrame({**ids, "track_id": None, "subset": subsets}).astype("str").assign(trial=0)
    protocol = Protocol("made-up", "made-up", rule, **protocol)
    return FeatureTable(rows, embeddings.reshape(len(rows), -1), protocol)


def clustered(seed, people=30, each=6, noise=0.8, dim=8):
    """Each person's first image is a query, and cameras take turns."""
    rng = np.random.default_rng(seed)
    person, shot = np.repeat(np.arange(people), each), np.tile(np.arange(each), people)
    x = rng.normal(size=(people, dim))[person] + noise * rng.normal(size=(len(person), dim))
    subsets = np.where(shot == 0, "query", "gallery")
    return feature_table(x.astype(np.float32), person, shot % 3, subsets)
