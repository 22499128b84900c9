"""Drawn video: figures that walk through a camera's view, two at a time."""

from fractions import Fraction

import av
import numpy as np

from reid.data.synthetic import draw_person

RATE, FRAMES_EACH = 10, 12


def scene(people, camera):
    """Frames (144, 256, 3), and MOT rows whose ids say nothing of who is who."""
    rng, frames, rows = np.random.default_rng(camera), [], []
    order = list(rng.permutation(people))
    for first in range(0, len(order), 2):
        for step in range(FRAMES_EACH):
            frames.append(frame := np.full((144, 256, 3), 110, np.uint8))
            for lane, person in enumerate(order[first : first + 2]):
                x, y = 128 * lane + 4 * step, 8
                frame[y : y + 128, x : x + 64] = draw_person(person, camera, rng)
                rows.append([len(frames), first + lane + 1, x, y, 64, 128, 1, -1, -1, -1])
    return frames, rows, dict(enumerate(order, 1))


def write_video(path, frames, times=None, rotation=0, sound=False, title=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("libx264", RATE, {"preset": "ultrafast", "crf": "12"})
        stream.cctx.height, stream.cctx.width, _ = frames[0].shape
        stream.cctx.time_base = Fraction(1, 1000)
        if title:
            container.metadata["title"] = title
        if sound:
            container.add_stream("aac", 8000)
        if rotation:
            stream.set_display_rotation(rotation)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels))
            frame.pts = round(1000 * (times[number] if times else number / RATE))
            frame.time_base = Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_boxes(path, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def film(path, people, camera, **options):
    """A video with its boxes beside it. Returns each track's person."""
    frames, rows, who = scene(people, camera)
    write_video(path, frames, **options)
    write_boxes(path.with_suffix(".txt"), rows)
    return who
