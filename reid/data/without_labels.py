"""`dataset.labels`: hiding who the training people are, to measure what their labels are worth."""

import pandas as pd

from reid.data.listing import typed


def hide_labels(rows: pd.DataFrame, tracks: pd.DataFrame | None) -> pd.DataFrame:
    """These rows with nothing left that names a person, and with `tracks` if there are any.

    `tracks` has a `track_id`, a `time` and a `video` for each row. File names may hold a person's
    id, so they go too. Tracks are renamed after a digest, which is as good as a random number.
    """
    bare = rows.drop(columns=["person_id", "track_id", "time", "video"])
    hidden = typed(bare.assign(image_id=rows.digest.str[:16], subset="train"))
    if tracks is None:
        return hidden
    renamed = rows.digest.groupby([rows.trial, tracks.track_id]).transform("min").str[:12]
    return hidden.assign(track_id=renamed, time=tracks.time, video=tracks.video)
