"""What taking in a source and updating the gallery cost, the first time and with 1% new images.

    python -m benchmarks.record [IMAGES]

The images are generated, as a tracker's crops in CAMERA/TRACK folders. The network is the tiny one,
which embeds far faster than any that is used, so the share is the least favourable. Times are
processor time, which other load on the machine changes little.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import numpy as np
from dvc.repo import Repo
from PIL import Image

from reid import api
from reid.models.deep.weights import new_network
from reid.models.trained_on import TrainedOn
from reid.search.own_gallery import update_gallery
from reid.settings.loading import resolve
from reid.training.fit import Fitted
from reid.workspace.init import init_workspace
from reid.workspace.paths import Workspace

CAMERAS, CROPS_A_TRACK = 6, 8
SETTINGS = {
    "dataset.name": "custom",
    "dataset.layout": "{camera}/{track}/*",
    "network.backbone": "tiny",
    "network.height": 64,
    "network.width": 32,
}


def record_cost(images: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        source, tracks = Path(scratch, "crops"), images // CROPS_A_TRACK
        _generate(source, range(tracks))
        workspace = init_workspace(
            Path(scratch, "site"), SETTINGS | {"dataset.source": str(source)}
        )
        model = workspace.model("two_branch")
        Fitted(new_network(resolve(SETTINGS).training), [], TrainedOn()).save(model)
        first = _take_in_and_embed(workspace)
        yield f"{images:,} images: {first[0]:.1f} s to take in, {first[1]:.1f} s for the gallery"

        new = _generate(source, range(tracks, tracks + tracks // 100))
        again, embed, start = _take_in_and_embed(workspace), api.load_model(model).embed, _seconds()
        embed(new)
        embedding = _seconds() - start
        yield (
            f"{len(new):,} more: {again[0]:.1f} s to take in, {again[1]:.1f} s for the gallery, of "
            f"which {embedding:.1f} s embed them. The rest is "
            f"{(sum(again) - embedding) / sum(first):.1%} of the first time."
        )
        shutil.rmtree(model)
        workspace.gallery.unlink()
        crops = _bytes_under(source)
        yield (
            f"The crops take {crops / 1e6:.0f} MB. Without its vectors and its model, the "
            f"workspace takes {_bytes_under(workspace.root) / crops:.2f} times that."
        )


def _generate(source: Path, tracks: range) -> list[Path]:
    """Blots of colour with grain, saved as `reid crop` would."""
    rng, files = np.random.default_rng(tracks.start), []
    grain = rng.normal(0, 5, (128, 64, 3))
    for track in tracks:
        (folder := source / f"camera{track % CAMERAS}/{track}").mkdir(parents=True)
        for shot in range(CROPS_A_TRACK):
            blots = Image.fromarray(rng.integers(40, 215, (8, 4, 3), np.uint8)).resize((64, 128))
            pixels = (np.asarray(blots) + grain).clip(0, 255).astype(np.uint8)
            files.append(folder / f"{shot}.jpg")
            Image.fromarray(pixels).save(files[-1], quality=95)
    return files


def _take_in_and_embed(workspace: Workspace) -> tuple[float, float]:
    """`dvc repro split`, with the start of each stage's process; and the gallery's update."""
    start = _seconds()
    with chdir(workspace.root), Repo() as repo:
        repo.reproduce("split")
    middle = _seconds()
    update_gallery(workspace, "cpu")
    return middle - start, _seconds() - middle


def _seconds() -> float:
    return sum(os.times()[:4])


def _bytes_under(folder: Path) -> int:
    files = [file.stat() for file in folder.rglob("*") if file.is_file()]
    return sum({file.st_ino: file.st_size for file in files}.values())


if __name__ == "__main__":
    for line in record_cost(int(sys.argv[1]) if sys.argv[1:] else 200_000):
        print(line, flush=True)
