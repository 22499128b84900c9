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
BOX_COLUMNS = {
    "x": "left bbleft bboxleft bboxx boxx",
    "y": "top bbtop bboxtop bboxy boxy",
    "w": "width bbwidth bboxwidth bboxw boxw",
    "h": "height bbheight bboxheight bboxh boxh",
    "x1": "xmin xtl bboxx1",
    "y1": "ymin ytl bboxy1",
    "x2": "xmax right xbr bboxx2",
    "y2": "ymax bottom ybr bboxy2",
    "cx": "xc xcenter xcentre centerx centrex",
    "cy": "yc ycenter ycentre centery centrey",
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
    **BOX_COLUMNS,
}
# Those of a tracker's or a detector's output.
BOX_FILE_COLUMNS = {
    "frame": "frameid framenumber framenum frameno framenr fn",
    "frame_index": "frameidx",
    "track_id": "id track trackerid tracklet trackletid objectid objid targetid personid pid",
    "camera_id": "camera cam camid",
    "confidence": "conf score confidencescore prob probability",
    "class_id": "class cls classidx category categoryid label labelid",
    "class_name": "name labelname categoryname",
    "visible": "visibility vis",
    **BOX_COLUMNS,
}
SUBSET_NAMES = {word: name for name, words in SUBSETS.items() for word in [name, *words.split()]}


def _by_word(columns: dict[str, str]) -> dict[str, str]:
    return {
        word: name
        for name, words in columns.items()
        for word in [name.replace("_", ""), *words.split()]
    }


MANIFEST_NAMES, BOX_FILE_NAMES = _by_word(COLUMNS), _by_word(BOX_FILE_COLUMNS)


def column_names(header: list[str], known: dict[str, str] = MANIFEST_NAMES) -> list[str | None]:
    """What each cell of a header stands for. Our own name for a column beats any other."""
    plain = [re.sub(r"[\W_]", "", cell.lower()) for cell in header]
    names = [known.get(word) for word in plain]
    return [
        None if name and word != (ours := name.replace("_", "")) and ours in plain else name
        for word, name in zip(plain, names, strict=True)
    ]
