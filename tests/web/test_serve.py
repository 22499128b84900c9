"""`reid serve`, through a real browser and through its JSON."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pandas as pd
import psutil
import pytest
import requests
from playwright.sync_api import expect

from reid.people.decisions import read_decisions, standing_verdicts
from reid.web.guard import MOST_UPLOAD_BYTES
from tests.layouts import as_tracks, drawn
from tests.workspaces import Workspace, free_port, run, wait_until

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def prepared(crops, network, tmp_path_factory):
    """Tracks with no labels, a run on them, a champion, and a gallery with labels and times."""
    base, rows = tmp_path_factory.mktemp("served"), as_tracks(crops)
    rows = rows.assign(camera_id=rows.camera_id.replace("1", MARKUP), time=100.0 * rows.index)
    rows.to_csv(base / "tracks.csv", index=False)
    rows.assign(person_id=[person for _, person, _ in drawn(crops)]).to_csv(
        base / "people.csv", index=False
    )
    space = Workspace.make(base / "space", base / "tracks.csv", {"train.start_from": str(network)})
    space.run("dvc", "repro")
    space.run("reid", "promote", network)
    space.run("reid", "embed", base / "people.csv", "-o", "gallery.parquet")
    return space


@pytest.fixture
def space(prepared, tmp_path):
    return prepared.copy(tmp_path / "space")


@pytest.fixture
def server(space):
    port = free_port()
    process = space.start("reid", "serve", "--gallery", "gallery.parquet", "--port", port)
    process.url = f"http://127.0.0.1:{port}"

    def answers():
        assert process.poll() is None, space.log.read_text()
        with suppress(requests.ConnectionError):
            return requests.get(f"{process.url}/api/gallery").ok

    wait_until(answers)
    yield process
    process.kill()
    process.wait()
    assert "Traceback" not in space.log.read_text()


def verdicts(space):
    return standing_verdicts(read_decisions([space / "review/decisions.jsonl"]))


def answer(url, verdict_for):
    """Decide the next likely link. Returns the decision's id, or None if none is left."""
    if question := requests.get(f"{url}/api/review").json()["question"]:
        pair = {side: question[side] for side in ("first", "second")}
        body = {"verdict": verdict_for(*pair.values()), **pair}
        return requests.post(f"{url}/api/review/decisions", json=body).json()["id"]
    return None


def test_the_search_page(server, crops, page):
    page.goto(server.url)
    page.set_input_files("#files", drawn(crops)[100][0])
    expect(page.locator("#verdict")).to_have_text("Match")
    expect(page.locator("#meaning")).to_contain_text("5% of strangers match")
    expect(page.locator("#results figure")).to_have_count(20)
    page.select_option("#cameras", MARKUP)
    expect(page.locator("#results h2")).to_have_text([f"Camera {MARKUP}"])
    clicked = page.locator("#results button").first.get_attribute("title")
    page.locator("#results button").first.click()
    expect(page.get_by_title(clicked, exact=True)).to_have_count(0)
    page.wait_for_load_state("networkidle")
    assert page.locator("img").evaluate_all("all => all.every(img => img.naturalWidth === 64)")
    page.set_input_files("#files", __file__)
    expect(page.locator("#error")).to_contain_text("it is not an image")
    assert not page.errors and all(server.url in url for url in page.requested)


def test_the_review_page(server, space, page):
    page.goto(f"{server.url}/review")
    for count, key in enumerate("sduz"):
        expect(page.locator("#same")).to_be_enabled()
        expect(page.locator("#progress")).to_contain_text(f"{count} decided")
        if key == "u":
            unsure_of = page.locator("#sides h2").all_inner_texts()
        page.keyboard.press(key)
    expect(page.locator("#sides h2")).to_have_text(unsure_of)
    assert page.locator("#sides img").first.bounding_box()["height"] >= 300
    server.kill()
    assert [verdict.kind for verdict in verdicts(space)] == [
        "same",
        "different",
    ] and not page.errors


def test_the_next_run_uses_decisions_and_dvc_versions_them(server, space, crops, tmp_path):
    rows = pd.read_parquet(space / "data/identities.parquet")
    person = dict(zip(rows.digest.str[:16], rows.image_id.str.split("/").str[-3], strict=True))
    while answer(server.url, lambda a, b: "same" if person[a] == person[b] else "different"):
        pass
    space.set({"train.start_from": None, "methods.lomo": False}).run("dvc", "repro")
    rows = pd.read_parquet(space / "data/splits.parquet").dropna(subset="person_id")
    assert (rows.digest.str[:16].map(person).groupby(rows.person_id).nunique() == 1).all()
    assert rows.person_id[rows.subset == "gate"].nunique() >= 5
    assert space.json("results/metrics.json")["two_branch"]["queries"] > 0

    before = verdicts(space)
    shutil.rmtree(space / "review")
    (space / "data/decisions.jsonl").unlink()
    space.run("dvc", "checkout")
    space.run("dvc", "repro", "split")
    assert standing_verdicts(read_decisions([space / "data/decisions.jsonl"])) == before


def test_other_pages_can_neither_read_nor_write(server, space, crops, page, tmp_path):
    question = requests.get(f"{server.url}/api/review").json()["question"]
    body = json.dumps({"verdict": "same", "first": question["first"], "second": question["second"]})
    attempts = """async ([url, body, image]) => {
        const blind = {method: "POST", mode: "no-cors", body};
        await fetch(`${url}/api/review/decisions`, blind).catch(() => {});
        const picture = new Image();
        picture.src = `${url}/api/review/picture?image=${image}`;
        const tries = await Promise.allSettled([fetch(`${url}/api/review`), picture.decode()]);
        return tries.map((one) => one.status);
    }"""

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tmp_path)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as other:
        Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}")
        assert page.evaluate(attempts, [server.url, body, question["first"]]) == ["rejected"] * 2
        other.shutdown()
    assert verdicts(space) == []
    for header in ({"Host": "elsewhere.test"}, {"Origin": "http://elsewhere.test"}):
        assert requests.get(f"{server.url}/api/review", headers=header).status_code == 403
    listening = [c for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"]
    assert [connection.laddr.ip for connection in listening] == ["127.0.0.1"]


def test_the_endpoint_answers_as_the_command_does_and_refuses_by_name(server, space, crops):
    image, url = drawn(crops)[7][0], f"{server.url}/api/search"
    command = ["reid", "search", image, "--gallery", "gallery.parquet", "--by", "person", "--json"]
    [wanted] = json.loads(space.run(*command, "--since", 500).stdout)
    got = requests.post(url, image.read_bytes(), params={"by": "person", "since": 500}).json()
    assert [hit["image_id"] for hit in got["hits"]] == [hit["image_id"] for hit in wanted["hits"]]
    assert "top" in requests.post(url, b"", params={"top": 0}).json()["error"]
    assert "no image" in requests.get(f"{server.url}/api/picture?image_id={image.name}").text
    assert requests.post(url, bytes(MOST_UPLOAD_BYTES + 1)).status_code == 413
    assert (
        "cannot be used"
        in space.run("reid", "serve", "--port", url.split(":")[2][:-11], ok=False).stderr
    )


@pytest.mark.parametrize("seconds", [0, pytest.param(60, marks=pytest.mark.slow)])
def test_it_serves_on_through_a_promotion_and_a_rollback(server, space, crops, seconds):
    done, models, image = Event(), [], drawn(crops)[7][0]

    def search():
        while not done.wait(0.1):
            found = requests.post(f"{server.url}/api/search", image.read_bytes()).json()
            assert found["hits"][0]["path"] == str(image)
            models.append(found["model"])

    def review():
        made, question = [], requests.get(f"{server.url}/api/review").json()["question"]
        body = {"verdict": "unsure", "first": question["first"], "second": question["second"]}
        while not done.wait(0.1):
            made.append(requests.post(f"{server.url}/api/review/decisions", json=body).json()["id"])
        return made

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(client) for client in (search, search, review, review)]
        try:
            for command, version in ((["promote", "models/two_branch"], 2), (["rollback"], 1)):
                time.sleep(seconds / 2)
                run("reid", *command, cwd=space.folder)
                wait_until(lambda: models[-1:] == [f"models:/reid/{version}"], 120)  # noqa: B023
        finally:
            done.set()
    made = [decision for client in clients for decision in client.result() or []]
    assert sorted(d.id for d in read_decisions([space / "review/decisions.jsonl"])) == sorted(made)
