"""`reid serve`, through a real browser and through its JSON."""

import json
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pandas as pd
import psutil
import pytest
import requests
from PIL import Image
from playwright.sync_api import expect

from reid.people.decisions import read_decisions, standing_decisions
from reid.web.guard import MOST_UPLOAD_BYTES
from reid.workspace import paths
from reid.workspace.token import token_file
from tests.layouts import as_tracks, drawn
from tests.workspaces import Workspace, free_port, run, run_stages, wait_until

MARKUP = "<img src=x onerror=alert(1)>"
MONDAY = pd.Timestamp("2026-03-02", tz="UTC").timestamp()


@pytest.fixture(scope="module")
def prepared(crops, network, tmp_path_factory):
    """Tracks with no labels, a run on them, a champion, and a gallery with labels and times."""
    base, rows = tmp_path_factory.mktemp("served"), as_tracks(crops)
    rows = rows.assign(
        camera_id=rows.camera_id.replace("1", MARKUP), time=MONDAY + 600 * rows.index
    )
    rows.to_csv(base / "tracks.csv", index=False)
    rows.assign(person_id=[person for _, person, _ in drawn(crops)]).to_csv(
        base / "people.csv", index=False
    )
    space = Workspace.make(base / "space", base / "tracks.csv", {"train.start_from": str(network)})
    run_stages(paths.Workspace(space.folder), labelled=False)
    space.run("reid", "promote", network)
    space.run("reid", "embed", base / "people.csv", "-o", "gallery.parquet")
    return space


@pytest.fixture(autouse=True)
def patient():
    expect.set_options(timeout=30_000)


@pytest.fixture
def space(prepared, tmp_path):
    return prepared.copy(tmp_path / "space")


@pytest.fixture
def server(space):
    port = free_port()
    process = space.start("reid", "serve", "--gallery", "gallery.parquet", "--port", port)
    process.url = f"http://127.0.0.1:{port}"
    process.address = f"{process.url}/?token={space.token()}"
    headers = {"Authorization": f"Bearer {space.token()}"}
    process.get = lambda url, **more: requests.get(url, headers=headers | more)
    process.post = partial(requests.post, headers=headers)

    def answers():
        assert process.poll() is None, space.log.read_text()
        with suppress(requests.ConnectionError):
            return process.get(f"{process.url}/api/gallery").ok

    wait_until(answers)
    yield process
    process.kill()
    process.wait()
    assert "Traceback" not in space.log.read_text()


def decisions(space):
    return standing_decisions(read_decisions([space / "review/decisions.jsonl"]))


def answer(server, choice_for):
    """Decide the next likely link. Returns the decision's id, or None if none is left."""
    if question := server.get(f"{server.url}/api/review").json()["question"]:
        pair = {side: question[side] for side in ("first", "second")}
        body = {"choice": choice_for(*pair.values()), **pair}
        return server.post(f"{server.url}/api/review/decisions", json=body).json()["id"]
    return None


def test_only_the_token_opens_it(server, space):
    assert server.address in space.log.read_text()
    assert token_file(paths.Workspace(space.folder)).stat().st_mode & 0o077 == 0
    for path in ("", "review", "api/gallery", "api/review", "api/picture?image_id=x", "?token=no"):
        for headers in ({}, {"Authorization": "Bearer é"}, {"Authorization": "Bearer "}):
            assert requests.get(f"{server.url}/{path}", headers=headers).status_code == 401
    assert requests.post(f"{server.url}/api/review/decisions", json={}).status_code == 401
    with requests.Session() as browser:
        assert browser.get(server.address).url == f"{server.url}/"
        assert browser.get(f"{server.url}/api/gallery").ok


def test_a_persons_day_is_found_corrected_reloaded_and_exported(server, crops, page):
    def tracks():
        expect(page.locator("#answer")).to_be_visible()
        return page.locator("#timeline li").evaluate_all("all => all.map(li => li.dataset.track)")

    page.goto(server.address)
    page.set_input_files("#files", drawn(crops)[100][0])
    expect(page.locator("#verdict")).to_have_text("Match")
    expect(page.locator("#meaning")).to_contain_text("5% of strangers match")
    expect(page.locator("#results figure")).to_have_count(20)
    found = tracks()
    page.locator("#results").get_by_role("button", name="Accept").last.click()
    expect(page.locator("#timeline li.accepted")).to_have_count(1)
    wrong = page.locator("#timeline li.accepted").get_attribute("data-track")
    assert wrong not in found
    page.go_back()
    expect(page.locator("#timeline li.accepted")).to_have_count(0)
    assert tracks() == found and found[0].endswith("/50")

    page.get_by_role("button", name="Strike out").first.click()
    expect(page.locator("#struck button")).to_have_text([f"Restore {found[0]}"])
    page.reload()
    assert found[0] not in (left := tracks())
    page.locator("#struck button").click()
    expect(page.locator("#timeline li")).to_have_count(len(found))
    assert len(left) < len(found)
    with page.expect_download() as csv:
        page.click("#csv")
    exported = pd.read_csv(csv.value.path())
    assert list(exported.track) == found and exported.entry.is_monotonic_increasing
    with page.expect_download() as html:
        page.click("#html")
    text = html.value.path().read_text("utf-8")
    assert text.count("data:image/jpeg") == len(found) + 1 and MARKUP not in text

    page.select_option("#cameras", MARKUP)
    expect(page.locator("#results .camera")).to_have_text([f"camera {MARKUP}"] * 20)
    page.fill("[name=since]", "2026-03-09")
    expect(page.locator("#verdict")).to_have_text("No image passes the filters")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.set_input_files("#files", __file__)
    expect(page.locator("#error")).to_contain_text("it is not an image")
    expect(page.locator("#answer")).to_be_hidden()
    assert not page.errors and all(server.url in url for url in page.requested)


def test_a_whole_frame_asks_for_a_box(server, crops, page, tmp_path):
    frame = Image.new("RGB", (640, 360), "grey")
    frame.paste(Image.open(drawn(crops)[100][0]), (300, 100))
    frame.save(tmp_path / "frame.png")
    page.goto(server.address)
    page.set_input_files("#files", tmp_path / "frame.png")
    page.wait_for_function("() => document.querySelector('#frame img')?.naturalWidth")
    corners = {"source_position": {"x": 300, "y": 100}, "target_position": {"x": 364, "y": 228}}
    page.drag_and_drop("#frame img", "#frame img", **corners)
    expect(page.locator("#results figure").first).to_contain_text(drawn(crops)[100][1])
    assert re.search(r"box=(300|299)%2C", page.url) and not page.errors


def test_two_reviewers_work_at_once(server, space, page):
    def pair(one):
        expect(one.locator("#same")).to_be_enabled()
        return one.locator("#sides h2").all_inner_texts()

    def press(one, key, own):
        pair(one)
        one.keyboard.press(key)
        expect(one.locator("#own li")).to_have_count(own)

    other = page.context.browser.new_page()
    for one in (page, other):
        one.goto(server.address.replace("/?", "/review?"))
        pair(one)
    assert pair(page) != (theirs := pair(other))
    assert page.locator("#sides img").first.bounding_box()["height"] >= 300
    expect(other.locator("#undo")).to_be_disabled()
    press(page, "s", 1)
    press(other, "u", 1)
    press(page, "d", 2)
    press(other, "z", 0)
    expect(other.locator("#undone")).to_contain_text('your "unsure"')
    assert pair(other) == theirs
    same, different = decisions(space)
    assert (same.kind, different.kind) == ("same", "different")

    body = {"choice": "different", "first": same.first, "second": same.second}
    assert other.request.post(f"{server.url}/api/review/decisions", data=body).ok
    assert not other.request.delete(f"{server.url}/api/review/decisions/{same.id}").ok
    page.reload()
    expect(page.locator(".conflict")).to_contain_text("said: different. That overrules yours.")
    expect(page.locator("#progress")).to_contain_text("3 decided, 2 in conflict")
    assert not page.errors


def test_the_next_run_uses_decisions_and_dvc_versions_them(server, space, crops, tmp_path):
    rows = pd.read_parquet(space / "data/identities.parquet")
    person = dict(zip(rows.digest.str[:16], rows.image_id.str.split("/").str[-3], strict=True))
    while answer(server, lambda a, b: "same" if person[a] == person[b] else "different"):
        pass
    space.set({"train.start_from": None, "methods.lomo": False}).run("dvc", "repro", "split")
    rows = pd.read_parquet(space / "data/splits.parquet").dropna(subset="person_id")
    assert (rows.digest.str[:16].map(person).groupby(rows.person_id).nunique() == 1).all()
    assert rows.person_id[rows.subset == "gate"].nunique() >= 5

    before = decisions(space)
    shutil.rmtree(space / "review")
    (space / "data/decisions.jsonl").unlink()
    space.run("dvc", "checkout", "data/decisions.jsonl")
    assert standing_decisions(read_decisions([space / "data/decisions.jsonl"])) == before
    run_stages(paths.Workspace(space.folder))
    assert space.json("results/metrics.json")["two_branch"]["queries"] > 0


def test_other_pages_can_neither_read_nor_write(server, space, crops, page, tmp_path):
    question = server.get(f"{server.url}/api/review").json()["question"]
    body = json.dumps({"choice": "same", "first": question["first"], "second": question["second"]})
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
        page.goto(server.address)
        page.goto(f"http://127.0.0.1:{other.server_port}")
        assert page.evaluate(attempts, [server.url, body, question["first"]]) == ["rejected"] * 2
        other.shutdown()
    assert decisions(space) == []
    for header in ({"Host": "elsewhere.test"}, {"Origin": "http://elsewhere.test"}):
        assert server.get(f"{server.url}/api/review", **header).status_code == 403
    listening = [c for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"]
    assert [connection.laddr.ip for connection in listening] == ["127.0.0.1"]


def test_the_endpoint_answers_as_the_command_does_and_refuses_by_name(server, space, crops):
    image, url = drawn(crops)[7][0], f"{server.url}/api/search"
    command = ["reid", "search", image, "--gallery", "gallery.parquet", "--by", "person", "--json"]
    [wanted] = json.loads(space.run(*command, "--until", "2026-03-02", "--timeline").stdout)
    options = {"by": "person", "until": "2026-03-02", "timeline": True}
    got = server.post(url, image.read_bytes(), params=options).json()
    assert got["timeline"] == wanted["timeline"] != [] and got["meaning"] == wanted["meaning"]
    assert [hit["image_id"] for hit in got["hits"]] == [hit["image_id"] for hit in wanted["hits"]]
    assert "top" in server.post(url, b"", params={"top": 0}).json()["error"]
    assert "no image" in server.get(f"{server.url}/api/picture?image_id={image.name}").text
    assert server.post(url, bytes(MOST_UPLOAD_BYTES + 1)).status_code == 413
    assert (
        "cannot be used"
        in space.run("reid", "serve", "--port", url.split(":")[2][:-11], ok=False).stderr
    )


@pytest.mark.parametrize("seconds", [0, pytest.param(60, marks=pytest.mark.slow)])
def test_it_serves_on_through_a_promotion_and_a_rollback(server, space, crops, seconds):
    done, models, image = Event(), [], drawn(crops)[7][0]

    def search():
        while not done.wait(0.1):
            found = server.post(f"{server.url}/api/search", image.read_bytes()).json()
            assert found["hits"][0]["path"] == str(image)
            models.append(found["model"])

    def review():
        made, question = [], server.get(f"{server.url}/api/review").json()["question"]
        body = {"choice": "unsure", "first": question["first"], "second": question["second"]}
        while not done.wait(0.1):
            made.append(server.post(f"{server.url}/api/review/decisions", json=body).json()["id"])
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
