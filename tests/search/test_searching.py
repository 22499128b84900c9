"""`api.Gallery`: queries, groups, filters and expiry."""

import time

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from reid import api
from reid.report.contact_sheet import contact_sheet
from reid.search.gallery_files import expire_gallery
from tests.layouts import as_tracks, drawn
from tests.test_api import save_model

DAY = 86400


@pytest.fixture(scope="module")
def rows(crops):
    """Person n was seen n days ago."""
    people = [person for _, person, _ in drawn(crops)]
    seen = [time.time() - DAY * (int(person) + 0.5) for person in people]
    return as_tracks(crops).assign(person_id=people, time=seen)


@pytest.fixture(scope="module")
def file(crops, rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("searching")
    rows.to_csv(folder / "m.csv", index=False)
    api.embed(folder / "m.csv", folder / "g.parquet", save_model(crops, folder / "model"))
    return folder / "g.parquet"


@pytest.fixture(scope="module")
def gallery(file):
    return api.Gallery(file)


def test_a_query_may_be_bytes_a_path_an_image_or_an_array(gallery, rows):
    path, image = rows.path[50], Image.open(rows.path[50])
    answers = [
        gallery.search(query) for query in (path.read_bytes(), path, image, np.asarray(image))
    ]
    assert all(answer.hits == answers[0].hits for answer in answers)
    assert answers[0].hits[0].path == str(path) and answers[0].match


@pytest.mark.parametrize("by", ["image", "track", "person"])
@pytest.mark.parametrize("top", [1, 7, 500])
def test_it_agrees_with_sorting_everything(gallery, rows, by, top):
    query, table = list(rows.path[100:103]), gallery.table
    squares = ((table.embeddings[:, None] - gallery.model.embed(query)) ** 2).sum(2)
    wanted = table.rows.assign(distance=np.sqrt(squares.mean(1))).sort_values("distance")
    since, until = time.time() - 40 * DAY, pd.Timestamp.now("UTC") - pd.Timedelta(days=5)
    wanted = wanted[(wanted.camera_id != "2") & wanted.time.between(since, until.timestamp())]
    best = wanted.drop_duplicates(f"{by}_id").head(top)
    hits = gallery.search(
        query, top=top, by=by, cameras=["1", "3"], since=since, until=until.isoformat()
    ).hits
    assert [hit.image_id for hit in hits] == list(best.image_id)
    assert [hit.distance for hit in hits] == pytest.approx(list(best.distance), abs=1e-5)
    assert [hit.images for hit in hits] == list(
        best[f"{by}_id"].map(wanted[f"{by}_id"].value_counts())
    )


def test_a_track_finds_others_and_not_itself(gallery, rows):
    hits = gallery.search(api.Track(str(rows.track_id[0])), top=500).hits
    assert len(hits) == 238 and str(rows.track_id[0]) not in {hit.track_id for hit in hits}


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ([], {}, "at least one image"),
        (np.zeros((9, 9, 3)), {}, "float64"),
        (api.Track("none"), {}, "0 tracks"),
        (None, {"cameras": ["4"]}, "camera cannot be 4"),
        (None, {"since": "soon"}, "not a time"),
        (None, {"by": "people"}, "choices are: image, person"),
    ],
)
def test_a_wrong_query_is_named(gallery, rows, query, options, message):
    with pytest.raises(api.ReidError, match=message):
        gallery.search(rows.path[0] if query is None else query, **options)


def test_old_rows_expire_and_do_not_come_back(file, rows, tmp_path):
    manifest, gallery = file.with_name("m.csv"), tmp_path / "g.parquet"
    gallery.write_bytes(file.read_bytes())
    assert expire_gallery(gallery, 10) == (200, 40)
    assert len(api.embed(manifest, gallery, extend=True)) == 40
    assert expire_gallery(gallery, 0.1) == (40, 0)
    assert api.Gallery(gallery).search(rows.path[0]).hits == []


def test_names_in_other_scripts_are_told_apart_on_the_sheet(gallery, rows):
    answer = gallery.search(rows.path[0], top=1)
    sheets = set()
    for name in ("王伟", "李娜"):
        answer.hits[0] = api.Hit(**{**vars(answer.hits[0]), "person_id": name})
        sheets.add(contact_sheet([answer]).tobytes())
    assert len(sheets) == 2
