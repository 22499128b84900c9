"""MOT's rows: `frame, id, left, top, width, height, confidence, …`, with frames from 1."""

from pathlib import Path

from reid.data.sources.video.box_table import BoxTable

BOX = ["x", "y", "width", "height"]
COLUMNS = ["frame", "track", *BOX, "confidence"]


def write_mot(path: Path, table: BoxTable) -> None:
    with path.open("w", newline="") as file:
        for boxes in table:
            rows = boxes[COLUMNS].assign(world_x=-1, world_y=-1, world_z=-1)
            rows.to_csv(file, header=False, index=False, float_format="%.2f")
