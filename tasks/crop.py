"""Stage: each new video of the source into crops. It first merges what DVC has pulled."""

from reid.data.datasets import open_dataset
from reid.data.sources.video.folder import ReadOptions
from reid.data.sources.video.layouts import may_be_video
from reid.record.archive import Archive
from reid.record.intake import is_away, list_sources
from reid.storage.files import write_json
from reid.tasks.plans import CropPlan
from reid.workspace.paths import Workspace


def run(plan: CropPlan, workspace: Workspace) -> None:
    dataset = open_dataset(plan.dataset, ReadOptions(plan.video, plan.settle_seconds))
    archive = Archive.of(workspace, dataset)
    with archive.lock:
        archive.merge_snapshot(dataset)  # DVC deletes the snapshot before the next stage.
        if plan.dataset.name == "custom" and any(map(may_be_video, plan.dataset.layouts)):
            record = archive.record()
            if not is_away(dataset, archive.cache, record):
                list_sources(dataset, archive.cache, record)
    write_json(workspace.data / "videos.json", plan.video.model_dump())
