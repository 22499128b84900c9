"""LOMO, against Liao's program in Octave.

Its Retinex is a MATLAB binary that Octave cannot load. So the peer is timed without one, while ours
is timed with it, and the descriptors are compared without.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy.io import loadmat, savemat

from benchmarks.measuring import Contest, Measured, isolated, peak_memory, timed
from reid.arrays import Pixels
from reid.data.images import decode_all
from reid.data.sources.archives import files_under, images_among
from reid.models.classic.lomo import SIZE, describe
from reid.settings.lomo import LomoSettings

IMAGES = 256
STAND_INS = {"Retinex": "x", "normc": "x ./ vecnorm(x)"}  # Octave has neither.
SCRIPT = "load in.mat; tic; found = LOMO(images); seconds = toc; save -v6 out.mat found seconds"


def descriptors(images: Path, program: Path) -> Contest:
    files = [(images / name).read_bytes() for name in images_among(files_under(images))[:IMAGES]]
    pixels = decode_all(files, SIZE)
    ours, theirs = isolated(_ours, pixels), isolated(_octave, pixels, program.resolve())
    a, b = describe(pixels, LomoSettings(retinex=False)), theirs.answer
    cosine = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    words = f"a mean cosine of {cosine.mean():.4f}, and at least {cosine.min():.4f}"
    work = f"LOMO of {len(pixels)} images"
    return Contest(work, "Liao's program", ours, theirs, cosine.mean() >= 0.998, words)


def _ours(pixels: Pixels) -> Measured:
    return timed(lambda: describe(pixels, LomoSettings()), 9, len)


def _octave(pixels: Pixels, program: Path) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        savemat(Path(folder, "in.mat"), {"images": pixels.transpose(1, 2, 3, 0)})
        for name, value in STAND_INS.items():
            Path(folder, f"{name}.m").write_text(f"function y = {name}(x)\ny = {value};\nend\n")
        command = ["octave-cli", "--path", str(program), "--eval", f"pkg load image; {SCRIPT}"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        out = loadmat(Path(folder, "out.mat"))
    return Measured(out["seconds"].item(), peak_memory(), out["found"].T)
