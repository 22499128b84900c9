"""A site over time: the record, its reviews, and who is held out."""

import shutil

import numpy as np
import pandas as pd
import pytest

from reid import api
from reid.data import listing
from reid.data.datasets.custom.grouping import _chains
from reid.data.datasets.custom.splitting import drawn_subset
from reid.data.features import FeatureTable
from reid.data.image_table import ImageTable
from reid.data.listing import typed
from reid.data.splits import Split
from reid.data.tracks import subject_names, track_names
from reid.errors import ReidError
from reid.people.decisions import references
from reid.people.holding import reserved_footage
from reid.record.archive import Archive
from reid.record.splitting import batch_people, sampled
from reid.review.proposals import propose
from reid.review.queue import ReviewQueue
from reid.settings.loading import resolve
from reid.tracking.rescoring import TooFewPeopleError, embed_unseen
from reid.training.fit import Examples, fit
from reid.workspace.init import init_workspace
from tests.layouts import as_tracks
from tests.sites import CAMERAS, Site, aged, images_under, take_in
from tests.videos import FRAMES_EACH, film
from tests.workspaces import TINY


def trained(workspace, folder):
    split = Split.read(workspace.splits)
    rows = split.fitting(0)
    batch = {"train.people_per_batch": batch_people(rows, split, 8), "train.epochs": 1}
    examples = Examples(rows, ImageTable(workspace.images).read)
    fit(examples, resolve(TINY | batch).training, folder.with_suffix(".work")).save(folder)
    return str(folder)


def workspace_of(source, folder):
    return init_workspace(folder, {"dataset.name": "custom", "dataset.source": str(source)})


def decide(workspace, rows, decision, first, second, alone=False):
    images = references(rows.set_index("image_id"))
    return ReviewQueue(workspace).decide(decision, images[first], images[second], alone)


def test_a_sixth_of_the_time_is_reserved_alike_on_all_cameras():
    times = np.arange(2e9, 2e9 + 3600 * 48, 100)
    parts = [{"camera_id": name, "time": times, "track_id": range(len(times))} for name in CAMERAS]
    rows = typed(pd.concat(map(pd.DataFrame, parts), ignore_index=True).assign(digest="x"))
    door, hall = reserved_footage(rows).to_numpy().reshape(2, -1)
    assert door.mean() == pytest.approx(1 / 6, abs=0.01) and (door == hall).all()
    assert (reserved_footage(rows[500:900]) == door[500:900]).all()


def test_the_first_review_gives_a_gate_for_the_first_model(tmp_path):
    site = Site(tmp_path)
    site.film(3, count=12)
    reserved = site.tracks_in(site.film(2, reserved=True, count=10))
    rows, model = site.take_in(), trained(site.workspace, tmp_path / "first")
    assert set(site.truth(rows[rows.subset == "reserve"])) == reserved

    # Whoever looks alike, the pairs for the gate come first and lie within the reserved footage.
    vectors = np.random.default_rng(0).random((len(rows), 8), np.float32)
    pairs = propose(FeatureTable(rows, vectors, None), [], 0.5).query("kind == 'likely'")
    inside = pairs[["first", "second"]].map(lambda digest: site.truth_of[digest] in reserved)
    assert inside["first"].equals(inside["second"]) and inside["first"].iloc[0]

    for person in range(12, 22):
        site.link(person)
    rows = site.take_in()
    [table], left_out = embed_unseen([model], site.workspace, "cpu")
    assert left_out == 0 and table.rows.person_id.nunique() >= 4
    assert set(site.truth(rows[rows.subset != "train"])) == reserved


def test_people_whom_a_model_saw_before_tracking_anew_are_left_out(tmp_path):
    site = Site(tmp_path, {"dataset.guard_seconds": 0})
    site.film(3, count=24)
    before, model = site.take_in(), trained(site.workspace, tmp_path / "first")
    site.track_anew(2, lambda frame, track: 25 - track)
    assert not site.take_in().digest.isin(before.digest).any()
    for person in range(24):
        site.link(person)
    rows = site.take_in()
    gate = rows.person_id[rows.subset == "gate"].nunique()
    with pytest.raises(TooFewPeopleError, match=f"have trained on {gate} others"):
        embed_unseen([model], site.workspace, "cpu")


def test_reviewing_everybody_at_a_small_site_does_not_stop_training(tmp_path):
    site = Site(tmp_path)
    site.film(3, count=10)
    site.take_in()
    for people in (range(6), range(6, 10)):
        for person in people:
            site.link(person)
        rows = site.take_in()
        assert 3 * (rows.subset == "train").sum() >= len(rows)
        trained(site.workspace, tmp_path / f"model{people.stop}")


def test_both_halves_of_a_track_that_is_cut_in_two_stay_the_persons(tmp_path):
    site = Site(tmp_path, {"video.crops_per_track": 4})
    site.film(3)
    site.film(2, reserved=True, count=2)
    site.take_in()
    site.link(4)
    name = set(site.take_in().person_id.dropna())
    site.track_anew(1, lambda frame, track: track + 10 * ((frame - 1) % FRAMES_EACH > 5))
    rows = site.take_in().dropna(subset="person_id")
    assert set(site.truth(rows)) == {(4, "door"), (4, "hall")} and set(rows.person_id) == name
    assert track_names(rows).nunique() == 4 and "train" not in set(rows.subset)


def test_a_chain_of_links_outlasts_the_track_in_its_middle(tmp_path):
    site = Site(tmp_path)
    old, _ = site.film(20), site.film(2)
    site.take_in()
    site.decide("same", (4, "door"), (0, "hall"))
    site.decide("same", (0, "hall"), (5, "hall"))
    site.delete(old)
    site.set({"dataset.keep_days": 10})
    rows = site.take_in().dropna(subset="person_id")
    assert set(site.truth(rows)) == {(4, "door"), (5, "hall")} and rows.person_id.nunique() == 1
    assert "2 decisions are about images that are no longer" in site.workspace.dataset.read_text()


def test_crops_are_stored_once_and_outlast_their_video(tmp_path):
    site = Site(tmp_path)
    names = [site.film(40), site.film(2)]
    before = site.take_in()
    files = [f for f in site.workspace.root.rglob("*") if f.is_file() and b"JFIF" in f.read_bytes()]
    assert len({file.stat().st_ino for file in files}) == 1
    for name in names:
        site.delete(name)
    assert set(site.truth(site.take_in())) == site.tracks_in(names[1])
    site.set({"dataset.keep_days": 0})
    with pytest.raises(ReidError, match="no usable images"):
        site.take_in()
    assert images_under(site.workspace.root).isdisjoint(before.digest)


def test_a_checkout_that_brings_no_images_takes_no_deleted_videos_crops(tmp_path):
    site = Site(tmp_path)
    name = site.film(2)
    site.take_in()
    earlier = shutil.copytree(site.workspace.snapshot, tmp_path / "earlier")
    site.track_anew(1, lambda frame, track: track)
    site.take_in()
    site.delete(name)
    before = site.take_in()
    for folder in (site.workspace.images, site.workspace.snapshot):
        shutil.rmtree(folder)
    earlier.rename(site.workspace.snapshot)
    pd.testing.assert_frame_equal(site.take_in(), before)


def test_a_video_under_an_old_name_is_another_unless_it_is_the_same_footage(tmp_path):
    site, dated = Site(tmp_path), "hall/2026-01-14_08-00-00.mp4"
    videos = [("door/monday.mp4", range(4)), ("door/monday.mp4", range(4, 8))]
    videos += [(dated, range(8, 10)), (dated, range(8, 12))]
    for (name, people), tracks in zip(videos, (4, 8, 10, 12), strict=True):
        film(site.source / name, people, 0)
        aged(*site.source.glob("*/*"))
        rows = take_in(site.workspace)
        assert track_names(rows).nunique() == tracks and rows.image_id.is_unique


def test_a_review_outlasts_the_crop_that_was_shown(crops, tmp_path):
    tracks = as_tracks(crops)
    tracks.to_csv(manifest := tmp_path / "m.csv", index=False)
    workspace, paths = workspace_of(manifest, tmp_path / "site"), list(map(str, tracks.path))
    decide(workspace, take_in(workspace), "same", paths[0], paths[2])
    tracks[1:].to_csv(manifest, index=False)
    assert set(take_in(workspace).dropna(subset="person_id").image_id) == set(paths[1:4])


def test_moving_one_image_moves_no_other_decision(crops, tmp_path):
    workspace = workspace_of(crops, tmp_path / "site")
    rows = take_in(workspace)
    a, b, c = (rows.image_id[rows.person_id == f"000{n}"].iloc[0] for n in (1, 2, 3))
    decide(workspace, rows, "same", a, b)
    decide(workspace, rows, "same", b, c, alone=True)
    after = take_in(workspace).set_index("image_id").person_id
    assert after[b] == "0003" and (after == "0003").sum() == 5 and (after == after[a]).sum() == 7


def test_a_held_out_person_stays_so_under_a_new_id(crops, tmp_path):
    source = shutil.copytree(crops, tmp_path / "crops")
    workspace = workspace_of(source, tmp_path / "site")
    rows = take_in(workspace)
    name = next(name for name in map(str, range(50)) if drawn_subset(name) == "train")
    (source / rows.person_id[rows.subset == "gate"].iloc[0]).rename(source / name)
    after = take_in(workspace)
    assert set(after.subset[after.person_id == name]) == {"gate"}
    assert set(after.digest[after.subset == "train"]) == set(rows.digest[rows.subset == "train"])


def test_only_new_and_changed_files_are_read(crops, tmp_path, monkeypatch):
    source = shutil.copytree(crops, tmp_path / "crops")
    workspace, read, read_file = workspace_of(source, tmp_path / "site"), [], listing.read_file
    take_in(workspace)
    monkeypatch.setattr(listing, "read_file", lambda path: read.append(path) or read_file(path))
    changed = next(source.rglob("*.jpg"))
    changed.write_bytes(changed.read_bytes() + b"\0")
    assert len(take_in(workspace)) == 240 and read == [changed]


def test_the_record_stands_in_for_its_own_source_alone(crops, tmp_path):
    source = shutil.copytree(crops, tmp_path / "crops")
    workspace = workspace_of(source, tmp_path / "site")
    before = take_in(workspace)
    shutil.rmtree(source)
    shutil.rmtree(Archive(workspace).folder)  # As in a clone.
    pd.testing.assert_frame_equal(take_in(workspace), before)
    workspace.params.write_text(workspace.params.read_text().replace('/crops"', '/corps"'))
    with pytest.raises(ReidError, match="corps does not exist"):
        take_in(workspace)


def test_the_sample_is_bounded_favours_recent_days_and_keeps_cameras_together():
    times = np.arange(1.8e9, 1.8e9 + 28 * 86400, 300).repeat(2)
    parts = [{"camera_id": name, "time": times, "track_id": times} for name in CAMERAS]
    rows = pd.concat(map(pd.DataFrame, parts), ignore_index=True)
    rows = typed(rows.assign(digest=rows.index, subset="train"))
    rows.loc[:9, "person_id"] = "ann"
    sample = sampled(rows, 4000)
    assert sample.person_id.count() == 10 and 3990 < len(sample) <= 4010
    weeks = ((times[-1] - sample.time[10:]) // (7 * 86400)).value_counts()
    assert weeks[0] > weeks[1] > weeks[2] > weeks[3] > 0 and weeks[0] > 4 * weeks[3]
    assert (sample[10:].groupby("time").camera_id.nunique() == 2).mean() > 0.99
    assert set(subject_names(sample[10:]).value_counts()) == {2}


def test_near_duplicates_chain_across_blocks(monkeypatch):
    angles = np.random.default_rng(0).permutation(np.r_[0:1.2:0.2, 2:3.2:0.2])
    unit = np.column_stack([np.cos(angles), np.sin(angles)])
    monkeypatch.setattr("reid.data.datasets.custom.grouping.BLOCK_CELLS", 24)
    assert ((_chains(unit) == _chains(unit)[angles.argmin()]) == (angles < 1.5)).all()


def test_a_review_reaches_galleries_old_and_new_and_embed_takes_the_same_crops(
    network, tmp_path, monkeypatch
):
    site = Site(tmp_path)
    site.film(2)
    rows = site.take_in()
    monkeypatch.chdir(site.workspace.root)
    assert set(api.embed(site.source, "old.parquet", network).rows.digest) == set(rows.digest)
    site.link(1)
    api.embed(site.source, "new.parquet", network)
    for name in ("old.parquet", "new.parquet"):
        gallery = api.Gallery(name)
        query = gallery.path_of(site.rows_of((1, "door")).image_id.iloc[0])
        [hit] = gallery.search(query, by="person", top=1).hits
        assert hit.person_id.startswith("reviewed-") and hit.images == 6


def test_an_image_that_shows_neither_person_becomes_a_person_of_its_own(tmp_path):
    site = Site(tmp_path)
    site.film(1, count=6)
    site.take_in()
    for person in (0, 1):
        site.link(person)
    first, second = (references(site.rows_of((person, "door"))).iloc[0] for person in (0, 1))
    queue = ReviewQueue(site.workspace)
    before = queue.people().rows.person_id
    queue.decide("neither", first, second, alone=True)
    rows = queue.people().rows
    [moved] = rows.index[rows.person_id.fillna("") != before.fillna("")]
    assert references(rows)[moved] == first and (rows.person_id == rows.person_id[moved]).sum() == 1
    queue.decide("different", first, second, alone=True, reviewer="b")
    assert queue.people().rows.person_id.equals(before)
