import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from reid.data.features import FeatureTable
from reid.errors import ReidError
from reid.evaluation.scores import evaluate, summarise
from tests.tables import clustered


def foreign(tmp_path, **columns):
    """Integer ids and plain lists. Person -1 is nobody special."""
    frame = {
        "image_id": [1, 2, 3],
        "person_id": [-1, -1, 0],
        "camera_id": [0, 1, 1],
        "subset": ["query", "gallery", "gallery"],
        "embedding": [[0.0, 0.0], [1.0, 0.0], [2.0, 0.0]],
    }
    frame = {name: values for name, values in {**frame, **columns}.items() if values is not None}
    pd.DataFrame(frame, index=[7, 3, 5, 1][: len(frame["subset"])]).to_parquet(
        tmp_path / "t.parquet"
    )
    return FeatureTable.read(tmp_path / "t.parquet")


def test_a_table_comes_back_whole_and_opens_in_pandas(tmp_path):
    table = clustered(0)
    table.write(tmp_path / "t.parquet")
    again = FeatureTable.read(tmp_path / "t.parquet")
    assert again.rows.equals(table.rows) and again.protocol == table.protocol
    np.testing.assert_array_equal(again.embeddings, table.embeddings)
    in_pandas = np.stack(pd.read_parquet(tmp_path / "t.parquet").embedding)
    np.testing.assert_array_equal(in_pandas, table.embeddings)


@pytest.mark.parametrize("cameras", [[0, 1, 1], [4, 4, 4], None])
def test_a_table_from_elsewhere_is_scored(tmp_path, cameras):
    assert summarise(evaluate(foreign(tmp_path, camera_id=cameras)))["mAP"] == 100


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"embedding": [[0.0], [np.nan], [1.0]]}, "row 1's embedding holds NaN"),
        ({"embedding": [[0.0], [1.0], [1.0, 2.0]]}, "row 2's embedding has another length"),
        ({"embedding": ["a", "b", "c"]}, "lists of numbers"),
        ({"person_id": None}, "lacks person_id"),
        ({"person_id": [b"\xff", b"\xff", b"a"]}, "column person_id .* text or numbers"),
        ({"subset": ["query", "gallery", "junk"]}, "1 rows have a value such as junk"),
        ({"camera_id": None, "src_cam": [0, 1, 1]}, "unknown column src_cam"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, columns, message):
    with pytest.raises(ReidError, match=message):
        foreign(tmp_path, **columns)


def test_a_table_from_a_newer_release_is_refused_by_name(tmp_path):
    path = tmp_path / "newer.parquet"
    clustered(0).write(path)
    header = {"reidflow": json.dumps({"format_version": 99})}
    pq.write_table(pq.read_table(path).replace_schema_metadata(header), path)
    with pytest.raises(ReidError, match=r"newer\.parquet has format version 99"):
        FeatureTable.read(path)


@pytest.mark.parametrize("camera", ["camid", "Camera_ID"])
def test_other_names_for_columns_and_subsets_give_the_true_score(tmp_path, camera):
    table = foreign(
        tmp_path,
        image_id=None,
        camera_id=None,
        person_id=[1, 1, 2, 1],
        subset=["Probe", "gallery", "distractor", "gallery"],
        embedding=[[0.0], [0.1], [1.0], [2.0]],
        **{camera: [0, 0, 1, 1]},
    )
    assert summarise(evaluate(table))["mAP"] == 50


def test_embeddings_may_be_arrow_tensors(tmp_path):
    wanted = foreign(tmp_path).embeddings
    table = pq.read_table(tmp_path / "t.parquet").drop_columns("embedding")
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(wanted)
    pq.write_table(table.append_column("embedding", tensors), tmp_path / "t.parquet")
    np.testing.assert_array_equal(FeatureTable.read(tmp_path / "t.parquet").embeddings, wanted)
