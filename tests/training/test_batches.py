import numpy as np
import torch

from reid.settings.training import AugmentSettings
from reid.training.augment import DRAWS, augment
from reid.training.sampler import epoch_batches

FILL = torch.full((3,), -1.0)
PIXELS = torch.randint(256, (64, 32, 16, 3), dtype=torch.uint8, generator=torch.manual_seed(0))


def augmented(**settings):
    settings = AugmentSettings(**{"flip": 0, "shift": 0, "erase": 0, **settings})
    return augment(PIXELS, torch.rand(64, DRAWS, generator=torch.manual_seed(1)), settings, FILL)


def test_batches_hold_p_people_k_times_and_cover_most_images():
    labels = np.repeat(np.arange(40), [1, 2, 3, 4, *range(5, 41)])
    batches = epoch_batches(labels, 6, 4, np.random.default_rng(0))
    for batch in batches:
        assert list(np.unique(labels[batch], return_counts=True)[1]) == [4] * 6
        assert all(
            len(set(own)) == min(4, (labels == labels[own[0]]).sum()) for own in batch.reshape(6, 4)
        )
    assert len(np.unique(batches)) > 0.85 * len(labels)


def test_images_with_no_group_are_not_drawn_and_few_groups_repeat():
    labels = np.arange(18) % 3 - 1
    assert set(labels[epoch_batches(labels, 12, 4, np.random.default_rng(0))].ravel()) == {0, 1}


def test_nothing_and_flipping():
    assert augmented().equal(PIXELS.float())
    assert augmented(flip=1).equal(PIXELS.flip(2).float())


def test_shifting_is_a_crop_of_the_padded_image():
    padded = torch.nn.functional.pad(PIXELS.float(), (0, 0, 2, 2, 2, 2), value=-1)
    offsets = [
        next((y, x) for y in range(5) for x in range(5) if got.equal(whole[y : y + 32, x : x + 16]))
        for got, whole in zip(augmented(shift=0.125), padded, strict=True)
    ]
    assert len(set(offsets)) > 15


def test_erasing_fills_one_rectangle():
    for image in augmented(erase=1):
        erased = (image == -1).all(2)
        assert erased.sum() == erased.any(0).sum() * erased.any(1).sum()
        assert 0 < erased.float().mean() < 0.5
