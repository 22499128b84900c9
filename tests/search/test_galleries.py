"""A gallery follows its sources, and loses rows only when told to."""

import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pandas as pd
import pytest

from reid import api
from reid.data.sources.archives import location_of
from reid.data.synthetic import draw_dataset
from reid.models.trained_on import TrainedOn
from reid.search.gallery_files import gallery_lock
from reid.workspace.init import init_workspace
from reid.workspace.privacy import close_like
from tests.layouts import as_tracks, drawn
from tests.sites import Site
from tests.test_api import save_model


@pytest.fixture
def source(tmp_path):
    draw_dataset(tmp_path / "crops", range(8), cameras=3, shots=2)
    return tmp_path / "crops"


@pytest.fixture
def gallery(source, tmp_path):
    api.embed(source, tmp_path / "g.parquet", "lomo")
    return tmp_path / "g.parquet"


def people(table):
    return table.rows.person_id.value_counts().to_dict()


def test_it_follows_a_deleted_a_renamed_and_a_moved_folder(source, gallery, caplog):
    shutil.rmtree(source / "0000")
    (source / "0001").rename(source / "ann")
    with caplog.at_level("INFO"):
        found = people(api.embed(source, gallery, extend=True))
    assert len(found) == 7 and found["ann"] == 4 and not {"0000", "0001"} & found.keys()
    assert "0 images added, 4 moved or renamed, and 4 removed" in caplog.text
    moved = api.embed(source.rename(source.with_name("moved")), gallery, extend=True)
    assert people(moved) == found and moved.rows.path.str.contains("/moved/").all()


def test_new_people_are_read_by_the_gallerys_layout(source, gallery, tmp_path):
    draw_dataset(tmp_path / "today/new", [70], cameras=3, shots=2)
    draw_dataset(source, [71], cameras=3, shots=2)
    for added in (tmp_path / "today", source / "0071"):
        found = people(api.embed(added, gallery, extend=True))
    assert (len(found), found["0070"], found["0071"]) == (10, 4, 4)


def test_a_new_archive_under_an_old_name_loses_nothing(tmp_path):
    for first in (0, 8):
        draw_dataset(tmp_path / str(first), range(first, first + 8), cameras=3, shots=2)
        archive = shutil.make_archive(tmp_path / "today", "zip", tmp_path / str(first))
        api.embed(archive, tmp_path / "g.parquet", "lomo", extend=True)
    assert len(people(api.reembed(tmp_path / "g.parquet", "lomo"))) == 16


def test_it_is_replaced_only_by_force(source, gallery):
    shutil.rmtree(source / "0000")
    with pytest.raises(api.ReidError, match=r"holds 4 images .* --force"):
        api.embed(source, gallery, "lomo")
    assert len(api.FeatureTable.read(gallery)) == 32
    assert len(api.embed(source, gallery, "lomo", force=True)) == 28


def test_saved_inside_its_source_it_is_no_manifest(source):
    api.embed(source, source / "g.parquet", "lomo")
    draw_dataset(source, [9], cameras=3, shots=2)
    assert "0009" in people(api.embed(source, source / "g.parquet", extend=True))


def test_it_is_as_readable_as_a_source_that_is_open_to_all(crops):
    with tempfile.TemporaryDirectory() as scratch:  # pytest's own folders are closed to others.
        Path(scratch).chmod(0o755)
        source = shutil.copytree(crops / "0001", Path(scratch, "source"))
        for path in (source, *source.rglob("*")):
            path.chmod(0o755)
        usual = os.umask(0o022)
        try:
            api.embed(source, gallery := Path(scratch, "g.parquet"), "lomo")
            workspace = init_workspace(Path(scratch, "site"), {})
            workspace.data.mkdir()
            close_like(workspace, [source])
            assert gallery.stat().st_mode & workspace.data.stat().st_mode & 0o044 == 0o044
            source.chmod(0o750)
            close_like(workspace, [source])
            assert workspace.data.stat().st_mode & 0o077 == 0o050
        finally:
            os.umask(usual)


def test_it_is_no_more_readable_than_its_source(source, gallery, tmp_path):
    api.search([drawn(source)[0][0]], gallery, sheet=tmp_path / "sheet.png")
    assert not (gallery.stat().st_mode | (tmp_path / "sheet.png").stat().st_mode) & 0o077


def test_few_or_unlabelled_people_get_a_ranking_and_no_verdict(crops, gallery, tmp_path):
    api.embed(crops, tmp_path / "unlabelled.parquet", "lomo", layout="**/*")
    for table in (gallery, tmp_path / "unlabelled.parquet"):
        [answer] = api.search([drawn(crops)[0][0]], table)
        assert answer.match is None and answer.hits[0].distance < 1e-5
    assert api.search([drawn(crops)[0][0]], gallery, false_match_rate=0.2)[0].match


def test_another_sites_ids_are_not_the_models_people(crops, tmp_path):
    model = save_model(crops, tmp_path / "model")
    draw_dataset(tmp_path / "other", range(100, 108), cameras=3, shots=2)
    for number, folder in enumerate(sorted((tmp_path / "other").iterdir())):
        folder.rename(folder.with_name(f"{number:04}"))
    scores = api.evaluate(api.embed(tmp_path / "other", tmp_path / "g.parquet", model))
    assert (scores["queries"], scores["left_out"]) == (32, 0)


def test_reembedding_takes_the_new_models_marks(crops, source, tmp_path):
    marked = api.embed(source, tmp_path / "g.parquet", save_model(crops, tmp_path / "model"))
    assert set(marked.rows.subset) == {"train"}
    assert set(api.reembed(tmp_path / "g.parquet", "lomo").rows.subset) == {"gallery"}


def test_an_id_counts_within_its_own_source_alone(tmp_path):
    def rows(*pairs):
        return pd.DataFrame(pairs, columns=["person_id", "digest"])

    first = TrainedOn.of(rows(("1", "a")), "custom", [location_of("first")])
    (first | TrainedOn.of(rows(("2", "b")), "custom", [location_of("second")])).write(tmp_path)
    seen, new = TrainedOn.read(tmp_path), [("1", "x"), ("2", "y")]
    assert list(seen.knows(rows(*new), "custom", [location_of("second")])) == [False, True]
    assert list(seen.knows(rows(*new), "custom", [location_of("third")])) == [False, False]
    assert list(seen.knows(rows(*new, ("renamed", "a")), "custom")) == [True, False, True]


def test_two_sites_with_the_same_ids_are_different_people(source, gallery, tmp_path):
    draw_dataset(other := tmp_path / "other", range(100, 108), cameras=3, shots=2)
    for number, folder in enumerate(sorted(other.iterdir())):
        folder.rename(other / f"{number:04}")
    found = people(api.embed(other, gallery, extend=True))
    assert len(found) == 16 and found["crops/0003"] == found["other/0003"] == 4


def test_track_ids_that_restart_are_different_tracks(source, tmp_path):
    rows = as_tracks(source).assign(camera_id="door", time=lambda x: 2e9 + 86400 * (x.index // 16))
    rows = rows.assign(track_id=rows.track_id % 8)
    for name, part in (("both", rows), ("monday", rows[:16]), ("tuesday", rows[16:])):
        part.to_csv(tmp_path / f"{name}.csv", index=False)
    one = api.embed(tmp_path / "both.csv", tmp_path / "one.parquet", "lomo")
    for name in ("monday", "tuesday"):
        two = api.embed(tmp_path / f"{name}.csv", tmp_path / "two.parquet", "lomo", extend=True)
    assert one.rows.track_id.nunique() == two.rows.track_id.nunique() == 16


def test_it_moves_to_another_model_without_the_files_that_are_gone(source, gallery, caplog):
    shutil.rmtree(source / "0000")
    assert len(api.reembed(gallery, "lomo")) == 28 and "4 images of" in caplog.text


def test_a_source_that_has_lost_most_of_its_files_is_followed_only_by_force(source, gallery):
    for folder in sorted(source.iterdir())[2:]:
        shutil.rmtree(folder)
    with pytest.raises(api.ReidError, match="24 of the gallery's 32 images"):
        api.embed(source, gallery, extend=True)
    assert len(api.embed(source, gallery, extend=True, force=True)) == 8


def test_extending_waits_for_a_move_to_another_model(source, gallery, network, tmp_path):
    api.embed(source, moved := tmp_path / "moved.parquet", network)
    draw_dataset(source, [9], cameras=3, shots=2)
    with ThreadPoolExecutor() as pool:
        with gallery_lock(gallery):
            extending = pool.submit(api.embed, source, gallery, extend=True)
            assert not wait([extending], timeout=0.5).done
            moved.replace(gallery)
        assert len(extending.result()) == 36 and extending.result().model["uri"] == str(network)


def test_its_age_limit_outlasts_embedding_again(source, gallery, monkeypatch):
    for file in (source / "0000").rglob("*.jpg"):
        os.utime(file, (time.time() - 3 * 86400,) * 2)
    api.embed(source, gallery, "lomo", keep_days=2, force=True)
    assert len(api.embed(source, gallery, "lomo")) == 28
    loaded, later = api.Gallery(gallery), time.time() + 3 * 86400
    image = loaded.table.rows.image_id[0]
    assert loaded.path_of(image).exists()
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(api.ReidError, match="has no image"):
        loaded.path_of(image)


def test_it_keeps_a_deleted_videos_crops_for_its_own_days(network, tmp_path):
    site, gallery = Site(tmp_path), tmp_path / "g.parquet"
    names = [site.film(days) for days in (50, 40, 1)]
    assert len(api.embed(site.source, gallery, network, keep_days=60)) == 192
    site.delete(names[0])
    site.delete(names[1])
    assert len(api.embed(site.source, gallery, extend=True)) == 192
    assert len(api.embed(site.source, gallery, extend=True, keep_days=45)) == 128
    assert (
        len(list((tmp_path / ".reid").rglob("*.jpg"))) == len(api.reembed(gallery, network)) == 128
    )
