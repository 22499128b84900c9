"""The examples of docs/extending.md, and datasets that are only scored on."""

import re
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from reid import api
from reid.data.synthetic import draw_dataset
from reid.settings.loading import flatten, read_yaml
from reid.studies.latex import study_latex
from tests.layouts import drawn
from tests.tables import clustered
from tests.workspaces import ROOT, TINY, Workspace

PAGE = (ROOT / "docs/extending.md").read_text("utf-8")
CODE = "\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.S))
SETTINGS, STUDY = re.findall(r"```yaml\n(.*?)```", PAGE, re.S)[:2]


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "ideas", raising=False)
    (tmp_path / "ideas.py").write_text(CODE)
    (tmp_path / "ideas.yaml").write_text(SETTINGS)
    return TINY | {"train.epochs": 1} | flatten(read_yaml(tmp_path / "ideas.yaml"))


@pytest.mark.parametrize(
    "change",
    [
        {"custom.power": 2},
        {"train.sampler": None},
        {"loss.objective": None, "custom.scale": None},
        {"loss.objective": None, "custom.scale": None, "loss.metric": "ideas:contrastive"},
        {"network.backbone": "ideas:shallow"},
    ],
)
def test_each_function_and_its_setting_change_the_model(crops, settings, change):
    images = [file for file, *_ in drawn(crops)[:3]]
    one, other = api.fit(crops, "one", settings), api.fit(crops, "other", settings | change)
    assert one.card.settings["custom"] == {"power": settings["custom.power"]}
    assert one.card.digest != other.card.digest and np.isfinite(other.embed(images)).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"custom.powr": 2}, "custom.powr is no parameter"),
        ({"network.pooling": "gen"}, "Did you mean gem"),
        ({"network.pooling": "ideas:uniform"}, "is called with 1 argument"),
        ({"network.pooling": "wrong:unpooled", "custom.power": None}, r"to \(N, C\)"),
        ({"train.sampler": "wrong:short"}, "batches of 32 positions"),
    ],
)
def test_a_mistake_is_named(crops, settings, tmp_path, change, message):
    (tmp_path / "wrong.py").write_text(
        "import torch\ndef unpooled(channels): return torch.nn.Identity()\n"
        "def short(labels, p, k, rng): yield [0]"
    )
    with pytest.raises(api.ReidError, match=message):
        api.fit(crops, "model", settings | change)


def test_a_new_pooling_is_swept_and_scored_on_another_dataset(crops, settings, tmp_path):
    draw_dataset(tmp_path / "campus", range(100, 160), cameras=3, shots=2)
    changes = settings | {"evaluate.targets": ["../campus"]}
    space = Workspace.make(tmp_path / "space", crops, changes)
    (space / "ideas.py").write_text(CODE)
    (space / "power.yaml").write_text(STUDY)
    space.run("reid", "study", "power.yaml")
    seeds = pd.read_csv(space / "results/studies/power.csv")
    assert list(seeds.view) == ["plain"] * 2 + ["on_campus"] * 2 and seeds.mAP.nunique() == 4
    for line in seeds[seeds.view == "on_campus"].itertuples():
        run = space.mlflow().get_run(line.mlflow_run).data
        assert line.row == f"custom.power={run.params['custom.power']}"
        assert run.metrics["on_campus_mAP"] == pytest.approx(line.mAP)
    assert (space / "results/studies/power.pdf").read_bytes().count(b"/Type /Page ") == 3
    assert r"power=4/on\_campus" in (space / "results/studies/power.tex").read_text()
    assert "On campus, under the" in (space / ".reid/study/results/report.html").read_text()


def test_names_stay_text_in_latex():
    row = {"mAP": 1, "rank1": 2, "protocol": "a_b", "seeds": 1}
    row["intervals"] = {"mAP": [0, 2], "rank1": [1, 3]}
    text = study_latex("50% & more", {r"[x] \input{y}": row}, "z")
    assert r"50\% \& more" in text and r"{[}x{]} \textbackslash{}input\{y\}" in text


def test_explain_draws_each_branch(crops, network, tmp_path):
    api.explain(network, [file for file, *_ in drawn(crops)[:2]], tmp_path / "maps.png")
    assert Image.open(tmp_path / "maps.png").width == 2 * 3 * 130


@pytest.mark.parametrize("names", ["qf q_pids q_camids", "query_f query_label query_cam"])
def test_npz_features_score_as_a_table_does(tmp_path, names):
    table, arrays = clustered(0), {}
    for side, spelt in (("query", names), ("gallery", re.sub(r"\bq(uery)?", "g", names))):
        part = table.subset(side)
        columns = (
            part.embeddings,
            part.rows.person_id.astype(float),
            part.rows.camera_id.astype(int),
        )
        arrays |= dict(zip(spelt.split(), columns, strict=True))
    np.savez(tmp_path / "f.npz", **arrays)
    assert api.evaluate(tmp_path / "f.npz")["mAP"] == api.evaluate(table)["mAP"]
    np.savez(tmp_path / "f.npz", **arrays, paths=np.array([{}], object))
    with pytest.raises(api.ReidError, match="plain arrays"):
        api.evaluate(tmp_path / "f.npz")


def test_evaluate_says_when_a_table_is_not_its_benchmarks_protocol():
    table = clustered(0)
    assert api.evaluate(table)["departure"] is None
    table.rows["image_id"] = [f"query/{n:04}_c1s1_000151_01.jpg" for n in range(len(table))]
    assert "30 queries and 150 gallery images, for 3,368" in api.evaluate(table)["departure"]
