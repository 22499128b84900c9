"""Market-1501: Zheng et al., "Scalable Person Re-identification: A Benchmark", ICCV 2015.

12,936 training images of 751 people; 3,368 queries of 750 others; 19,732 gallery images. Under the
single-query protocol the 3,819 junk images (person -1) are dropped, the distractors (0000) stay,
and a match from the query's own camera is ignored.
"""

from pathlib import Path

import pandas as pd

from reid.data.datasets.base import Dataset, checksum_list_digest
from reid.data.listing import Contents, Listing
from reid.data.protocol import Protocol
from reid.data.sources.market_names import NAME, scan_folders
from reid.data.splits import Split, hash_fraction, with_validation

DIGEST = "8d44d2081deb25120254e7c74791a20a9ac30c3226d0882b6fb3b9a655f4c459"
JUNK, DISTRACTOR = "-1", "0000"
FRAMES_A_SECOND, LONGEST_GAP = 25, 250


class Market1501(Dataset):
    title = "Market-1501"
    terms = "For research only: no redistribution and no commercial use. Cite Zheng et al., 2015."
    protocols = ("single-query",)
    landmarks = ("query", "bounding_box_test")
    page = "http://www.liangzheng.org/Project/project_reid.html"
    url = "https://drive.google.com/file/d/0B8-rUzbwVRk0c054eEozWG9COHM/view"
    md5 = "65005ab7d12ec1c44de4eeafe813e68a"

    def scan(self, root: Path, cache: Path) -> Listing:
        return scan_folders(root, self.title)

    @classmethod
    def is_in(cls, folder: Path) -> bool:
        """Own data may borrow its folders. With one camera, its protocol could score nobody."""
        if not super().is_in(folder):
            return False
        names = (
            NAME.match(file.name) for part in cls.landmarks for file in (folder / part).iterdir()
        )
        return len({name["camera"] for name in names if name}) > 1

    def is_official(self, index: pd.DataFrame) -> bool:
        return checksum_list_digest(index) == DIGEST

    def split(self, contents: Contents) -> Split:
        rows = contents.index[contents.index.person_id != JUNK]
        return Split(with_validation(rows), Protocol("market1501", self.protocol))

    def tracks(self, rows: pd.DataFrame) -> pd.DataFrame:
        """One person in one sequence of one camera, cut wherever they are gone for ten seconds."""
        names = rows.image_id.str.extract(r"_(?P<video>c\d+s\d+)_(?P<frame>\d+)")
        if names.isna().any(axis=None):
            return super().tracks(rows)
        timed = rows.assign(video=names.video, frame=names.frame.astype(int))
        timed = timed.sort_values(["person_id", "video", "frame"])
        gaps = timed.groupby(["person_id", "video"]).frame.diff()
        numbers = (gaps.isna() | (gaps > LONGEST_GAP)).cumsum().astype("str")
        return timed.assign(track_id=numbers, time=timed.frame / FRAMES_A_SECOND).loc[rows.index]

    def reduce(self, index: pd.DataFrame) -> pd.DataFrame:
        # The distractors share one id and are no person, so they are thinned image by image.
        names = index.person_id.mask(index.person_id == DISTRACTOR, index.image_id)
        return index[[hash_fraction(name, "fraction") < self.settings.fraction for name in names]]
