"""Tells the descriptions that a camera or a program wrote from those of a person."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from lyn_tf.data.meaning import is_closed

MANY = 5  # pictures
MAKE, MODEL = "Make", "Model"

_MOST_WORDS = 5
_KNOWN = re.compile(
    r"[A-Z]+ (DSC|CSC|CAMERA PICTURES)|<[^<>]*>|DCIM[\\/\d].*|DCF \d\.\d|Untitled|Picture|Image"
    r"|[A-Z ]*DIGITAL ([A-Z]+ )?CAMERA|(?!(AN?|THE|MY) )([A-Z\d-]+ ){1,2}CAMERA"
    r"|(?!(An?|The|My|Our|Old|New) )([A-Z]\S* ){0,3}Digital (\w+ )?Camera|digital (still )?camera"
    r"|(x-)?default|dav|sdr|cof|hdr|hdrpl|mde|nor|ptr|rpt|bsh|fbt|btf|edf|mmexport\d+|oplus_\d+"
    r"|_[a-z]{3,5}|(?i:Exif[_ ]JPEG\w*)|HELLOMOTO|My beautiful picture|Screenshot|binary comment"
    r"|Created with GIMP|Processed with (VSCO|MOLDIV|Snapseed|Focos).*|Maker:.*,Date:.*"
    r"|(?i:(IMG|DSC|PICT|PXL)\w?[-_]?\d[\d_]*(\.\w{3,4})?)"
)
# A mode or a code. A word with a capital, such as `Paris`, may be a person's.
_CODE = re.compile(r"(?![A-Z][a-z]+[.!?]?$)[!-~]+")
_FILLERS = {"digital", "camera", "image", "picture", "photo", "dsc", "by", "with", "on", "shot"}


def is_canned(text: str, *, in_exif: bool = False) -> bool:
    """By the text alone. Cameras write only EXIF's description, so less is believed of that."""
    return bool(_KNOWN.fullmatch(text) or (in_exif and _CODE.fullmatch(text)))


class CameraTexts:
    """Finds the short texts that only name the camera, or are on many pictures of one make alone.

    Programs in which people type descriptions put them into XMP or IPTC too, so those do not count.
    """

    def __init__(self) -> None:
        self._names, self._makes = set[str](), defaultdict[str, Counter[str]](Counter)

    def see(self, text: str, camera: Sequence[str], *, is_typed: bool) -> None:
        """Takes the description in one picture's EXIF, and the make and model there."""
        if len(text.split()) > _MOST_WORDS:
            return
        if set() < _words(text) - _FILLERS <= _words(" ".join(camera)):
            self._names.add(text)
        elif not is_closed(text):
            self._makes[text]["".join(camera[:1])] += not is_typed

    def texts(self) -> set[str]:
        return self._names | {
            text
            for text, makes in self._makes.items()
            if len(makes) == 1 and "" not in makes and makes.total() >= MANY
        }


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
