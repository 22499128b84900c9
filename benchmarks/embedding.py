"""`reid embed` on JPEG files, against plain PyTorch. Both pay for their imports and their model."""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.market import market_rows
from benchmarks.measuring import Contest, Measured, isolated, same_scores, timed
from reid.arrays import Floats
from reid.data.features import FeatureTable
from reid.evaluation.scores import evaluate, summarise


def embedding(market: Path, model: Path, people: int | None, device: str) -> Contest:
    rows = market_rows(market, "query", "gallery", people=people)
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "images"), Path(scratch, "features.parquet")
        for path, name in zip(rows.path, rows.image_id, strict=True):
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, source / name)
        ours = isolated(_ours, source, model, output, device)
        theirs = isolated(_plain, model, output, device)
    work = f"Embedding {len(rows):,} JPEG files"
    return Contest(work, "plain PyTorch", ours, theirs, *same_scores(ours, theirs, 0.3))


def _ours(source: Path, model: Path, output: Path, device: str) -> Measured:
    options = [f"--model={model}", f"--output={output}", f"--device={device}"]
    command = [sys.executable, "-m", "reid", "embed", str(source), *options]
    return timed(
        lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL),
        answer=lambda _: _map(FeatureTable.read(output)),
    )


def _plain(model: Path, output: Path, device: str) -> Measured:
    table = FeatureTable.read(output)

    def work() -> Floats:
        from benchmarks import plain

        return plain.embed(model, list(table.rows.path), device)

    return timed(work, answer=lambda vectors: _map(replace(table, embeddings=vectors)))


def _map(table: FeatureTable) -> dict[str, float]:
    return {"mAP": summarise(evaluate(table))["mAP"]}
