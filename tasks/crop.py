"""Stage: each new video of the source into crops. For a source without videos it does nothing."""

from reid.data.datasets import open_dataset
from reid.data.sources.video.folder import VIDEO, ReadOptions
from reid.storage.files import write_json
from reid.tasks.plans import CropPlan
from reid.workspace.paths import Workspace
from reid.workspace.privacy import close_like


def run(plan: CropPlan, workspace: Workspace) -> None:
    crops = 0
    if plan.dataset.name == "custom" and {VIDEO, None} & set(plan.dataset.layouts):
        close_like(workspace, plan.dataset.local_sources)
        dataset = open_dataset(plan.dataset, ReadOptions(plan.video, plan.settle_seconds))
        listing = dataset.listing(workspace.shared("sources"))
        crops = sum(entry.video is not None for entry in listing.entries)
    write_json(workspace.data / "videos.json", {"crops": crops})
