"""What the served schedule does when nights cannot run on time. It waits for real minutes."""

import shutil
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import requests
from filelock import FileLock

from tests.workspaces import Workspace, free_port, wait_until


@pytest.fixture
def flaky_source(crops, tmp_path):
    """The URL of an archive whose first download breaks off."""
    archive = Path(shutil.make_archive(tmp_path / "crops", "zip", crops)).read_bytes()
    answers = iter([archive[:100], archive])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(archive)))
            self.end_headers()
            self.wfile.write(next(answers))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/crops.zip"
        server.shutdown()


@pytest.mark.slow
def test_a_night_waits_its_turn_retries_and_makes_missed_ones_needless(flaky_source, tmp_path):
    space = Workspace.make(tmp_path / "space", flaky_source, {"nightly.cron": "* * * * *"})
    port = free_port()

    def serve():
        server = space.start("reid", "nightly", "--port", port)
        wait_until(lambda: "Retraining at" in space.log.read_text())
        return server

    def due():
        past = {"expected_start_time": {"before_": datetime.now(UTC).isoformat()}}
        query = {"flow_runs": past, "flows": {"name": {"any_": ["nightly"]}}}
        query["sort"] = "EXPECTED_START_TIME_ASC"
        return (
            space.prefect().post(f"http://127.0.0.1:{port}/api/flow_runs/filter", json=query).json()
        )

    server = serve()
    try:
        with FileLock(space / ".reid/lock"):  # As a manual `dvc repro` holds it.
            wait_until(lambda: "waiting for it to end" in space.log.read_text())
            server.terminate()
            wait_until(lambda: server.poll() is not None and not space.processes())
            server = serve()  # Stopping pauses the schedule, and a restart must resume it.
            wait_until(lambda: len(due()) >= 3 and "waiting" in space.log.read_text(), pause=2)
            assert not (space / ".reid/nightly").exists()
        wait_until(lambda: "Skipped" in [run["state_name"] for run in due()], pause=2)
    finally:
        server.terminate()
        server.wait()
    assert "could not be downloaded" in space.log.read_text()
    assert [run.info.status for run in space.runs()] == ["FINISHED"]


@pytest.mark.slow
def test_it_shares_the_uis_server_and_runs_a_night_missed_after_a_clean_stop(crops, tmp_path):
    changes = {"nightly.cron": "* * * * *", "dataset.exclude": [f"{n:04}" for n in range(60)]}
    space, port = Workspace.make(tmp_path / "space", crops, changes), free_port()

    def started(*command, saying):
        process = space.start("reid", *command)
        wait_until(lambda: saying in space.log.read_text() or process.poll() is not None)
        assert process.poll() is None, space.log.read_text()
        return process

    def runs_due_between(after, before):
        window = {"after_": after.isoformat(), "before_": before.isoformat()}
        query = {"flow_runs": {"expected_start_time": window}}
        with suppress(requests.ConnectionError):
            return (
                space.prefect()
                .post(f"http://127.0.0.1:{port}/api/flow_runs/filter", json=query)
                .json()
            )

    ui = started("ui", "--prefect-port", port, "--mlflow-port", free_port(), saying="Prefect:")
    try:
        nightly = started("nightly", "--port", port, saying="Retraining at")
        wait_until(lambda: runs_due_between(now := datetime.now(UTC), now + timedelta(1)), pause=2)
        nightly.terminate()
        nightly.wait()
        stopped = datetime.now(UTC)
        wait_until(lambda: runs_due_between(stopped, datetime.now(UTC)), 90, pause=2)
        missed = stopped, datetime.now(UTC)
        nightly = started("nightly", "--port", port, saying="Retraining at")
        try:
            wait_until(lambda: runs_due_between(*missed)[0]["start_time"], 120, pause=2)
            ui.terminate()
            wait_until(lambda: not runs_due_between(*missed), 60)
            wait_until(lambda: runs_due_between(*missed), 120, pause=2)
            assert nightly.poll() is None
        finally:
            nightly.terminate()
            nightly.wait()
    finally:
        ui.terminate()
        ui.wait()
