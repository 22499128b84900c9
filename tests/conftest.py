import os
import shutil

# One thread each: the suite runs in several processes, and spinning threads would starve them.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ[f"{library}_NUM_THREADS"] = "1"
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
os.environ["CI"] = "true"  # Switches OpenVINO's telemetry off.
# The tests must not write to a developer's own servers.
for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "PREFECT_API_URL"):
    os.environ.pop(name, None)

from pathlib import Path  # noqa: E402

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from reid.data.synthetic import draw_dataset  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def prefect_home(tmp_path_factory):
    os.environ["PREFECT_HOME"] = str(tmp_path_factory.mktemp("prefect"))


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("REID_TEST_DATA", Path(__file__).parents[2] / "shared")).resolve()
    if not (folder / "reference").is_dir():
        pytest.skip("the reference data is absent; set REID_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def crops(tmp_path_factory):
    """60 drawn people as PERSON/CAMERA/SHOT.jpg, in two of three cameras. Not to be changed."""
    folder = tmp_path_factory.mktemp("crops")
    draw_dataset(folder, range(60), cameras=3, shots=2)
    return folder


@pytest.fixture(scope="session")
def network(crops, tmp_path_factory):
    """The folder of a tiny network that has trained on `crops`. Not to be changed."""
    from reid import api
    from tests.workspaces import TINY

    folder = tmp_path_factory.mktemp("network") / "model"
    api.fit(crops, folder, {**TINY, "train.epochs": 12})
    return folder


@pytest.fixture
def page():
    """A page of a real browser. It lists its scripts' `errors`, and what it has `requested`."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page()
        page.set_default_timeout(90_000)
        page.errors, page.requested = [], []
        page.on("pageerror", lambda error: page.errors.append(error))
        page.on("request", lambda request: page.requested.append(request.url))
        yield page
        browser.close()
