import pandas as pd
import pytest
from PIL import Image

from reid.data.sources import table_files
from reid.data.sources.manifest import read_manifest
from reid.errors import ReidError

CLEAN = "path,person_id,camera_id\na/1.jpg,007,1\na/2.jpg,7,2\nb/é.jpg,NA,\nb/4.jpg,=1+1,1\n"
WANTED = [
    ("a/1.jpg", "007", "1"),
    ("a/2.jpg", "7", "2"),
    ("b/é.jpg", "NA", None),
    ("b/4.jpg", "=1+1", "1"),
]
SAVED = {
    "clean": CLEAN.encode(),
    "semicolons": CLEAN.replace(",", ";").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").replace("/", "\\").encode("cp1252"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "headers": CLEAN.replace("path,person_id,camera_id", "PATH,Person ID,Camera-Id").encode(),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n").encode(),
    "title": f"Crops; March, gate 2\n\n{CLEAN}".encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "quotes": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.split()).encode(),
    "empty columns": CLEAN.replace("\n", ",,\n").encode(),
    "no last comma": CLEAN.replace(",\n", "\n").encode(),
    "pasted twice": (CLEAN * 2).encode(),
}


def read(tmp_path, data):
    (tmp_path / "m.csv").write_bytes(data)
    return read_manifest(tmp_path / "m.csv", tmp_path)


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_every_way_of_saving_gives_the_clean_result(tmp_path, data):
    listing = read(tmp_path, data)
    assert [entry[1:4] for entry in listing.entries] == WANTED and not listing.problems
    assert listing.entries[0].path == tmp_path / "a/1.jpg"


def test_parquet_ids_are_text_even_when_stored_as_numbers(tmp_path):
    frame = pd.DataFrame(
        {"path": ["1.jpg", "2.jpg"], "person_id": [5, 122], "camera_id": [1, None]}
    )
    frame.to_parquet(tmp_path / "m.parquet")
    entries = read_manifest(tmp_path / "m.parquet", tmp_path).entries
    assert [entry[1:4] for entry in entries] == [("1.jpg", "5", "1"), ("2.jpg", "122", None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1.jpg,5\n", "no header row"),
        ("path,person_id,Person ID\n", "two columns for person_id"),
        ("path,person_id,camra_id\n", "Did you mean camera_id"),
    ],
)
def test_an_unclear_header_is_refused(tmp_path, text, cause):
    with pytest.raises(ReidError, match=cause):
        read(tmp_path, text.encode())


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2.jpg,Smith, J,train", "4 cells"),
        ("2.jpg,1.23457E+11,", "rounded"),
        ("2.jpg,5,holdout", "holdout is not one of"),
        ("1.jpg,6,", "other labels"),
    ],
)
def test_an_ambiguous_row_is_named(tmp_path, row, cause):
    [problem] = read(tmp_path, f"path,person_id,subset\n1.jpg,5,\n{row}".encode()).problems
    assert problem.kind == "fatal" and "row 3" in problem.message and cause in problem.message


def test_an_open_quote_does_not_swallow_rows_silently(tmp_path):
    [problem] = read(tmp_path, b'path,person_id\n1.jpg,"5\n2.jpg,6\n').problems
    assert problem.kind == "fatal" and "quote open" in problem.message


def test_a_manifest_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "m.csv").open("wb") as file:
        file.truncate(table_files.MAX_BYTES + 1)
    with pytest.raises(ReidError, match="limit"):
        read_manifest(tmp_path / "m.csv", tmp_path)


@pytest.mark.parametrize(
    "header", ["filename,label,camera_name,tracklet,set", "img_path,pid,cam,track,split"]
)
def test_the_usual_headers_are_read_and_unused_columns_are_named(tmp_path, header):
    listing = read(tmp_path, f"{header},score\n1.jpg,ann\xa0lee,door,7,VAL,0.9\n".encode())
    assert listing.entries[0][1:6] == ("1.jpg", "ann lee", "door", "7", "validation")
    assert listing.ignored == ["the column score of m.csv"]


def test_our_name_for_a_column_beats_a_looser_one(tmp_path):
    listing = read(tmp_path, b"path,label,person_id\n1.jpg,pedestrian,5\n")
    assert listing.entries[0].person_id == "5" and "label" in listing.ignored[0]


@pytest.mark.parametrize("suffix", [".xlsx", ".json", ".jsonl", ".txt"])
def test_other_formats_give_the_same_rows(tmp_path, suffix):
    frame, path = pd.DataFrame({"image": ["a/1.jpg", "2.jpg"], "pid": ["007", 7]}), tmp_path / "m"
    path = path.with_suffix(suffix)
    if suffix == ".xlsx":
        frame.to_excel(path, index=False)
    elif suffix == ".txt":
        frame.to_csv(path, sep=" ", header=False, index=False)
    else:
        frame.to_json(path, orient="records", lines=suffix == ".jsonl")
    entries = read_manifest(path, tmp_path).entries
    assert [entry[1:3] for entry in entries] == [("a/1.jpg", "007"), ("2.jpg", "7")]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("张伟", "gbk"), ("李", "gbk"), ("田中", "shift_jis"), ("Иван", "cp1251")],
)
def test_an_encoding_that_cannot_be_told_is_named(tmp_path, name, encoding):
    with pytest.raises(ReidError, match="Save it as UTF-8"):
        read(tmp_path, f"path,person_id\n1.jpg,{name}\n".encode(encoding))


@pytest.mark.parametrize(
    ("columns", "box"), [("x,y,w,h", "10,5,20,40"), ("x_1,y_1,x_2,y_2", "10,5,30.2,45")]
)
def test_boxes_are_cut_from_whole_frames(tmp_path, columns, box):
    frame = Image.new("RGB", (100, 60))
    frame.paste("red", (10, 5, 30, 45))
    frame.save(tmp_path / "f.png")
    rows = f"f.png,1,{box}\nf.png,2,200,200,250,290\nf.png,3,0.1,0.1,0.3,0.5"
    listing = read(tmp_path, f"path,person_id,{columns}\n{rows}".encode())
    [entry] = listing.entries
    assert Image.open(entry.path).getcolors() == [(20 * 40, (255, 0, 0))]
    assert "outside" in listing.problems[0].message and "in pixels" in listing.problems[1].message
