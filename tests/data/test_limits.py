"""Input past the stated limits is refused by a process that has little memory and little time."""

import resource
import struct
import subprocess
import sys
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from reid.data.images import MAX_FILE_BYTES
from reid.data.sources.archives import MAX_ARCHIVE_BYTES, MAX_ARCHIVE_ENTRIES
from reid.data.sources.table_files import MAX_BYTES, MAX_PARQUET_ROWS

CHECK = """
import sys
from reid.record.checking import check_source
from reid.settings.dataset import DatasetSettings
from reid.errors import ReidError
for source in sys.argv[1:]:
    try:
        print(repr(check_source(DatasetSettings(name="custom", source=source), 12)["problems"]))
    except ReidError as error:
        print(repr(error))
"""


def caps():
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def sparse(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.truncate(size)


def test_each_limit_refuses_under_a_cap_on_memory_and_time(tmp_path):
    (tmp_path / "pixels/a").mkdir(parents=True)
    Image.new("1", (13_000, 13_000)).save(tmp_path / "pixels/a/1.png")
    sparse(tmp_path / "bytes/a/1.jpg", 8 * MAX_FILE_BYTES)
    sparse(tmp_path / "manifest.csv", 4 * MAX_BYTES)
    column = pa.repeat("a", MAX_PARQUET_ROWS + 1)
    pq.write_table(pa.table({"path": column, "person_id": column}), tmp_path / "rows.parquet")

    member = tarfile.TarInfo("a/1.jpg")
    member.size = MAX_ARCHIVE_BYTES + 1
    (tmp_path / "size.tar").write_bytes(member.tobuf())
    with zipfile.ZipFile(tmp_path / "size.zip", "w") as archive:
        archive.writestr("a/1.jpg", "")
        archive.infolist()[0].file_size = 2**31 - 1
    # A zip64 whose directory is a hole of the size that so many entries take.
    entries, size = 10 * MAX_ARCHIVE_ENTRIES, 500 * MAX_ARCHIVE_ENTRIES
    with (tmp_path / "entries.zip").open("wb") as file:
        file.write(b"PK\3\4")
        file.seek(size)
        file.write(
            struct.pack("<4sQ2H2L4Q", b"PK\6\6", 44, 45, 45, 0, 0, entries, entries, size, 0)
        )
        file.write(struct.pack("<4sLQL", b"PK\6\7", 0, size, 1))
        file.write(struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 2**16 - 1, 2**16 - 1, 2**32 - 1, 0, 0))

    sources = sorted(tmp_path.iterdir())
    command = [sys.executable, "-c", CHECK, *sources]
    done = subprocess.run(command, preexec_fn=caps, capture_output=True, text=True)
    answers = done.stdout.splitlines()
    assert len(answers) == len(sources) == 7, done.stderr
    assert all("the limit of" in answer for answer in answers), done.stdout
