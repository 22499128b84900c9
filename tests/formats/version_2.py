"""Run by the last release without a record, on the videos in argv[1]: it fills a workspace here."""

import sys
from pathlib import Path

import pandas as pd

from reid import api
from reid.cli.forgetting import forget_person
from reid.data.decisions import Decision, append_decision
from reid.flows.dvc import planning
from reid.flows.dvc.running import run_stage
from reid.tracking.champions import Registry
from reid.tracking.store import Store
from reid.workspace.init import init_workspace

SETTINGS = {
    "dataset.name": "custom",
    "dataset.source": sys.argv[1],
    "dataset.layout": "video",
    "dataset.guard_seconds": 0,
    "network.backbone": "tiny",
    "network.height": 32,
    "network.width": 16,
    "network.stripes": 2,
    "network.dim": 8,
    "train.epochs": 1,
    "train.people_per_batch": 4,
    "train.device": "cpu",
}

workspace = init_workspace(Path(), SETTINGS)
planning.run(workspace)
for stage in ("download", "split", "train", "extract"):
    run_stage(stage, workspace)
Registry(Store(workspace)).promote_by_hand("models/two_branch")
api.embed(sys.argv[1], "gallery.parquet")

# argv[2] has the videos and tracks of each person: the first is forgotten, and the others linked.
tracks, rows = pd.read_csv(sys.argv[2]), pd.read_parquet(workspace.identities)
first = [rows[rows.image_id.str.startswith(prefix)].iloc[0] for prefix in tracks.prefix]
for door, hall in zip(first[2::2], first[3::2], strict=True):
    append_decision(workspace.new_decisions, Decision("same", door.digest[:16], hall.digest[:16]))
forget_person(workspace, f"{first[0].camera_id}/{first[0].track_id}", [])
for stage in ("download", "split"):
    run_stage(stage, workspace)
print(api.__file__)
