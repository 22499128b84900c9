"""The names that people give to columns and to subsets."""

import re

SUBSETS = {
    "train": "training bounding_box_train image_train bbox_train",
    "validation": "val valid dev",
    "gate": "",
    "reserve": "",
    "test": "testing bbox_test",
    "query": "queries probe probes image_query",
    "gallery": "distractor distractors bounding_box_test image_test",
}
COLUMNS = {
    "path": "file filename filepath image img imagepath imgpath imagename imgname imagefile",
    "person_id": "person pid personname identity identityid label",
    "camera_id": "camera cam camid cameraname camname",
    "track_id": "track tracklet trackletid",
    "subset": "split set",
    "time": "timestamp datetime",
    "video": "",
    "start": "",
    "x": "left bbleft",
    "y": "top bbtop",
    "w": "width bbwidth",
    "h": "height bbheight",
    "x1": "xmin",
    "y1": "ymin",
    "x2": "xmax right",
    "y2": "ymax bottom",
}
SUBSET_NAMES = {word: name for name, words in SUBSETS.items() for word in [name, *words.split()]}
_COLUMN_NAMES = {
    word: name
    for name, words in COLUMNS.items()
    for word in [name.replace("_", ""), *words.split()]
}


def column_names(header: list[str]) -> list[str | None]:
    """What each cell of a header stands for. Our own name for a column beats any other."""
    plain = [re.sub(r"[\W_]", "", cell.lower()) for cell in header]
    names = [_COLUMN_NAMES.get(word) for word in plain]
    return [
        None if name and word != (ours := name.replace("_", "")) and ours in plain else name
        for word, name in zip(plain, names, strict=True)
    ]
