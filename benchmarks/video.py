"""Cropping from video: its time against decoding alone, and the quality of our own tracks."""

import tempfile
import time
from pathlib import Path

import av
import numpy as np
import pandas as pd

from benchmarks.measuring import Contest, Measured, isolated, timed
from reid.data.sources.video.box_reading import read_boxes
from reid.data.sources.video.cropping import crop_video
from reid.data.sources.video.detection import detect_and_track
from reid.data.sources.video.frames import FrameFolder
from reid.data.sources.video.mot import BOX
from reid.settings.video import VideoSettings

# A track mixes two people if each has at least this share of its boxes.
MIXED = 0.1


def cropping(sequence: Path) -> Contest:
    """A MOTChallenge sequence as H.264, with its ground truth as the boxes."""
    boxes = sequence / "gt/gt.txt"
    with tempfile.TemporaryDirectory() as scratch:
        isolated(encode, sequence, video := Path(scratch, "video.mp4"))
        ours, theirs = isolated(_crop, video, boxes), isolated(_decode, video)
    real = set(_truth(sequence).track)
    words = f"{len(ours.answer & real)} of {len(real)} real tracks, in {len(ours.answer)}"
    return Contest(
        f"Cropping {sequence.name}", "decoding alone", ours, theirs, ours.answer == real, words
    )


def encode(sequence: Path, video: Path) -> None:
    frames = FrameFolder(sequence)
    with av.open(str(video), "w") as container:
        stream = container.add_stream("libx264", round(frames.rate), {"preset": "veryfast"})
        stream.cctx.height, stream.cctx.width = (side // 2 * 2 for side in frames.size)
        for frame in frames:
            pixels = np.ascontiguousarray(frame.pixels()[: stream.cctx.height, : stream.cctx.width])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())


def tracking(sequence: Path, settings: VideoSettings) -> str:
    from trackers.eval import box_iou

    frames, started = FrameFolder(sequence), time.process_time()
    ours = pd.concat(detect_and_track(frames, settings), ignore_index=True)
    minutes = (time.process_time() - started) / (frames.count / frames.rate)
    truth = _truth(sequence)
    people = np.full(len(ours), -1)
    for number, own in ours.groupby("frame"):
        if len(real := truth[truth.frame == number]):
            overlap = box_iou(own[BOX].to_numpy(), real[BOX].to_numpy(), box_format="xywh")
            nearest = real.track.to_numpy()[overlap.argmax(1)]
            people[own.index] = np.where(overlap.max(1) > 0.5, nearest, -1)
    shares = ours.assign(person=people)[people >= 0].groupby("track").person.value_counts(True)
    mixed = ((shares >= MIXED).groupby("track").sum() > 1).sum()
    found = len({person for _, person in shares.groupby("track").idxmax()})
    return (
        f"{sequence.name}: {minutes:.1f} processor minutes for a minute of video; {found} of "
        f"{truth.track.nunique()} people have a track; "
        f"{mixed} of {ours.track.nunique()} tracks mix two"
    )


def _truth(sequence: Path) -> pd.DataFrame:
    return pd.concat(
        read_boxes(sequence / "gt/gt.txt", FrameFolder(sequence), VideoSettings()).table
    )


def _crop(video: Path, boxes: Path) -> Measured:
    return timed(
        lambda: crop_video(video, video.with_name("crops"), "1", boxes, VideoSettings()),
        repeats=3,
        answer=lambda cropped: set(cropped.rows.track_id),
    )


def _decode(video: Path) -> Measured:
    """To FFmpeg's own planes, with no conversion to RGB."""

    def work() -> int:
        with av.open(str(video)) as container:
            container.streams.video[0].thread_type = "AUTO"
            return sum(1 for _ in container.decode(video=0))

    return timed(work, repeats=3)
