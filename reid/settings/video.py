"""Settings of cropping people from video."""

from pydantic import PositiveInt

from reid.settings.section import Section


class VideoSettings(Section):
    """How crops are cut from video."""

    detector: str = "facebook/detr-resnet-50"
    """the Hugging Face detector, or its folder, for videos that have no boxes beside them"""
    detect_every: PositiveInt = 1
    """run the detector on every nth frame; raise it to go faster, at the cost of broken tracks"""
    crops_per_track: PositiveInt = 8
    """most crops to keep of one track, spread over its length"""
    min_height: PositiveInt = 32
    """boxes with fewer rows of pixels are dropped; lower it for distant cameras"""
