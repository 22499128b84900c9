"""ONNX detectors of each family, as small graphs that find a red figure; and when they run."""

import numpy as np
import pytest
import torch
from PIL import Image

from reid.data.sources.video.detection import detect
from reid.data.sources.video.detectors import OnnxDetector
from reid.data.sources.video.frames import FrameFolder
from reid.data.sources.video.tracking import Sighted, colours_of, track
from reid.errors import ReidError

SIDE, CELLS = 64, 8 * 8 + 4 * 4 + 2 * 2
BOX = [120, 40, 160, 120]


def frame(box=BOX, colour=(255, 0, 0)):
    pixels = np.zeros((160, 256, 3), np.uint8)
    pixels[box[1] : box[3], box[0] : box[2]] = colour
    return pixels


def red_box(images, channel, full):
    """The centre and the size of the pixels that are red, if the input is as its family expects."""
    red = ((images[0, channel] - images[0, 1] > full / 2) & (images[0, channel] <= full)).float()
    locations = torch.arange(SIDE) + 0.5
    centre = torch.stack([red.sum(0) @ locations, red.sum(1) @ locations]) / red.sum().clamp(min=1)
    return centre, torch.stack([red.amax(0).sum(), red.amax(1).sum()]), red.amax()


class YoloV8(torch.nn.Module):
    def forward(self, images):
        centre, size, found = red_box(images, 0, 1)
        row = torch.cat([centre, size, torch.stack([found, 1 - found])])
        return (row[:, None] * (torch.arange(CELLS) == 5))[None]


class YoloX(torch.nn.Module):
    def forward(self, images):
        centre, size, found = red_box(images, 2, 255)
        cell = torch.tensor([1.0, 2.0])  # In the grid of stride 16.
        row = torch.cat([centre / 16 - cell, (size.clamp(min=1) / 16).log(), found.expand(3)])
        return (row * (torch.arange(CELLS) == 64 + 2 * 4 + 1)[:, None])[None]


class RtDetr(torch.nn.Module):
    def forward(self, images, orig_target_sizes):
        centre, size, found = red_box(images, 0, 1)
        corners = torch.cat([centre - size / 2, centre + size / 2]) / SIDE
        boxes = (corners * orig_target_sizes[0].repeat(2)).expand(1, 2, 4)
        return torch.tensor([[0, 2]]), boxes, found.expand(1, 2)


def exported(model, path):
    inputs = {"images": torch.zeros(1, 3, SIDE, SIDE)}
    outputs = ["output"]
    if isinstance(model, RtDetr):
        inputs["orig_target_sizes"], outputs = torch.tensor([[9, 9]]), ["labels", "boxes", "scores"]
    names = {"input_names": list(inputs), "output_names": outputs}
    torch.onnx.export(model, tuple(inputs.values()), path, dynamo=False, **names)
    return path


@pytest.mark.parametrize("family", [YoloV8, YoloX, RtDetr])
def test_each_family_finds_the_figure_in_the_frames_pixels(tmp_path, family):
    detector = OnnxDetector(exported(family(), tmp_path / "d.onnx"), None)
    corners, confidence = detector(frame())
    np.testing.assert_allclose(corners, [BOX], atol=3)
    assert confidence.tolist() == [1] and not len(detector(frame(colour=(0, 0, 255)))[0])


def test_another_kind_of_model_is_refused(tmp_path):
    with pytest.raises(ReidError, match="not a detector of the families"):
        OnnxDetector(exported(torch.nn.Flatten(), tmp_path / "d.onnx"), None)


def test_a_frame_in_which_nothing_has_moved_keeps_its_people_without_the_detector(tmp_path):
    moved, calls = [130, 40, 170, 120], []
    for number, box in enumerate([BOX] * 4 + [moved] * 4):
        noise = np.random.default_rng(number).integers(8, size=(160, 256, 3), dtype=np.uint8)
        Image.fromarray(np.maximum(frame(box), noise)).save(tmp_path / f"{number}.png")
    detector = OnnxDetector(exported(YoloV8(), tmp_path / "d.onnx"), None)
    sighted = list(detect(FrameFolder(tmp_path), lambda x: calls.append(1) or detector(x), every=2))
    assert [one.frame for one in sighted] == [1, 3, 5, 7] and len(calls) == 2
    np.testing.assert_allclose(
        [one.corners[0] for one in sighted], [BOX, BOX, moved, moved], atol=3
    )


@pytest.mark.parametrize(("second_colour", "tracks"), [((255, 0, 0), 1), ((0, 0, 255), 2)])
def test_a_walker_seen_four_times_a_second_is_one_track_unless_somebody_takes_over(
    second_colour, tracks
):
    sighted = []
    for step in range(10):
        box = [20 * step, 40, 20 * step + 40, 120]  # Half its width each time.
        corners = np.array([box], np.float32)
        colours = colours_of(frame(box, (255, 0, 0) if step < 5 else second_colour), corners)
        sighted.append(Sighted(6 * step + 1, corners, np.ones(1), colours))
    [boxes] = track(sighted, 4, 0.5)
    assert len(boxes) >= 9 and boxes.track.nunique() == tracks
