import hashlib
import io
import shutil
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import requests

from reid.data.datasets.market1501 import Market1501
from reid.data.sources import archives
from reid.data.sources.archives import files_under, locate
from reid.errors import ReidError, TransientError
from reid.settings.dataset import DatasetSettings


def zipped(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, "content")
    return buffer.getvalue()


GOOD = zipped("wrapper/a/1.jpg")


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body, length = self.server.answers.pop(0)
            self.send_response(200)
            self.send_header("Content-Length", str(length))
            if body.startswith(b"PK"):
                self.send_header("Content-Disposition", 'attachment; filename="data.zip"')
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("answer", "checked", "kind", "cause"),
    [
        ((GOOD[:50], len(GOOD)), False, TransientError, "could not be downloaded"),
        ((b"<html>Sign in", 13), False, ReidError, "login page"),
        ((zipped("b"), len(zipped("b"))), True, ReidError, "wrong checksum"),
    ],
    ids=["broken off", "a page", "other bytes"],
)
def test_a_bad_download_keeps_nothing_and_the_next_try_works(
    server, tmp_path, answer, checked, kind, cause
):
    server.answers = [answer, (GOOD, len(GOOD))]
    url, md5 = f"http://127.0.0.1:{server.server_port}/d", hashlib.md5(GOOD).hexdigest()
    with pytest.raises(kind, match=f"(?s){cause}.*dataset.source"):
        locate(url, tmp_path, md5 if checked else None)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    for _ in range(2):  # The second time, the server has no answer left to give.
        assert (locate(url, tmp_path, md5) / "wrapper/a/1.jpg").exists()


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_holds_what_its_folder_holds(crops, tmp_path, kind):
    archive = shutil.make_archive(tmp_path / "crops", kind, crops)
    assert files_under(locate(archive, tmp_path / "cache")) == files_under(crops)


def test_backslashes_in_a_zip_are_folders(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped("alice\\1.jpg"))
    assert (locate(str(tmp_path / "a.zip"), tmp_path / "cache") / "alice/1.jpg").exists()


def test_archives_that_reach_outside_are_refused(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped("../x.jpg"))
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        link = tarfile.TarInfo("x.jpg")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "a.zip")
        tar.addfile(link)
    for name in ("a.zip", "a.tar"):
        with pytest.raises(ReidError, match=r"outside|absolute"):
            locate(str(tmp_path / name), tmp_path / "cache")
    assert not list(tmp_path.rglob("x.jpg"))


def test_archives_past_the_limits_are_refused_before_unpacking(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "huge.zip", "w") as archive:
        archive.writestr("a.jpg", "")
        archive.infolist()[0].file_size = 2**31 - 1
    (tmp_path / "many.zip").write_bytes(zipped(*"abcd"))
    monkeypatch.setattr(archives, "MAX_ARCHIVE_ENTRIES", 3)
    for name in ("huge.zip", "many.zip"):
        with pytest.raises(ReidError, match="past the limit"):
            locate(str(tmp_path / name), tmp_path / "cache")


def test_litter_and_links_back_up_are_ignored(tmp_path):
    for name in ("a/1.jpg", "a/._1.jpg", "__MACOSX/a/1.jpg", ".Trash/2.jpg", "a/@eaDir/1.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/up").symlink_to(tmp_path)
    assert [str(file) for file in files_under(tmp_path)] == ["a/1.jpg"]


def test_market_comes_from_google_drive_past_its_question(server, tmp_path, monkeypatch):
    asked, local = [], f"http://127.0.0.1:{server.server_port}"
    send = requests.Session.send

    def to_the_local_server(session, request, **options):
        asked.append(request.url)
        request.url = local + request.path_url
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", to_the_local_server)
    page = (
        b'<form id="download-form" action="https://drive.usercontent.google.com/download">'
        b'<input type="hidden" name="confirm" value="t"></form>'
    )
    server.answers = [(page, len(page)), (GOOD, len(GOOD))] * 2
    market = Market1501(DatasetSettings(name="market1501"))
    with pytest.raises(ReidError, match="wrong checksum"):
        market.locate(tmp_path)
    monkeypatch.setattr(Market1501, "md5", hashlib.md5(GOOD).hexdigest())
    assert (market.locate(tmp_path) / "wrapper/a/1.jpg").exists()
    assert "0B8-rUzbwVRk0c054eEozWG9COHM" in asked[0] and asked[1].endswith("confirm=t")
