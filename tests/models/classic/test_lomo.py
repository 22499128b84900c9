import colorsys
import zipfile
from fractions import Fraction

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from reid.data.images import decode_all
from reid.models.classic.lomo import SIZE, describe
from reid.models.classic.retinex import retinex
from reid.settings.lomo import LomoSettings

PLAIN = LomoSettings(retinex=False)


def blotches(seed):
    rng = np.random.default_rng(seed)
    coarse = rng.integers(0, 256, (16, 6, 3)).repeat(8, 0).repeat(8, 1)
    return (coarse + rng.integers(-3, 4, coarse.shape)).clip(0, 255).astype(np.uint8)


def halve(x):
    return x.reshape(len(x) // 2, 2, x.shape[1] // 2, 2, -1).mean((1, 3))


def block(maps, bins):
    rows = [
        np.max(
            [
                np.bincount(m[y : y + 10, x : x + 10].ravel(), minlength=bins)
                for x in range(0, m.shape[1] - 9, 5)
            ],
            0,
        )
        for m in maps
        for y in range(0, len(m) - 9, 5)
    ]
    values = np.log1p(np.concatenate(rows))
    return values / np.linalg.norm(values)


def pattern(grey, r):
    padded, (h, w) = np.pad(grey, r, "edge"), grey.shape
    around = [padded[y : y + h, x : x + w] for y, x in [(r, 2 * r), (0, r), (r, 0), (2 * r, r)]]
    return sum(3**n * ((v < 0.7 * grey) + 2 * (v > 1.3 * grey)) for n, v in enumerate(around))


def from_the_description(image):
    hsv = [
        colorsys.rgb_to_hsv(*(Fraction(c, 255) for c in p)) for p in image.reshape(-1, 3).tolist()
    ]
    colour = [np.floor(8 * np.array(hsv, float) + 1e-9).clip(0, 7).reshape(*SIZE, 3)]
    grey = [np.rint(image @ [0.298936, 0.587043, 0.114021])[..., None]]
    for _ in range(2):
        colour.append(np.floor(halve(colour[-1])))
        grey.append(halve(grey[-1]))
    textures = [block([pattern(g[..., 0], r) for g in grey], 81) for r in (3, 5)]
    return np.concatenate([block([(c @ [1, 8, 64]).astype(int) for c in colour], 512), *textures])


@settings(max_examples=5)
@given(st.integers(0, 999))
def test_the_kernels_agree_with_the_description(seed):
    image = blotches(seed)
    np.testing.assert_allclose(describe(image[None], PLAIN)[0], from_the_description(image), 1e-5)


def test_retinex_agrees_with_its_description():
    image = blotches(0)
    light = image.mean(2) + 1
    ratio = np.mean([np.log(light / gaussian_filter(light, sigma)) for sigma in (5, 20)], 0)
    stretched = 255 * (0.5 + (ratio - ratio.mean()) / (4 * ratio.std())).clip(0, 1)
    wanted = (image * (stretched / light)[..., None]).clip(0, 255)
    np.testing.assert_allclose(retinex(image[None])[0], wanted, atol=0.51)


def test_the_thread_count_changes_nothing():
    images, found = np.stack([blotches(seed) for seed in range(5)]), []
    for threads in (1, numba.config.NUMBA_NUM_THREADS):
        numba.set_num_threads(threads)
        found.append(describe(images, LomoSettings()))
    np.testing.assert_array_equal(*found)


def test_one_image_is_described_as_in_a_batch_and_flat_ones_are_finite():
    images = np.stack([blotches(0), np.zeros((*SIZE, 3), np.uint8), blotches(1)])
    together = describe(images, LomoSettings())
    assert together.shape == (3, 26960) and np.isfinite(together).all()
    np.testing.assert_array_equal(describe(images[2:], LomoSettings())[0], together[2])


def test_the_rich_descriptor_cannot_tell_a_mirror():
    rich = describe(np.stack([blotches(0), blotches(0)[:, ::-1]]), LomoSettings(descriptor="rich"))
    np.testing.assert_array_equal(*rich)


@pytest.mark.realdata
def test_it_agrees_with_the_authors_program(shared):
    reference = np.load(shared / "reference/lomo-without-retinex.npz")
    with zipfile.ZipFile(shared / "data/viper.zip") as archive:
        files = [archive.read(f"VIPeR/{name}") for name in reference["files"]]
    ours, theirs = describe(decode_all(files, SIZE), PLAIN), reference["descriptors"]
    cosine = (ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    assert cosine.min() >= 0.998
