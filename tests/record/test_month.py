"""A month at a site: all that may happen there, in a seeded order, checked after every step."""

import itertools
import os
import random
import shutil
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import pytest
from dvc.repo import Repo

from reid import api
from reid.data.image_table import ImageTable
from reid.data.splits import Split
from reid.data.tracks import track_names
from reid.models.trained_on import TrainedOn
from reid.people.decisions import standing_decisions
from reid.record.archive import Archive
from reid.record.splitting import batch_people
from reid.retention.forgetting import forget
from reid.retention.watching import catch_up
from reid.review.queue import ReviewQueue
from reid.search.own_gallery import update_gallery
from reid.settings.loading import resolve
from reid.tracking.champions import Registry
from reid.tracking.store import Store
from reid.training.fit import Examples, fit
from tests.sites import CAMERAS, Site, images_under, killed, take_in
from tests.workspaces import TINY

STEPS = ["new_video", "delete_video", "crop_anew", "track_anew", "review", "undo", "forget"]
STEPS += ["expire", "move", "copy", "pull", "night", "promote", "roll_back", "kill"]


class Month:
    """The steps, and what should be true after them, in terms of true tracks."""

    def __init__(self, base, seed):
        self.base, self.random, self.site = base, random.Random(seed), Site(base)
        self.days, self.deleted, self.keep_days, self.count = {}, set(), 60, itertools.count(1)
        self.gone, self.held, self.trained, self.decisions, self.commits = set(), set(), {}, {}, []
        self.site.set({"dataset.keep_days": self.keep_days, "dataset.guard_seconds": 0})
        with (self.workspace.root / ".dvc/config").open("a") as config:
            config.write(f"['remote \"shelf\"']\n    url = {base / 'shelf'}\n")
        for reserved in (False, False, False, True):
            self.new_video(reserved)
        self.rows = self.site.take_in()

    @property
    def workspace(self):
        return self.site.workspace

    @property
    def there(self):
        return set().union(*map(self.site.tracks_in, self.days)) - self.gone

    def new_video(self, reserved=None):
        reserved = len(self.days) % 3 == 1 if reserved is None else reserved
        days_ago = 50 - len(self.days)
        self.days[self.site.film(days_ago, reserved)] = days_ago

    def delete_video(self):
        if len(left := [name for name in self.days if name not in self.deleted]) > 3:
            self.site.delete(left[0])
            self.deleted.add(left[0])

    def crop_anew(self):
        self.site.set({"video.crops_per_track": 2 + 2 * (next(self.count) % 3)})

    def track_anew(self):
        turn = next(self.count)
        self.site.track_anew(1 + turn % 3, lambda frame, track: (track + turn) % 4 + 1)

    def review(self):
        people = sorted(p for p, _ in self.there if {(p, c) for c in CAMERAS} <= self.there)
        for person in self.random.sample(sorted(set(people)), 4):
            pair = [(person, camera) for camera in CAMERAS]
            if ("same", *pair) not in self.decisions.values():
                self.decisions[self.site.link(person)] = "same", *pair
        first, second = self.random.sample(sorted(set(people)), 2)
        pair = (first, "door"), (second, "hall")
        self.decisions[self.site.decide("different", *pair)] = "different", *pair

    def undo(self):
        """A held-out person's link if there is one, since that has most at stake."""
        decision = max(self.decisions, key=lambda key: self.links_held(self.decisions[key]))
        ReviewQueue(self.workspace).undo(decision)
        del self.decisions[decision]

    def links_held(self, decision):
        return decision[0] == "same" and decision[1] in self.held & self.there

    def somebody(self):
        """A name for `forget`, and the tracks that go with it."""
        track = self.random.choice(sorted(self.there))
        linked = [
            pair for kind, *pair in self.decisions.values() if kind == "same" and track in pair
        ]
        return track_names(self.site.rows_of(track)).iloc[0], {track, *itertools.chain(*linked)}

    def forget(self):
        name, tracks = self.somebody()
        forget(self.workspace, name)
        self.gone |= tracks

    def expire(self):
        if old := [name for name in self.deleted if self.days[name] < self.keep_days]:
            self.keep_days = max(self.days[name] for name in old) - 0.5
            self.site.set({"dataset.keep_days": self.keep_days})
            self.gone |= self.site.tracks_in(max(old, key=self.days.get))

    def move(self):
        self.site.move_to(self.workspace.root.rename(self.base / f"moved-{next(self.count)}"))

    def copy(self):
        """Somebody is forgotten in a copy, which the original must not notice."""
        original, before = self.workspace, images_under(self.workspace.root)
        self.site.move_to(shutil.copytree(original.root, self.base / f"copy-{next(self.count)}"))
        self.forget()
        assert images_under(original.root) == before

    def push(self):
        (self.workspace.root / "plan").mkdir(exist_ok=True)
        self.workspace.plan("download").write_text("{}")
        with chdir(self.workspace.root), Repo() as repo:
            repo.commit("download", force=True)
            repo.push("download", remote="shelf")
        self.commits.append((self.workspace.root / "dvc.lock").read_bytes())

    def pull(self):
        (self.workspace.root / "dvc.lock").write_bytes(self.random.choice(self.commits))
        with chdir(self.workspace.root), Repo() as repo:
            repo.pull("download", remote="shelf", force=True)

    def night(self):
        split, folder = Split.read(self.workspace.splits), self.workspace.model("two_branch")
        rows, seed = split.fitting(0), next(self.count)
        batch = {"train.people_per_batch": batch_people(rows, split, 8)}
        training = resolve({**TINY, **batch, "train.epochs": 1, "seed": seed}).training
        shutil.rmtree(folder, ignore_errors=True)
        examples = Examples(rows, ImageTable(self.workspace.images).read)
        fit(examples, training, self.base / f"work-{seed}").save(folder)
        self.trained = set(self.site.truth(rows)), TrainedOn.read(folder)
        update_gallery(self.workspace, "cpu")
        self.push()

    def promote(self):
        self.night()
        with patch.dict(os.environ):  # MLflow notes the store there, which is about to move.
            Registry(Store(self.workspace)).promote_by_hand("models/two_branch")
        assert update_gallery(self.workspace, "cpu").model["uri"].startswith("models:/reid/")

    def roll_back(self):
        registry = Registry(Store(self.workspace))
        while (registry.champion() or 0) < 2:
            self.promote()
        previous, _ = registry.roll_back()
        assert update_gallery(self.workspace, "cpu").model["uri"] == f"models:/reid/{previous}"

    def kill(self):
        """In the middle of `forget`, and then of a run that has new crops to store."""
        name, tracks = self.somebody()
        assert killed(lambda: forget(self.workspace, name), self.random.randint(4, 8))
        self.gone |= tracks
        catch_up(self.workspace)
        self.check_nothing_is_left()
        self.track_anew()
        assert killed(lambda: take_in(self.workspace), self.random.randint(1, 4 * len(self.days)))
        self.site.take_in()

    def check(self):
        """First as the next command finds the workspace, and then after a run."""
        catch_up(self.workspace)
        self.check_nothing_is_left()
        self.rows = self.site.take_in()
        for name in self.deleted:
            self.gone |= self.site.tracks_in(name) if self.days[name] > self.keep_days else set()
        self.check_nothing_is_left()
        assert set(self.site.truth(self.rows)) == self.there, "somebody else has gone"
        self.check_held_out()
        self.check_decisions()
        self.check_agreement()

    def check_nothing_is_left(self):
        self.site.recorded()
        for file in filter(Path.is_file, self.workspace.root.rglob("*")):
            left = {self.site.truth_of[digest] for digest in images_under(file)} & self.gone
            assert not left, f"something is left of somebody, in {file}"

    def check_held_out(self):
        rows, truth = self.rows, self.site.truth(self.rows)
        self.held |= set(truth[rows.person_id.notna() & (rows.subset != "train")])
        assert not self.held & set(truth[rows.subset == "train"]), "a held-out track is trained on"
        tracks, seen = self.trained
        known = seen.through(Archive(self.workspace).history().lineage).knows(rows, "custom")
        assert tracks & self.there <= set(truth[known]), "the gate takes somebody for unseen"
        assert {person for person, _ in truth[known]} <= {person for person, _ in tracks}

    def check_decisions(self):
        people = ReviewQueue(self.workspace).people()
        standing = standing_decisions(Archive(self.workspace).history().decisions)
        placed = {key for key, (_, *pair) in self.decisions.items() if set(pair) <= self.there}
        assert {decision.id for decision in standing} == set(self.decisions)
        assert {decision.id for decision in people.applied} == placed, "a decision is dropped"
        assert {decision.id for decision in people.unplaced} == set(self.decisions) - placed
        links = {tuple(pair) for key, (kind, *pair) in self.decisions.items() if kind == "same"}
        found = self.site.truth(self.rows).groupby(self.rows.person_id).agg(frozenset)
        assert set(found) == {frozenset(pair) for pair in links if set(pair) <= self.there}

    def check_agreement(self):
        with chdir(self.workspace.root):
            gallery = api.Gallery(device="cpu")
        tables = [self.rows, gallery.table.rows, ReviewQueue(self.workspace).people().rows]
        ours, *others = (dict(zip(t.digest, t.person_id.fillna(""), strict=True)) for t in tables)
        assert others == [ours, ours], "search, the split and the review disagree"
        row = self.rows.iloc[self.random.randrange(len(self.rows))]
        [hit] = gallery.search(gallery.path_of(row.image_id), top=1).hits
        assert hit.image_id == row.image_id


@pytest.mark.parametrize(
    ("seed", "rounds"), [(0, 1), *(pytest.param(n, 4, marks=pytest.mark.slow) for n in (1, 2, 3))]
)
def test_a_month_at_a_site(tmp_path, seed, rounds):
    month = Month(tmp_path, seed)
    steps = ["night", "review", "review", "delete_video", "new_video"]
    for _ in range(rounds):
        steps += month.random.sample(STEPS, len(STEPS))
    for step in [*steps, "track_anew", "pull"]:
        print(step)
        getattr(month, step)()
        month.check()
    assert month.held and month.gone
