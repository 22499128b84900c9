"""Cropping from video: its time against decoding alone, and the quality of our own tracks."""

import tempfile
import time
from pathlib import Path

import av
import numpy as np

from benchmarks.measuring import Contest, Measured, isolated, timed
from reid.data.sources.video.cropping import crop_video
from reid.data.sources.video.detection import detect_and_track
from reid.data.sources.video.frames import FrameFolder
from reid.data.sources.video.mot import BOX, COLUMNS, PEDESTRIAN, read_mot
from reid.settings.video import VideoSettings

# A track mixes two people if each has at least this share of its boxes.
MIXED = 0.1


def cropping(sequence: Path) -> Contest:
    """A MOTChallenge sequence as H.264, with its ground truth as the boxes."""
    boxes = sequence / "gt/gt.txt"
    with tempfile.TemporaryDirectory() as scratch:
        isolated(encode, sequence, video := Path(scratch, "video.mp4"))
        ours, theirs = isolated(_crop, video, boxes), isolated(_decode, video)
    real = set(read_mot(boxes).track)
    words = f"{len(ours.answer & real)} of {len(real)} real tracks, in {len(ours.answer)}"
    return Contest(
        f"Cropping {sequence.name}", "decoding alone", ours, theirs, ours.answer == real, words
    )


def encode(sequence: Path, video: Path) -> None:
    frames = FrameFolder(sequence)
    with av.open(str(video), "w") as container:
        stream = container.add_stream("libx264", round(frames.rate), {"preset": "veryfast"})
        stream.height, stream.width = (side // 2 * 2 for side in frames.size)
        for frame in frames:
            pixels = np.ascontiguousarray(frame.pixels()[: stream.height, : stream.width])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())


def tracking(sequence: Path, settings: VideoSettings) -> str:
    from trackers.eval import box_iou, evaluate_mot_sequence

    frames, started = FrameFolder(sequence), time.monotonic()
    ours, truth = detect_and_track(frames, settings), read_mot(sequence / "gt/gt.txt")
    speed = frames.count / (time.monotonic() - started)
    with tempfile.TemporaryDirectory() as scratch:
        for name, boxes in (("truth", truth), ("ours", ours)):
            # The evaluator takes the eighth column for a class, and scores only pedestrians.
            rows = boxes[COLUMNS].assign(kind=PEDESTRIAN, visible=1)
            rows.to_csv(Path(scratch, name), header=False, index=False)
        result = evaluate_mot_sequence(Path(scratch, "truth"), Path(scratch, "ours"), ["HOTA"])
    people = np.full(len(ours), -1)
    for number, own in ours.groupby("frame"):
        if len(real := truth[truth.frame == number]):
            overlap = box_iou(own[BOX].to_numpy(), real[BOX].to_numpy(), box_format="xywh")
            nearest = real.track.to_numpy()[overlap.argmax(1)]
            people[own.index] = np.where(overlap.max(1) > 0.5, nearest, -1)
    shares = ours.assign(person=people)[people >= 0].groupby("track").person.value_counts(True)
    mixed = ((shares >= MIXED).groupby("track").sum() > 1).sum()
    assert result.HOTA is not None
    return (
        f"{sequence.name}: HOTA {100 * result.HOTA.HOTA:.1f} at {speed:.2f} frames a second; "
        f"{mixed} of {ours.track.nunique()} tracks mix two of its {truth.track.nunique()} people"
    )


def _crop(video: Path, boxes: Path) -> Measured:
    return timed(
        lambda: crop_video(video, video.with_name("crops"), "1", boxes, VideoSettings()),
        repeats=3,
        answer=lambda rows: set(rows.track_id),
    )


def _decode(video: Path) -> Measured:
    """To FFmpeg's own planes, with no conversion to RGB."""

    def work() -> int:
        with av.open(str(video)) as container:
            container.streams.video[0].thread_type = "AUTO"
            return sum(1 for _ in container.decode(video=0))

    return timed(work, repeats=3)
