"""`forget` removes the one person who is meant, from this workspace's own stores."""

import itertools
import json
import os
import pty
import shutil
import subprocess
from functools import partial

import pandas as pd
import pytest

from reid import api
from reid.data.synthetic import draw_dataset
from reid.data.tracks import track_names
from reid.errors import ReidError
from reid.models.trained_on import FILE, TrainedOn
from reid.record.archive import Archive
from reid.retention.forgetting import forget
from reid.retention.watching import catch_up
from reid.search.own_gallery import update_gallery
from reid.workspace.init import init_workspace
from reid.workspace.paths import Workspace
from tests.sites import Site, images_under, killed, take_in
from tests.workspaces import environment


@pytest.fixture
def site(crops, network, tmp_path, monkeypatch):
    """With a gallery inside it, and one beside it."""
    source = shutil.copytree(crops, tmp_path / "crops")
    changes = {"dataset.name": "custom", "dataset.source": str(source)}
    take_in(workspace := init_workspace(tmp_path / "home/site", changes))
    monkeypatch.chdir(workspace.root)
    for path in ("galleries/inside.parquet", "../beside.parquet"):
        api.embed(source, path, network)
    return workspace


def people(path):
    return set(pd.read_parquet(path).person_id)


def test_a_moved_workspace_finds_its_galleries_and_names_one_that_is_lost(site, network, tmp_path):
    api.embed(tmp_path / "crops", tmp_path / "lost.parquet", network)
    (tmp_path / "lost.parquet").unlink()
    moved = site.root.parent.rename(tmp_path / "moved")
    said = forget(Workspace(moved / "site"), "0007")
    assert "cannot be found" in said and str(tmp_path / "lost.parquet") in said
    for path in ("site/galleries/inside.parquet", "beside.parquet"):
        assert len(people(moved / path)) == 59


def test_a_copy_edits_only_its_own_galleries(site, tmp_path):
    copy = shutil.copytree(site.root, tmp_path / "home/copy")
    assert "beside.parquet" in forget(Workspace(copy), "0007").partition("are another's")[2]
    assert "0007" not in people(copy / "galleries/inside.parquet")
    assert "0007" in people("galleries/inside.parquet") & people("../beside.parquet")


def test_a_power_cut_and_a_kill_hide_no_gallery(site):
    theirs = set(pd.read_parquet(site.identities).query("person_id == '0007'").digest)
    site.shared("galleries.json").write_bytes(b"")
    (site.root / "galleries/.partial-x").mkdir()
    half = (site.root / "galleries/inside.parquet").read_bytes()[:-100]
    (site.root / "galleries/.partial-x/first.parquet").write_bytes(half)
    forget(site, "0007")
    assert not (site.root / "galleries/.partial-x").exists()
    assert images_under(site.root).isdisjoint(theirs)


def test_they_stay_out_when_the_source_moves_and_gains_a_picture_of_them(site, tmp_path):
    forget(site, "0007")
    source = (tmp_path / "crops").rename(tmp_path / "elsewhere")
    shutil.rmtree(source / "0007")
    draw_dataset(source, [7], cameras=4, shots=3)
    site.params.write_text(site.params.read_text().replace('/crops"', '/elsewhere"'))
    assert take_in(site).person_id.nunique() == 59
    assert api.embed(source, "new.parquet", "lomo").rows.person_id.nunique() == 59


def test_the_same_id_at_another_site_stays(network, tmp_path, monkeypatch):
    sources = [tmp_path / "site_a", tmp_path / "site_b"]
    for first, source in zip((0, 30), sources, strict=True):
        draw_dataset(source, range(first, first + 30), cameras=3, shots=2)
        for number, folder in enumerate(sorted(source.iterdir())):
            folder.rename(source / str(number))
    changes = {"dataset.name": "custom", "dataset.source": list(map(str, sources))}
    take_in(workspace := init_workspace(tmp_path / "site", changes))
    monkeypatch.chdir(workspace.root)
    for source in sources:
        api.embed(source, f"{source.name}.parquet", network)
    with pytest.raises(ReidError, match="Name one of: site_a/7, site_b/7"):
        forget(workspace, "7")
    forget(workspace, "site_a/7")
    extended = [api.embed(x, f"{x.name}.parquet", extend=True).rows.person_id for x in sources]
    assert ["7" in set(found) for found in extended] == [False, True]
    assert {"site_a/7", "site_b/7"} & set(take_in(workspace).person_id) == {"site_b/7"}


def test_whoever_inherits_a_forgotten_tracks_id_stays(tmp_path):
    site = Site(tmp_path)
    site.film(2, count=6)
    everyone = set(site.truth(site.take_in()))
    forget(site.workspace, track_names(site.rows_of((3, "door"))).iloc[0])
    site.track_anew(3, lambda frame, track: track % 6 + 1)
    site.set({"video.crops_per_track": 5})
    assert set(site.truth(site.take_in())) == everyone - {(3, "door")}


@pytest.mark.parametrize("called", ["track", "person"])
def test_a_review_from_before_tracking_anew_says_who_is_forgotten(tmp_path, called):
    site = Site(tmp_path)
    site.film(2, count=6)
    everyone = set(site.truth(site.take_in()))
    site.link(3)
    site.track_anew(3, lambda frame, track: track % 6 + 1)
    rows = site.rows_of((3, "door"), site.take_in())
    forget(site.workspace, (track_names(rows) if called == "track" else rows.person_id).iloc[0])
    left = {site.truth_of[digest] for digest in images_under(site.workspace.root)}
    assert left == set(site.truth(site.take_in())) == everyone - {(3, "door"), (3, "hall")}


def test_crops_that_a_track_has_lost_are_forgotten_with_it(tmp_path):
    site = Site(tmp_path, {"video.crops_per_track": 12})
    site.film(2, count=6)
    everyone = set(site.truth(before := site.take_in()))
    site.set({"video.crops_per_track": 2})
    assert set(site.take_in().digest) < set(before.digest)
    forget(site.workspace, track_names(site.rows_of((3, "door"))).iloc[0])
    left = {site.truth_of[digest] for digest in images_under(site.workspace.root)}
    assert left == everyone - {(3, "door")}


def test_killed_at_any_write_it_is_finished_by_the_next_command_or_has_not_begun(tmp_path):
    site = Site(tmp_path)
    site.film(2, count=6)
    site.take_in()
    site.track_anew(3, lambda frame, track: track)
    name = track_names(site.rows_of((3, "door"), site.take_in())).iloc[0]
    update_gallery(site.workspace, "cpu", "lomo")
    before = images_under(site.workspace.root)
    others = {digest for digest in before if site.truth_of[digest] != (3, "door")}
    for writes in itertools.count(1):
        copy = Workspace(shutil.copytree(site.workspace.root, tmp_path / f"copy-{writes}"))
        if not killed(partial(forget, copy, name), writes):
            break
        catch_up(copy)
        decided = Archive(copy).history().decisions
        assert images_under(copy.root) == (others if decided else before), writes
    assert writes > 8 and images_under(copy.root) == others


def test_no_model_has_an_id_in_the_clear(site, network):
    assert "custom/" not in (network / FILE).read_text()
    rows = pd.read_parquet(site.identities).query("person_id == '0007'")
    earlier = {"format_version": 1, "people": ["custom/0007"], "images": list(rows.digest)}
    (folder := site.model("earlier")).mkdir(parents=True)
    (folder / FILE).write_text(json.dumps(earlier))
    assert "models/earlier" in forget(site, "0007")
    assert "custom/" not in (folder / FILE).read_text()
    renamed = rows.assign(
        digest=[rows.digest.iloc[0], "a", "b", "c"], person_id=["x", *["0007"] * 3]
    )
    assert TrainedOn.read(folder).knows(renamed, "custom").all()


def test_on_a_terminal_it_shows_whom_and_asks(site):
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    options = {"env": environment(), "stdin": theirs, "capture_output": True, "text": True}
    done = subprocess.run(["reid", "forget", "0007"], **options)
    assert done.returncode and "0007: 4 images on the cameras" in done.stdout
    assert "0007" in people(site.identities)
