"""A person's day, and the groups of `reid link`, with a model that knows who is who."""

import numpy as np
import pandas as pd
import pytest

from reid import api
from reid.data.features import FeatureTable
from reid.linking.groups import LinkQuality, link_groups
from reid.report.search_text import verdict
from tests.layouts import as_tracks, drawn

MONDAY = pd.Timestamp("2026-03-02T08:00", tz="UTC").timestamp()


@pytest.fixture
def gallery(crops, tmp_path, monkeypatch):
    """Half the people are labelled. Each person's vectors lie around a point of their own."""
    monkeypatch.chdir(tmp_path)
    rows, people = as_tracks(crops), np.array([person for _, person, _ in drawn(crops)])
    rows = rows.assign(person_id=np.where(people < "0030", people, None))
    rows.assign(time=MONDAY + 60 * rows.index).to_csv("m.csv", index=False)
    table, rng = api.embed("m.csv", "g.parquet", "lomo"), np.random.default_rng(0)
    person = table.rows.path.str.split("/").str[-3].astype(int)
    vectors = rng.normal(size=(60, 32))[person] + 0.2 * rng.normal(size=(240, 32))
    notes = {name: note for name, note in table.notes.items() if "calibration" not in name}
    FeatureTable(table.rows, vectors, table.protocol, table.model, notes).write(
        tmp_path / "g.parquet"
    )
    return tmp_path / "g.parquet"


def tracks(answer):
    return [visit.track.partition("/")[2] for visit in answer.timeline]


def test_the_timeline_has_the_persons_tracks_in_order_and_takes_corrections(gallery):
    loaded, query = api.Gallery(gallery), api.Track("81")
    answer = loaded.search(query, timeline=True)
    assert tracks(answer) == ["80", "81"] and answer.match
    first = answer.timeline[0]
    assert (first.entry, first.exit, first.basis) == (MONDAY + 9600, MONDAY + 9660, "match")
    struck = loaded.search(query, timeline=True, strike=[first.track])
    assert tracks(struck) == ["81"] and "80" not in [hit.track_id for hit in struck.hits]
    assert "7" in tracks(loaded.search(query, timeline=True, accept=["7"]))


def test_a_date_is_a_whole_day_and_an_empty_search_has_no_verdict(gallery):
    loaded = api.Gallery(gallery)
    assert loaded.search(api.Track("81"), since="2026-03-02", until="2026-03-02").match
    empty = loaded.search(api.Track("81"), since="today")
    assert empty.match is None and verdict(empty) == "no image passes the filters"


def test_link_groups_people_and_never_makes_a_label(gallery, tmp_path):
    links = api.link(gallery, tmp_path / "links.parquet")
    rows = pd.read_parquet(tmp_path / "links.parquet")
    truth = rows.assign(person_id=rows.path.str.split("/").str[-3])
    assert LinkQuality.of(rows.group, truth).idf1 > 90 and "embedding" not in rows
    assert links.quality.people == 30 == rows.person_id.nunique()
    assert list(api.link(gallery).rows.group) == list(rows.group)
    assert api.Gallery(gallery).table.rows.person_id.nunique() == 30
    with pytest.raises(api.ReidError, match="not overwritten"):
        api.link(gallery, gallery)


def test_groups_keep_their_ids_as_days_arrive_and_obey_the_reviewer(gallery):
    table = FeatureTable.read(gallery)
    rows = table.rows.assign(person_id=pd.Series(dtype="str"))
    vectors, nothing = table.embeddings.__getitem__, pd.Series(index=rows.index, dtype="str")
    monday = link_groups(rows[:162], vectors, nothing[:162])
    assert monday[160] not in set(monday[:160])  # So far, this person has only one track.
    both = link_groups(rows, vectors, monday.reindex(rows.index))
    assert list(both[:162]) == list(monday) and both[162] == monday[160]
    apart = link_groups(rows, vectors, both, [[rows.digest[160], rows.digest[162]]])
    assert apart[160] != apart[162] and list(apart[:160]) == list(both[:160])


def test_idf1_counts_a_split_person_and_a_shared_group():
    rows = pd.DataFrame({"person_id": list("aaabbb"), "camera_id": list("123123")})
    found = LinkQuality.of(np.array([0, 0, 1, 1, 1, 1]), rows)
    assert (found.idf1, found.precision, found.recall) == pytest.approx((500 / 6, 400 / 6, 400 / 6))
