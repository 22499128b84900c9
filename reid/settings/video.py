"""Settings of cropping people from video."""

from pydantic import NonNegativeInt, PositiveInt

from reid.settings.section import Section


class VideoSettings(Section):
    """How crops are cut from video."""

    columns: str | None = None
    """the columns of boxes files that have no header, such as frame,id,class,x1,y1,x2,y2"""
    person_class: NonNegativeInt | None = None
    """the number of the class to keep, where the boxes or an ONNX detector do not say"""
    detector: str = "facebook/detr-resnet-50"
    """for videos without boxes: a Hugging Face detector, its folder, or an ONNX file"""
    detect_every: PositiveInt | None = None
    """run the detector on every nth frame; by default about four times a second"""
    crops_per_track: PositiveInt = 8
    """most crops to keep of one track, spread over its length"""
    min_height: PositiveInt = 32
    """boxes with fewer rows of pixels are dropped; lower it for distant cameras"""
