"""A model in daily use: int8, one crop, and one search through the server."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.market import market_rows
from benchmarks.measuring import Contest, Measured, isolated, same_scores, timed
from reid import api
from reid.data.images import decode_all
from reid.data.protocol import Protocol
from reid.evaluation.scores import evaluate, summarise
from reid.models.onnx_model import BATCH, OnnxModel
from reid.search.building import write_gallery

PORT = 8799


def int8(market: Path, workspace: Path, people: int) -> Iterator[Contest]:
    """All three get the same decoded pixels, so the time is the network's."""
    rows = market_rows(market, "query", "gallery", people=people)
    with tempfile.TemporaryDirectory() as scratch, chdir(workspace):
        plain, small = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
        api.export("models/two_branch", plain, input="float")
        api.export("models/two_branch", small, input="float", int8=True)
        ours = isolated(_embed, small, rows, False)
        for peer, openvino in (("ONNX Runtime", False), ("OpenVINO", True)):
            theirs = isolated(_embed, plain, rows, openvino)
            work = f"Embedding {len(rows):,} images in int8"
            yield Contest(work, f"{peer} in float32", ours, theirs, *same_scores(ours, theirs, 0.5))


def one_crop(market: Path, model: Path) -> Contest:
    pixels = decode_all(market_rows(market, "query", people=20).path[:32], (128, 64))
    ours, theirs = (isolated(_embed_batch, model, pixels[:count]) for count in (1, 32))
    gap = float(np.linalg.norm(ours.answer - theirs.answer) / np.linalg.norm(theirs.answer))
    return Contest(
        "One crop", "a batch of 32", ours, theirs, gap < 0.02, f"they differ by {gap:.2%}"
    )


def served_search(market: Path, model: Path, size: int) -> Contest:
    """In a gallery of real vectors with noise, repeated up to `size`."""
    with tempfile.TemporaryDirectory() as scratch:
        gallery, query = Path(scratch, "gallery.parquet"), _small_source(market, Path(scratch))
        isolated(_grown_gallery, Path(scratch, "images"), model, gallery, size)
        command = [sys.executable, "-m", "reid", "serve", f"--gallery={gallery}", f"--port={PORT}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=scratch) as server:
            try:
                assert server.stdout is not None
                token = server.stdout.readline().decode().partition("token=")[2].strip()
                ours = isolated(_ask_server, query, token)
            finally:
                server.terminate()
        theirs = isolated(_embed_and_faiss, model, gallery, query)
    shared = len(set(ours.answer) & set(theirs.answer))
    work, peer = f"A search with its timeline, in {size:,} images", "one crop and FAISS"
    return Contest(
        work, peer, ours, theirs, shared >= 9, f"{shared} of the 10 nearest are the same"
    )


def _embed(file: Path, rows: pd.DataFrame, openvino: bool) -> Measured:
    model = OnnxModel(file)
    pixels, run = decode_all(rows.path, model.size), model.embed_pixels
    if openvino:
        os.environ["CI"] = "true"  # OpenVINO's switch for its telemetry.
        import openvino as ov

        options = {"INFERENCE_PRECISION_HINT": "f32"}
        options["INFERENCE_NUM_THREADS"] = os.environ.get("OMP_NUM_THREADS", "0")
        compiled = ov.Core().compile_model(file, "CPU", options)

        def run(pixels: Any) -> Any:
            batches = np.split(pixels, range(BATCH, len(pixels), BATCH))
            return np.concatenate([compiled(model.as_input(batch))[0] for batch in batches])

    def scores(vectors: Any) -> dict[str, float]:
        table = api.FeatureTable(rows, vectors, Protocol("market1501", "single"))
        return {"mAP": summarise(evaluate(table))["mAP"]}

    run(pixels[:BATCH])
    return timed(lambda: run(pixels), answer=scores)


def _embed_batch(model: Path, pixels: Any) -> Measured:
    embed = api.load_model(model, "cpu").embed
    return timed(lambda: embed(list(pixels)), repeats=21, answer=lambda vectors: vectors[0])


def _small_source(market: Path, folder: Path) -> Path:
    """Links to 50 people's images in `folder`/images. Returns a query of one of them."""
    (folder / "images").mkdir()
    for path in market_rows(market, "gallery", people=50).path:
        (folder / "images" / path.name).symlink_to(path.resolve())
    return Path(market_rows(market, "query", people=1).path[0]).resolve()


def _grown_gallery(source: Path, model: Path, gallery: Path, size: int) -> None:
    small, rng = api.embed(source, gallery, model), np.random.default_rng(0)
    table = small.take(rng.integers(len(small), size=size))
    noise = table.embeddings.std() * rng.standard_normal(table.embeddings.shape, np.float32)
    names = pd.Series(range(size)).astype("str")
    # Only the first copies are labelled, so that most of the gallery is strangers, as at a site.
    rows = table.rows.assign(image_id=names, track_id=names, given_track=names)
    for name in ("person_id", "given_person"):
        rows.loc[len(small) :, name] = None
    noise[: len(small)] *= 0.3
    noise[len(small) :] *= 3
    noise += table.embeddings
    write_gallery(replace(table, rows=rows, embeddings=noise), gallery)


def _ask_server(query: Path, token: str) -> Measured:
    connection, body = HTTPConnection("127.0.0.1", PORT), query.read_bytes()

    def work() -> list[int]:
        connection.request(
            "POST", "/api/search?timeline=true", body, {"Authorization": f"Bearer {token}"}
        )
        return [int(hit["image_id"]) for hit in json.load(connection.getresponse())["hits"]]

    return timed(work, repeats=51)


def _embed_and_faiss(model: Path, gallery: Path, query: Path) -> Measured:
    import faiss

    vectors, embed = api.FeatureTable.read(gallery).embeddings, api.load_model(model, "cpu").embed
    index, body = faiss.IndexFlatL2(vectors.shape[1]), query.read_bytes()
    index.add(vectors)
    return timed(lambda: index.search(embed([body]), 10)[1][0].tolist(), repeats=51)
