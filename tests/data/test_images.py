import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from reid.data.images import decode, open_image
from reid.errors import ReidError


def saved(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("data", "colour"),
    [
        (saved(Image.new("L", (9, 30), 100)), (100, 100, 100)),
        (saved(Image.new("1", (1, 1), 1), "BMP"), (255, 255, 255)),
        (saved(Image.new("I;16", (9, 30), 257 * 100)), (100, 100, 100)),
        (saved(Image.new("RGBA", (9, 30), (255, 0, 0, 0))), (255, 255, 255)),
        (saved(Image.new("CMYK", (9, 30), (0, 255, 255, 0)), "JPEG"), (255, 0, 0)),
        (saved(Image.new("RGB", (9, 30), "blue"), "GIF"), (0, 0, 255)),
        (saved(Image.new("RGB", (900, 30), "blue"), "WEBP", lossless=True), (0, 0, 255)),
        (saved(Image.new("RGB", (9, 30), "blue"), "TIFF"), (0, 0, 255)),
    ],
    ids=lambda value: str(value)[:12],
)
def test_images_are_read_as_a_viewer_shows_them(data, colour):
    np.testing.assert_allclose(decode(data, (8, 4)), np.broadcast_to(colour, (8, 4, 3)), atol=2)


def test_the_orientation_tag_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert open_image(saved(Image.new("RGB", (30, 10)), "JPEG", exif=exif)).size == (10, 30)


def png_claiming(side):
    data = bytearray(saved(Image.new("L", (1, 1))))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>", "not an image"),
        (saved(Image.effect_noise((64, 128), 50), "JPEG")[:2000], "damaged"),
        (png_claiming(8000), "limit"),
        (png_claiming(100_000), "limit"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_broken_file_is_refused_with_its_cause(data, cause):
    with pytest.raises(ReidError, match=cause):
        open_image(data)


def test_a_narrow_band_of_sixteen_bits_is_stretched():
    greys = np.linspace(7800, 8300, 512).reshape(32, 16).astype(np.uint16)
    assert len(np.unique(open_image(saved(Image.fromarray(greys))))) > 200
