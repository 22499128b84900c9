"""The same images in each layout of own data."""

import csv
import shutil

import pandas as pd


def lay_out(images, folder):
    """From (file, person, camera) triples, three sources: folders, names and a manifest."""
    rows = [["path", "person_id", "camera_id"]]
    for n, (file, person, camera) in enumerate(images):
        for name in (
            f"folders/{person}/{camera}/{n}.jpg",
            f"names/{person}_c{camera}s1_{n:06}_00.jpg",
            f"manifest/{len(images) - n}.jpg",
        ):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / name)
        rows.append([f"{len(images) - n}.jpg", person, camera])
    with (folder / "manifest/crops.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return [folder / name for name in ("folders", "names", "manifest")]


def drawn(crops):
    return [(file, *file.parts[-3:-1]) for file in sorted(crops.rglob("*.jpg"))]


def as_tracks(crops):
    """A manifest's rows with no labels. Each pair of images of a person on a camera is a track."""
    rows = pd.DataFrame(drawn(crops), columns=["path", "person_id", "camera_id"])
    return rows.assign(person_id=None, track_id=rows.index // 2)
