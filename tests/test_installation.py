"""Installing the package into a new environment, and running it there."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from reid.settings.writing import render_params
from tests.workspaces import ROOT, TINY


@pytest.mark.parametrize("way", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_installed_package_runs_the_main_job(crops, tmp_path, way):
    """The wheel borrows this environment's dependencies. From git, they are installed afresh."""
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
        if way == "git":
            run("pip", "install", "--no-compile", f"git+{ROOT.as_uri()}")
        else:
            unbuilt = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
            run(
                "pip",
                "install",
                "--no-deps",
                shutil.copytree(ROOT, tmp_path / "clone", True, unbuilt),
            )
            [packages] = base.glob("env/lib/*/site-packages")
            (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
            assert (packages / "reid/web/static/review.js").exists()
        assert "mes données" in run("python", "-c", "import reid; print(reid.__file__)")
        run("reid", "init", space := base / "équipe 1")
        changes = {
            "dataset.name": "custom",
            "dataset.source": str(crops),
            "methods.learners": ["xqda"],
        }
        changes["methods.two_branch"] = way == "git"
        (space / "params.yaml").write_text(render_params(TINY | changes), "utf-8")
        run("python", "-m", "dvc", "repro", cwd=space)
    finally:
        shutil.rmtree(base / "env")
    metrics = json.loads((space / "results/metrics.json").read_text())
    assert set(metrics) == {"lomo_xqda", *(["two_branch"] if way == "git" else [])}
    assert (space / "results/report.html").exists()
