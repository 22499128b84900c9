import shutil

import pytest

from tests.layouts import drawn


@pytest.fixture
def market(crops, tmp_path):
    for n, (file, person, camera) in enumerate(drawn(crops)):
        test = "query" if n % 4 == 0 else "bounding_box_test"
        folder = tmp_path / "market" / ("bounding_box_train" if int(person) >= 30 else test)
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / f"{person}_c{camera}s1_{n:06}_00.jpg")
    return tmp_path / "market"
