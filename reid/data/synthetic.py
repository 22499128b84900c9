"""Drawn people, seen by drawn cameras, for the demo dataset and the tests."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

WIDTH, HEIGHT, OVERSAMPLING = 64, 128, 2
Colour = tuple[int, ...]
CLOTH = [
    (30, 30, 35),
    (225, 225, 220),
    (120, 120, 125),
    (40, 55, 110),
    (170, 40, 45),
    (50, 115, 70),
    (205, 175, 70),
    (95, 140, 190),
    (125, 85, 55),
    (190, 120, 160),
]
SKIN = [(240, 200, 170), (200, 150, 110), (140, 95, 65), (90, 60, 45)]
HAIR = [(25, 20, 20), (90, 60, 30), (200, 170, 100), (160, 160, 160)]


@dataclass(frozen=True)
class Figure:
    top: Colour
    trim: Colour
    legs: Colour
    shoes: Colour
    skin: Colour
    hair: Colour
    pattern: int
    build: float
    sleeves: bool
    shorts: bool
    bag: Colour | None


@dataclass(frozen=True)
class Camera:
    light: NDArray[np.float64]
    gamma: float
    background: NDArray[np.float64]
    blur: float


def draw_dataset(folder: Path, people: range, cameras: int = 4, shots: int = 3) -> None:
    """Write PERSON/CAMERA/SHOT.jpg. A person is seen by all cameras but one, and at least two."""
    for person in people:
        rng = np.random.default_rng([0, person])
        figure = _figure(rng)
        for number in rng.permutation(cameras)[: max(cameras - 1, 2)]:
            camera = _camera(np.random.default_rng([1, number]))
            target = folder / f"{person:04}" / f"{number + 1}"
            target.mkdir(parents=True, exist_ok=True)
            for shot in range(shots):
                _photograph(figure, camera, rng).save(target / f"{shot}.jpg", quality=88)


def draw_person(person: int, camera: int, rng: np.random.Generator) -> Image.Image:
    """One more picture of the figure that `draw_dataset` draws under this number."""
    figure = _figure(np.random.default_rng([0, person]))
    return _photograph(figure, _camera(np.random.default_rng([1, camera])), rng)


def _figure(rng: np.random.Generator) -> Figure:
    def pick(colours: list[tuple[int, int, int]]) -> Colour:
        shade = colours[rng.integers(len(colours))] + rng.normal(0, 10, 3)
        return tuple(int(value) for value in shade.clip(0, 255))

    return Figure(
        pick(CLOTH),
        pick(CLOTH),
        pick(CLOTH[:5]),
        pick(CLOTH[:3]),
        pick(SKIN),
        pick(HAIR),
        pattern=int(rng.integers(4)),
        build=rng.uniform(9, 14),
        sleeves=rng.random() < 0.5,
        shorts=rng.random() < 0.3,
        bag=pick(CLOTH) if rng.random() < 0.4 else None,
    )


def _camera(rng: np.random.Generator) -> Camera:
    light = rng.uniform(0.7, 1.1) * rng.uniform(0.8, 1.2, 3)
    return Camera(light, rng.uniform(0.75, 1.3), rng.uniform(60, 190, 3), rng.uniform(0.4, 1.3))


def _photograph(figure: Figure, camera: Camera, rng: np.random.Generator) -> Image.Image:
    clutter = (camera.background + rng.normal(0, 32, (6, 3, 3))).clip(0, 255).astype(np.uint8)
    size = (WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING)
    image = Image.fromarray(clutter).resize(size, Image.Resampling.BICUBIC)
    _draw(ImageDraw.Draw(image), figure, rng)
    image = image.reduce(OVERSAMPLING).filter(ImageFilter.GaussianBlur(camera.blur))
    lit = 255 * (np.asarray(image) / 255) ** camera.gamma * camera.light * rng.uniform(0.8, 1.2)
    return Image.fromarray((lit + rng.normal(0, 5, lit.shape)).clip(0, 255).astype(np.uint8))


def _draw(canvas: ImageDraw.ImageDraw, figure: Figure, rng: np.random.Generator) -> None:
    scale, x0, y0 = rng.uniform(0.8, 1.05), 32 + rng.normal(0, 4), 64 + rng.normal(0, 4)
    side, stride, front = rng.choice([-1, 1]), rng.uniform(0, 9), rng.random() < 0.6
    half = figure.build * rng.uniform(0.7, 1)

    def at(x: float, y: float) -> tuple[float, float]:
        return OVERSAMPLING * (x0 + side * scale * x), OVERSAMPLING * (y0 + scale * y)

    def bar(start: tuple[float, float], end: tuple[float, float], width: float, c: Colour) -> None:
        canvas.line([at(*start), at(*end)], c, round(width * scale * OVERSAMPLING))

    for way in (-1, 1):
        hip, knee, foot = way * half / 2, way * (half + stride) / 2, way * (half / 2 + stride)
        bar((knee, 26), (foot, 54), 0.7 * half, figure.skin if figure.shorts else figure.legs)
        bar((hip, 0), (knee, 28), 0.95 * half, figure.legs)
        bar((foot, 52), (foot, 58), half, figure.shoes)
        elbow, hand = (way * (half + 3), -18), (way * (half + 2 + stride / 2), 2)
        bar(elbow, hand, 5, figure.top if figure.sleeves else figure.skin)
        bar((way * half, -37), elbow, 6, figure.top)
    bar((0, -39), (0, 4), 2 * half, figure.top)
    if figure.pattern == 1:
        for y in range(-33, 2, 9):
            bar((-half, y), (half, y), 3.5, figure.trim)
    elif figure.pattern == 2 and front:
        bar((0, -39), (0, 4), 0.7 * half, figure.trim)
    elif figure.pattern == 3:
        bar((-half, -32), (half, -32), 13, figure.trim)
    if figure.bag:
        bar((half + 2, -10), (half + 2, 10), 11, figure.bag)
    canvas.circle(at(0, -49), 8.5 * scale * OVERSAMPLING, figure.hair)
    if front:
        canvas.circle(at(1, -46), 6.5 * scale * OVERSAMPLING, figure.skin)
