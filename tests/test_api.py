import shutil
from dataclasses import replace

import faiss
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from reid import api
from reid.models.classic.model import LomoModel
from reid.models.classic.pca import fit_pca
from reid.models.trained_on import TrainedOn
from reid.search.index import SMALL
from reid.settings.lomo import LomoSettings
from reid.storage.digests import file_digest
from tests.layouts import drawn, lay_out


def save_model(crops, folder, components=20):
    """LOMO with a PCA of the first ten people."""
    files = [file.read_bytes() for file, *_ in drawn(crops)[:40]]
    pca = fit_pca(LomoModel(LomoSettings()).embed(files), components)
    LomoModel(LomoSettings(), pca).save(folder)
    seen = [(person, file_digest(file)) for file, person, _ in drawn(crops)[:40]]
    TrainedOn.of(pd.DataFrame(seen, columns=["person_id", "digest"]), "custom").write(folder)
    return folder


@pytest.fixture
def model(crops, tmp_path):
    return save_model(crops, tmp_path / "model")


@pytest.fixture
def gallery(crops, model, tmp_path):
    api.embed(crops, tmp_path / "gallery.parquet", model)
    return tmp_path / "gallery.parquet"


def test_every_layout_gives_the_same_scores(crops, tmp_path):
    sources = lay_out(drawn(crops)[:80], tmp_path)
    scores = [api.evaluate(api.embed(source, tmp_path / "t.parquet", "lomo")) for source in sources]
    assert scores[0] == scores[1] == scores[2] and scores[0]["queries"] == 80


def test_people_the_model_trained_on_are_found_but_not_scored(crops, gallery):
    assert [api.evaluate(gallery)[key] for key in ("queries", "left_out")] == [200, 40]
    [answer] = api.search([drawn(crops)[0][0]], gallery, top=3)
    assert answer.match and [hit.rank for hit in answer.hits] == [1, 2, 3]
    assert (answer.hits[0].person_id, answer.hits[0].match) == ("0000", True)


def test_a_stranger_is_no_match_and_the_sheet_shows_both(crops, gallery, tmp_path):
    Image.new("RGB", (30, 90), "orange").save(tmp_path / "stranger.png")
    images = [tmp_path / "stranger.png", drawn(crops)[0][0]]
    stranger, known = api.search(images, gallery, sheet=tmp_path / "sheet.png")
    assert (stranger.match, known.match) == (False, True)
    assert Image.open(tmp_path / "sheet.png").getpixel((40, 60)) == (255, 165, 0)


def test_faiss_finds_nearly_what_the_scan_finds(crops, gallery):
    small, rng = api.FeatureTable.read(gallery), np.random.default_rng(0)
    large = small.take(rng.integers(len(small), size=SMALL + 500))
    noise = small.embeddings.std() * rng.standard_normal(large.embeddings.shape, np.float32)
    rows = large.rows.assign(image_id=large.rows.index.astype("str"))
    replace(large, rows=rows, embeddings=large.embeddings + noise).write(gallery)
    images = [file for file, *_ in drawn(crops)[:20]]
    exact, approximate = (
        {(a.query, h.image_id) for a in api.search(images, gallery, approximate=on) for h in a.hits}
        for on in (False, True)
    )
    [index] = gallery.parent.glob("*.faiss")
    assert type(faiss.read_index(str(index))) is faiss.IndexRefine
    assert len(exact & approximate) > 0.95 * len(exact)


def test_extending_embeds_only_what_is_new(crops, gallery, tmp_path):
    marked = api.FeatureTable.read(gallery)
    replace(marked, embeddings=np.zeros_like(marked.embeddings)).write(gallery)
    (tmp_path / "today").mkdir()
    Image.new("RGB", (30, 90), "orange").save(tmp_path / "today/new.png")
    for source in (tmp_path / "today", crops, tmp_path / "today"):
        table = api.embed(source, gallery, extend=True)
    assert len(table) == 241 and list(table.rows.image_id[table.embeddings.any(1)]) == ["new.png"]
    [answer] = api.search([tmp_path / "today/new.png"], gallery)
    assert (answer.hits[0].image_id, answer.hits[0].person_id) == ("new.png", None)


def test_vectors_of_two_models_are_never_mixed(crops, model, gallery):
    before, image = gallery.read_bytes(), drawn(crops)[0][0]
    with pytest.raises(api.ReidError, match="reid reembed"):
        api.embed(crops, gallery, "lomo", extend=True)
    save_model(crops, model, components=19)
    with pytest.raises(api.ReidError, match="reid reembed"):
        api.search([image], gallery)
    assert gallery.read_bytes() == before
    api.reembed(gallery, model)
    assert api.search([image], gallery)[0].match


def test_bad_input_loses_nothing(crops, model, tmp_path):
    source = shutil.copytree(crops / "0001", tmp_path / "source")
    api.embed(source, tmp_path / "g.parquet", model)
    before = (tmp_path / "g.parquet").read_bytes()
    away = source.rename(tmp_path / "away")
    with pytest.raises(api.ReidError, match="files are gone"):
        api.reembed(tmp_path / "g.parquet", "lomo")
    away.rename(source)
    with pytest.raises(api.ReidError, match="not a Parquet file"):
        api.embed(source, model / "model.json", model)
    (model / "model.safetensors").write_bytes(b"")
    with pytest.raises(api.ReidError, match="damaged"):
        api.embed(source, tmp_path / "g.parquet", model)
    assert (tmp_path / "g.parquet").read_bytes() == before
