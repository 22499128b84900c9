"""Exports in the runtimes that trackers use, and ONNX files as models."""

import numpy as np
import pytest
import torch
from PIL import Image

from reid import api
from reid.data.images import IMAGENET_MEAN, IMAGENET_STD, decode_all
from reid.data.listing import Entry, read_entries, read_from_disk
from reid.data.protocol import Protocol
from reid.data.splits import Split
from reid.models.deep.model import NetworkModel
from reid.models.quantising import quantise
from reid.tasks import download, plans, split
from reid.workspace.paths import Workspace
from tests.layouts import drawn
from tests.workspaces import ROOT, run


@pytest.fixture(scope="module")
def files(crops):
    return [file for file, *_ in drawn(crops)[:5]]


@pytest.fixture(scope="module")
def wanted(network, files):
    return NetworkModel(network, "cpu", "float32").embed(files)


def as_trackers_give(files, size=(64, 32)):
    images = (decode_all(files, size) / 255 - IMAGENET_MEAN) / IMAGENET_STD
    return np.ascontiguousarray(images.transpose(0, 3, 1, 2), np.float32)


def in_onnx_runtime(path, images):
    import onnxruntime

    return onnxruntime.InferenceSession(path).run(None, {"images": images})[0]


def in_opencv(path, images):
    import cv2

    assert cv2.__version__.startswith("4.")
    net = cv2.dnn.readNetFromONNX(str(path))
    net.setInput(images)
    return net.forward()


def in_openvino(path, images):
    import openvino

    return openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(images)[
        0
    ]


@pytest.mark.parametrize("runtime", [in_onnx_runtime, in_opencv, in_openvino])
@pytest.mark.parametrize("count", [1, 5])
def test_the_float_export_runs_where_trackers_do(network, files, wanted, tmp_path, runtime, count):
    api.export(network, tmp_path / "m.onnx", input="float")
    got = runtime(tmp_path / "m.onnx", as_trackers_give(files[:count]))
    np.testing.assert_allclose(got, wanted[:count], atol=1e-4)


@pytest.mark.parametrize("kind", ["uint8", "float"])
def test_an_export_is_a_model_that_knows_whom_it_trained_on(
    network, crops, files, wanted, tmp_path, kind
):
    api.export(network, onnx := tmp_path / "m.onnx", input=kind)
    assert b"site-packages" not in onnx.read_bytes() and str(ROOT).encode() not in onnx.read_bytes()
    np.testing.assert_allclose(api.load_model(onnx).embed(files), wanted, atol=1e-4)
    ours, theirs = (
        api.evaluate(api.embed(crops, tmp_path / "g.parquet", m)) for m in (network, onnx)
    )
    assert ours["left_out"] == theirs["left_out"] > 0


def test_a_vendors_model_with_a_fixed_batch_is_searched_with(crops, files, tmp_path):
    vendor = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 8, 8), torch.nn.Flatten())
    torch.onnx.export(vendor, (torch.zeros(2, 3, 64, 32),), tmp_path / "v.onnx", dynamo=False)
    wanted = torch.nn.functional.normalize(
        vendor(torch.from_numpy(as_trackers_give(files)))
    ).detach()
    np.testing.assert_allclose(api.load_model(tmp_path / "v.onnx").embed(files), wanted, atol=1e-4)
    api.embed(crops, tmp_path / "g.parquet", tmp_path / "v.onnx")
    assert api.search(files[:1], tmp_path / "g.parquet")[0].hits[0].path == str(files[0])
    (tmp_path / "v.onnx").write_text("text")
    with pytest.raises(api.ReidError, match="not an ONNX model"):
        api.load_model(tmp_path / "v.onnx")


def test_int8_is_calibrated_and_checked_in_the_workspace(network, crops, files, wanted, tmp_path):
    command = ["reid", "export", network, "-o", "m.onnx", "--input", "float", "--int8"]
    assert "needs a workspace" in run(*command, cwd=tmp_path, ok=False).stderr
    dataset = {"name": "custom", "source": str(crops)}
    download.run(plans.DownloadPlan(dataset=dataset), Workspace(tmp_path))
    split.run(plans.SplitPlan(dataset=dataset), Workspace(tmp_path))
    assert "validation people, mAP changes" in run(*command, cwd=tmp_path).stderr
    assert b"QuantizeLinear" in (tmp_path / "m.onnx").read_bytes()
    for runtime in (in_onnx_runtime, in_openvino):
        assert (runtime(tmp_path / "m.onnx", as_trackers_give(files)) * wanted).sum(1).min() > 0.97


@pytest.fixture(scope="module")
def transformer(crops, tmp_path_factory):
    """`quick` itself, on small images and for a few steps."""
    folder = tmp_path_factory.mktemp("transformer") / "model"
    api.fit(crops, folder, {"network.height": 56, "network.width": 28, "train.epochs": 2})
    return folder


def test_a_transformer_exports_in_float_and_in_int8(transformer, crops, files, tmp_path):
    wanted = NetworkModel(transformer, "cpu", "float32").embed(files)
    api.export(transformer, plain := tmp_path / "float.onnx", input="float")
    rows = read_entries([Entry(file, str(file)) for file, *_ in drawn(crops)[:32]])[0]
    unlabelled = Split(rows.assign(subset="train", trial=0), Protocol("custom", "cross-camera"))
    quantise(plain, small := tmp_path / "int8.onnx", unlabelled, read_from_disk)
    assert small.stat().st_size < 0.3 * plain.stat().st_size
    for runtime in (in_onnx_runtime, in_openvino):
        for count in (1, 5):
            images = as_trackers_give(files[:count], (56, 28))
            np.testing.assert_allclose(runtime(plain, images), wanted[:count], atol=1e-4)
        assert (runtime(small, images) * wanted).sum(1).min() > 0.95


@pytest.mark.parametrize("kind", ["network", "lomo", "onnx"])
def test_embed_takes_what_a_tracker_holds(network, files, tmp_path, kind):
    if kind == "onnx":
        api.export(network, tmp_path / "m.onnx")
    model = api.load_model({"network": network, "lomo": "lomo", "onnx": tmp_path / "m.onnx"}[kind])
    image, frame = Image.open(files[0]), np.zeros((200, 200, 3), np.uint8)
    frame[9:137, 9:73] = np.asarray(image)[..., ::-1]
    vectors = model.embed([files[0].read_bytes(), str(files[0]), image, frame[9:137, 9:73, ::-1]])
    np.testing.assert_allclose(vectors, vectors[[0] * 4], atol=1e-6)
    assert model.embed([]).shape == (0, vectors.shape[1])
    with pytest.raises(api.ReidError, match="list of images"):
        model.embed(np.asarray(image))


@pytest.mark.parametrize("kind", ["network", "transformer"])
def test_a_search_starts_without_torch(request, kind, crops, files, tmp_path):
    api.embed(crops, tmp_path / "g.parquet", request.getfixturevalue(kind))
    done = run(
        "reid",
        "search",
        files[0],
        "--gallery",
        "g.parquet",
        cwd=tmp_path,
        PYTHONPROFILEIMPORTTIME="1",
    )
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "onnxruntime" in modules and not modules & {"torch", "mlflow", "numba", "matplotlib"}
    assert done.stdout.splitlines()[3].split()[:2] == ["1", "0000/1/0.jpg"]
