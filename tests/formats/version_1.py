"""Run by the release that wrote format 1, on the images in argv[1]: it fills a workspace here."""

import sys
from pathlib import Path

import numpy as np

from reid import api
from reid.classic.model import LomoModel
from reid.classic.projection import Projection
from reid.classic.settings import LomoSettings
from reid.flows import planning
from reid.flows.workspace import init_workspace
from reid.model_card import ModelCard, TrainedOn
from reid.storage import read_json
from reid.tasks import champions, download, extract, paths, split, tracking, train
from reid.tasks.plan import Plan

SETTINGS = {
    "dataset.name": "custom",
    "dataset.source": sys.argv[1],
    "network.backbone": "tiny",
    "network.height": 32,
    "network.width": 16,
    "network.stripes": 2,
    "network.dim": 8,
    "train.epochs": 1,
    "train.device": "cpu",
}

init_workspace(Path(), SETTINGS)
planning.run()
for task in (download, split, train, extract):
    task.run(Plan(**read_json(paths.plan(task.__name__.rpartition(".")[2]))))

card = ModelCard.read(paths.model("two_branch"))
with tracking.open_run(card.key, "champion", "old") as run:
    run.log_model(paths.model("two_branch"), card)
champions.promote(champions.register(run.id))
api.embed(sys.argv[1], "gallery.parquet")

first_four = Projection(np.eye(26960, 4), np.arange(4.0), "tanh")
LomoModel(LomoSettings(), first_four).save(paths.model("lomo_sltrl"))
TrainedOn().write(paths.model("lomo_sltrl"))
print(api.__file__)
