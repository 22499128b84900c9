"""The pictures of a query, cut to the person."""

from collections.abc import Sequence

from PIL import Image

from reid.data.images import Picture, as_image
from reid.errors import ReidError

# A picture that is wider than it is high, and at least this wide, is a scene and not a person.
NARROWEST_FRAME = 320


class WholeFrameError(ReidError):
    """The query shows a scene, and the user has to say where the person is."""


def query_images(pictures: Sequence[Picture], box: Sequence[float] | str | None) -> list[Picture]:
    if not len(pictures):
        raise ReidError("A query needs at least one image.")
    images = list(map(as_image, pictures))
    if box is not None:
        if len(images) > 1:
            raise ReidError("A box goes with one picture, and this query has several.")
        return [_cut(images[0], box)]
    for image in images:
        if image.width > image.height and image.width >= NARROWEST_FRAME:
            raise WholeFrameError(
                f"At {image.width} × {image.height} pixels, this looks like a whole frame. Give a "
                "box around the person, as --box LEFT,TOP,WIDTH,HEIGHT."
            )
    return list(images)


def _cut(image: Image.Image, box: Sequence[float] | str) -> Image.Image:
    try:
        numbers = box.split(",") if isinstance(box, str) else box
        left, top, width, height = (round(float(number)) for number in numbers)
    except (ValueError, OverflowError):
        raise ReidError(f"A box is LEFT,TOP,WIDTH,HEIGHT in pixels, and not {box}.") from None
    right, bottom = min(left + width, image.width), min(top + height, image.height)
    left, top = max(left, 0), max(top, 0)
    if right <= left or bottom <= top:
        raise ReidError(f"The box holds nothing of this picture of {image.width} × {image.height}.")
    return image.crop((left, top, right, bottom))
