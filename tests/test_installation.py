"""Installing the last commit into a new environment. Each case takes minutes and gigabytes."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from reid.settings.writing import render_params
from tests.workspaces import ROOT, TINY


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_package_runs_the_main_job(tmp_path, way):
    base = tmp_path / "mes données"
    variables = {
        **{k: v for k, v in os.environ.items() if not k.startswith(("PYTHONPATH", "GIT_"))},
        "PATH": f"{base / 'env/bin'}{os.pathsep}{os.defpath}",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_SYSTEM": os.devnull,
    }

    def run(*command, cwd=tmp_path):
        done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(sys.executable, "-m", "venv", base / "env")
    try:
        package = f"git+{ROOT.as_uri()}"
        if way == "wheel":
            run("pip", "wheel", "--no-deps", package)
            [package] = tmp_path.glob("reidflow-*.whl")
        run("pip", "install", "--no-compile", package)
        assert "mes données" in run("python", "-c", "import reid; print(reid.__file__)")
        run("reid", "init", space := base / "équipe 1")
        (space / "params.yaml").write_text(render_params(TINY), "utf-8")
        run("dvc", "repro", cwd=space)
    finally:
        shutil.rmtree(base / "env")
    metrics = json.loads((space / "results/metrics.json").read_text())
    assert set(metrics) == {"two_branch", "lomo_sltrl"} and (space / "results/report.html").exists()
