"""Linking tracks, and learning from them."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from torch._subclasses import FakeTensorMode
from torch.nn import functional as F

from benchmarks.tracks import quality_of
from reid.data.labels import Labels
from reid.data.listing import Entry, read_entries, read_from_disk
from reid.data.tracks import Tracks
from reid.evaluation.ranking import rank_embeddings
from reid.linking.clustering import likeness, link_tracks, track_vectors
from reid.models.deep.model import NetworkModel
from reid.settings.loading import resolve
from reid.training.fit import Examples, fit
from reid.training.objectives.proxies import ProxyObjective
from tests.layouts import drawn
from tests.training.devices import DEVICES
from tests.workspaces import TINY

NO_PAIRS = np.empty((0, 2), np.int64)
NO_TIMES = np.full(300, np.nan)


def generated(seed, noise=0.5, apart=NO_PAIRS, person=None, time=NO_TIMES):
    """50 people on 6 cameras, which change how they look more than who they are does."""
    rng, who, camera = np.random.default_rng(seed), np.arange(300) // 6, np.arange(300) % 6
    looks = rng.normal(size=(50, 32))[who] + 3 * rng.normal(size=(6, 32))[camera]
    first, last = (looks + noise * rng.normal(size=(2, 300, 32))).astype(np.float32)
    person = np.full(300, -1) if person is None else person
    tracks = Tracks(np.arange(300).repeat(2), camera, person, apart, time, camera)
    return track_vectors(first, last, tracks), tracks, who


def together(groups):
    return groups[:, None] == groups


def test_tracks_are_linked_across_cameras():
    vectors, tracks, who = generated(0)
    found, true = together(link_tracks(vectors, tracks, 0.4)), together(who)
    assert (found & true).sum() > 0.95 * true.sum() and (found & true).sum() > 0.9 * found.sum()


@pytest.mark.parametrize("seed", range(3))
def test_sparse_linking_agrees_with_scipys_average_linkage(seed):
    vectors, tracks, _ = generated(seed, noise=1.8)
    distances = squareform(1 - likeness(vectors, tracks).toarray().clip(max=1), checks=False)
    wanted = together(fcluster(linkage(distances, "average"), 0.6, "distance"))
    found = together(link_tracks(vectors, tracks, 0.4))
    assert (found ^ wanted).sum() < 0.02 * wanted.sum()  # Ties may fall either way.


def walks(seed):
    """People come ten minutes apart and pass the cameras in turn. No two clocks agree."""
    rng, who, camera = np.random.default_rng(seed), np.arange(300) // 6, np.arange(300) % 6
    return 600 * who + rng.uniform(0, 1e5, 6)[camera] + rng.normal(0, 15, 300)


def wrong_pairs(seed, time):
    vectors, tracks, who = generated(seed, noise=2, time=time)
    return (together(link_tracks(vectors, tracks, 0.5)) ^ together(who)).sum()


@pytest.mark.parametrize("seed", range(3))
def test_delays_between_cameras_link_people_whose_looks_do_not(seed):
    by_looks, some_missing = wrong_pairs(seed, NO_TIMES), walks(seed)
    some_missing[::7] = np.nan
    assert wrong_pairs(seed, walks(seed)) < 0.6 * by_looks
    assert wrong_pairs(seed, some_missing) < by_looks


@pytest.mark.parametrize("seed", range(3))
def test_times_that_say_nothing_do_no_harm(seed):
    shuffled = np.random.default_rng(seed).permutation(walks(seed))
    for time in (shuffled, np.zeros(300)):
        assert wrong_pairs(seed, time) <= 1.03 * wrong_pairs(seed, NO_TIMES)


def test_what_is_known_overrules_what_is_seen():
    person = np.full(300, -1)
    person[[6, 7, 12, 299]] = 0, 1, 2, 2
    groups = link_tracks(*generated(0, apart=np.array([[0, 1]]), person=person)[:2], 0.4)
    assert groups[0] != groups[1] and groups[6] != groups[7] and groups[12] == groups[299]


def test_a_step_reads_no_value_back_to_the_host():
    objective = ProxyObjective(resolve({}).loss, 2, 16, generated(0)[1])
    with FakeTensorMode(allow_non_fake_inputs=True):
        x = torch.rand(8, 32, requires_grad=True)
        assert objective([(x, x)], torch.arange(8), 0.3)[0].requires_grad


def test_proxies_move_towards_the_batch_only_after_the_backward_pass():
    objective, rng = (
        ProxyObjective(resolve({}).loss, 1, 8, generated(0)[1]),
        np.random.default_rng(0),
    )
    objective.start_epoch(0, lambda images: rng.random((len(images), 8), np.float32), rng)
    epoch = objective.epoch()
    x, targets = torch.randn(2, 8), torch.from_numpy(epoch.targets[[0, 2]])
    wanted = objective.memory.clone()
    objective([(x, x)], targets, 0.3)
    assert objective.memory.equal(wanted)
    objective.end_step(x, targets)
    wanted[targets, 0] = F.normalize(0.2 * wanted[targets, 0] + 0.8 * F.normalize(x))
    torch.testing.assert_close(objective.memory, wanted)


def test_training_on_good_vectors_gets_the_right_people():
    vectors, tracks, who = generated(0)
    objective = ProxyObjective(resolve({}).loss, 1, 32, tracks)
    objective.start_epoch(1, lambda images: vectors[images // 2], np.random.default_rng(0))
    rows = pd.DataFrame({"person_id": who, "camera_id": tracks.camera}).loc[tracks.of_image]
    found = quality_of(objective.epoch().groups, rows)
    assert found.precision > 90 and found.recall > 90


@pytest.fixture(scope="module")
def truth(crops):
    entries = [
        Entry(file, str(file), person, camera, person) for file, person, camera in drawn(crops)
    ]
    return read_entries(entries)[0]


def fitted(rows, work, changes, **options):
    training = resolve({**TINY, "train.device": "cpu", **changes}).training
    return fit(Examples(rows, read_from_disk), training, work, **options)


@pytest.mark.parametrize("known", ["tracks", "cameras", "a mix"])
def test_training_without_links_across_cameras_helps_on_new_people(truth, tmp_path, known):
    rows, links, scores = truth[:160].copy(), [], []
    rows.loc[40 if known == "a mix" else 0 :, "person_id"] = None
    rows.loc[{"tracks": 160, "cameras": 0, "a mix": 120}[known] :, "track_id"] = None
    start = fitted(truth[:40], tmp_path / "start", {"train.epochs": 20})
    start.save(tmp_path / "model")
    labels = Labels.of(truth[160:], "camera")
    for epochs in (0, 12):
        options = {
            "start": tmp_path / "model",
            "after_epoch": lambda _, groups: links.append(groups),
        }
        fitted(rows, tmp_path / "work", {"train.epochs": epochs}, **options).save(tmp_path / "new")
        x = NetworkModel(tmp_path / "new").embed(list(truth.path[160:]))
        scores.append(rank_embeddings(x, x, labels, labels).ap.mean())
    found = quality_of(links[-1], truth[:160])
    # So tiny a network links poorly, but far better than chance, which is 2.5% right.
    assert scores[1] > scores[0] + 0.1 and found.precision > 8 and found.recall > 40


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("cameras", [True, False])
def test_labelled_people_can_learn_from_proxies(truth, tmp_path, cameras, device):
    rows, groups = truth[:80] if cameras else truth[:80].assign(camera_id=None), []
    changes = {"loss.classifier": "proxies", "train.epochs": 8, "train.device": device}
    history = fitted(rows, tmp_path, changes, after_epoch=lambda _, g: groups.append(g)).history
    assert (together(groups[-1]) == together(pd.factorize(rows.person_id)[0])).all()
    assert history[-1]["accuracy"] > history[0]["accuracy"] and "linked" not in history[-1]
    assert history[-1]["cross_entropy"] < history[0]["cross_entropy"]


def test_a_labelled_person_with_one_image_is_still_drawn(truth):
    rows = truth[:80].assign(person_id=["single", *truth.person_id[1:80]])
    objective = ProxyObjective(resolve({}).loss, 1, 8, Tracks.of(rows))
    rng = np.random.default_rng(0)
    objective.start_epoch(0, lambda images: rng.random((len(images), 8), np.float32), rng)
    epoch = objective.epoch()
    assert (together(epoch.groups) == together(pd.factorize(rows.person_id)[0])).all()
    assert epoch.groups.min() == 0


def test_an_image_that_is_linked_to_nothing_is_neither_drawn_nor_a_negative():
    camera, nobody = np.zeros(5, np.int64), np.full(5, -1)
    apart = np.column_stack(np.triu_indices(5, 1))
    tracks = Tracks(
        np.array([0, 0, 1, 1, 2, 2, 3, 3, 4]), camera, nobody, apart, NO_TIMES[:5], camera
    )
    objective, rng = ProxyObjective(resolve({}).loss, 1, 8, tracks), np.random.default_rng(0)
    objective.start_epoch(0, lambda images: rng.random((len(images), 8), np.float32), rng)
    epoch = objective.epoch()
    assert epoch.groups.tolist() == [0, 0, 1, 1, 2, 2, 3, 3, -1]
    x, targets = torch.rand(8, 8), torch.from_numpy(epoch.targets[:8])
    other = copy.deepcopy(objective)
    other.memory[4] = F.normalize(x[:1])
    assert objective([(x, x)], targets, 0.3)[0] == other([(x, x)], targets, 0.3)[0]


def test_a_resumed_run_ends_with_the_same_weights(truth, tmp_path):
    def stop_between_two_linkings(history, groups):
        if len(history) == 16:
            raise KeyboardInterrupt

    rows, changes = (
        truth[:64].assign(person_id=None).astype({"person_id": "str"}),
        {"train.epochs": 32},
    )
    with pytest.raises(KeyboardInterrupt):
        fitted(rows, tmp_path / "stopped", changes, after_epoch=stop_between_two_linkings)
    resumed, whole = (fitted(rows, tmp_path / name, changes) for name in ("stopped", "whole"))
    torch.testing.assert_close(
        resumed.network.state_dict(), whole.network.state_dict(), rtol=0, atol=0
    )
