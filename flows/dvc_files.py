"""The two dvc.yaml files. The inner stages need their own, or DVC would run them too."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from reid.flows.stages import Stage
from reid.tasks import paths

IN_GIT = (paths.METRICS, paths.CMC)
ROOT = """\
# `flow` runs the stages that `settings` lists in flows/dvc.yaml: those that are stale, in Prefect.
stages:
  settings:
    cmd: reid stage settings
    always_changed: true
    deps: [params.yaml]
    outs: [{plan: {cache: CACHE}}]
  download:
    cmd: reid stage download
    always_changed: true
    deps: [plan/download.json]
    outs: [{data/images: {persist: true}}, {data/dataset.json: {cache: CACHE}}]
  split:
    cmd: reid stage split
    deps: [plan/split.json, data/images, data/dataset.json]
    outs: [{data/splits.parquet: {cache: CACHE}}]
  flow:
    cmd: reid stage flow
    always_changed: true
    deps: [plan, data/images, data/splits.parquet]
params: [params.yaml]
metrics: [results/metrics.json]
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


def root_file(cached: bool = True) -> str:
    """Unless `cached`, only the images enter DVC's cache, so that reruns leave nothing behind."""
    return ROOT.replace("CACHE", str(cached).lower())


def inner_file(stages: list[Stage], cached: bool = True) -> str:
    def out(path: Path) -> Any:
        name = path.as_posix()
        return name if cached and path not in IN_GIT else {name: {"cache": False}}

    tree = {
        stage.name: {
            "cmd": f"reid stage {stage.name}",
            "wdir": "..",
            "deps": [path.as_posix() for path in (paths.plan(stage.name), *stage.deps)],
            "outs": [out(path) for path in stage.outs],
        }
        for stage in stages
    }
    text = io.StringIO()
    YAML().dump({"stages": tree}, text)
    return f"# Written by the settings stage. Change params.yaml instead.\n{text.getvalue()}"
