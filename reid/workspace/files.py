"""The files that make a folder a workspace."""

import json

from reid.settings.recipes import Changes
from reid.settings.writing import render_params
from reid.storage.digests import file_digest
from reid.storage.files import write_text
from reid.workspace.paths import Workspace

# Hard links keep one copy of the data. They are safe because no stage edits a file in place.
# With `copy` or `reflink` in the list, DVC would leave the image shards as copies.
DVC_CONFIG = """\
[core]
    analytics = false
    check_update = false
[cache]
    type = "hardlink,symlink"
"""
GITIGNORE = """\
# Only settings, code and scores go into git. Anything else may show or name people.
/*
!/.dvc/
!/.dvcignore
!/.gitignore
!/*.py
!/*.yaml
!/dvc.lock
!/flows/
!/results/
/results/*
!/results/cmc.csv
!/results/headline.json
!/results/metrics.json
!/results/studies/
"""
ROOT_STAGES = """\
# `flow` lists its own stages in flows/dvc.yaml, and runs those that are stale in Prefect.
stages:
  settings:
    cmd: reid stage settings
    always_changed: true
    deps: [params.yaml]
    outs: [{plan: {cache: CACHE}}]
  crop:
    cmd: reid stage crop
    always_changed: true
    deps: [plan/crop.json]
    outs: [{data/videos.json: {cache: CACHE}}]
  download:
    cmd: reid stage download
    always_changed: true
    deps: [plan/download.json, data/videos.json]
    outs:
      - data/images
      - data/record: {cache: CACHE}
      - data/decisions.jsonl: {persist: true, cache: CACHE}
      - data/identities.parquet: {cache: CACHE}
      - data/dataset.json: {cache: CACHE}
  split:
    cmd: reid stage split
    deps: [plan/split.json, data/images, data/identities.parquet, data/dataset.json]
    outs: [{data/splits.parquet: {cache: CACHE}}]
  flow:
    cmd: reid stage flow
    always_changed: true
    deps: [plan, data/images, data/splits.parquet]
params: [params.yaml]
metrics: [results/headline.json]
plots:
  - results/cmc.csv: {title: CMC, x: rank, y: matched, template: flows/cmc-plot.json}
"""
CMC_PLOT = {
    "$schema": "https://vega.github.io/schema/vega-lite/v5.json",
    "data": {"values": "<DVC_METRIC_DATA>"},
    "title": "<DVC_METRIC_TITLE>",
    "width": 480,
    "height": 320,
    "mark": {"type": "line", "point": True, "tooltip": True},
    "encoding": {
        "x": {"field": "<DVC_METRIC_X>", "type": "quantitative"},
        "y": {"field": "<DVC_METRIC_Y>", "type": "quantitative", "title": "queries matched (%)"},
        "color": {"field": "method", "type": "nominal"},
        "strokeDash": {"field": "rev", "type": "nominal"},
    },
}
# The digests of two files as earlier releases wrote them.
RELEASED = {
    "7fda62a42f409f92a170ac440d3d01d80bcf5e487cd539d828d9502724e509e1": "dvc.yaml",
    "cae48f70bb7e9b95e0aca25fb1a48a6e208e1c1ba3529f0c476f6a69f6ee4a62": "dvc.yaml",
    "12193aa11c6f469104cf6460578aa4e8b57a123b45d2a8b92fd176f66746c267": ".gitignore",
    "2f4ad8c2c30589fb26956f21032730f98e9fe7b5b9b23a70e698a001978c901d": ".gitignore",
}


def root_stages(cached: bool = True) -> str:
    """Unless `cached`, only the images enter DVC's cache, so that reruns leave nothing behind."""
    return ROOT_STAGES.replace("CACHE", str(cached).lower())


def workspace_files(changes: Changes) -> dict[str, str]:
    return {
        "params.yaml": render_params(changes),
        "dvc.yaml": root_stages(),
        "flows/cmc-plot.json": json.dumps(CMC_PLOT, indent=1) + "\n",
        ".dvc/config": DVC_CONFIG,
        ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
        ".dvcignore": "/.reid\n/.venv\n/mlruns\n.partial-*\n",
        ".gitignore": GITIGNORE,
    }


def upgrade_files(workspace: Workspace) -> None:
    """Replace the files of an earlier release, unless the user has edited them."""
    for digest, name in RELEASED.items():
        path = workspace.root / name
        if path.is_file() and file_digest(path) == digest:
            write_text(path, workspace_files({})[name])
