"""Has ExifTool write labels inside copies of pictures, and checks each copy before it is used."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from lyn_tf.collection import places
from lyn_tf.collection.image_data import image_hashes
from lyn_tf.collection.places import INSIDE, Unusable
from lyn_tf.collection.writing.changes import Change
from lyn_tf.core.errors import LynError
from lyn_tf.data import Skipped, keywords
from lyn_tf.data.keywords import Fields
from lyn_tf.data.reading import Reading

BYTES_AT_ONCE, PICTURES_AT_ONCE = 200 * 2**20, 50
_LISTS = {
    keywords.SUBJECT: "XMP-dc:Subject",
    keywords.LIGHTROOM: "XMP-lr:HierarchicalSubject",
    keywords.DIGIKAM: "XMP-digiKam:TagsList",
    keywords.IPTC_KEYWORDS: "IPTC:Keywords",
    keywords.MACHINE_TAGS: "XMP-lyn:MachineTags",
}
_TEXTS = {
    keywords.WINDOWS_KEYWORDS: "IFD0:XPKeywords",
    keywords.DESCRIPTION: "XMP-dc:Description-x-default",
    keywords.TIFF_DESCRIPTION: "XMP-tiff:ImageDescription-x-default",
    keywords.IPTC_CAPTION: "IPTC:Caption-Abstract",
    keywords.EXIF_DESCRIPTION: "IFD0:ImageDescription",
    keywords.MACHINE_DESCRIPTION: "XMP-lyn:MachineDescription",
}
_OUR_NAMESPACE = """
%Image::ExifTool::UserDefined = ('Image::ExifTool::XMP::Main' => {
    lyn => { SubDirectory => { TagTable => 'Image::ExifTool::UserDefined::lyn' } } });
%Image::ExifTool::UserDefined::lyn = (
    GROUPS => { 0 => 'XMP', 1 => 'XMP-lyn' }, NAMESPACE => { lyn => 'urn:lyn-tf:xmp:1.0/' },
    WRITABLE => 'string', MachineTags => { List => 'Bag' }, MachineDescription => { });
1;
"""


def exiftool() -> str:
    if not (program := shutil.which("exiftool")):
        raise LynError(
            "--to embedded needs ExifTool, which is not on the PATH: install it from exiftool.org "
            "or with your system's packages"
        )
    return program


def prepared(changes: Sequence[Change], reading: Reading) -> Iterator[list[Change | Skipped]]:
    """Gives the changes with their bytes, a few at a time, or else why one cannot be made."""
    batch, size = list[Change](), 0
    for number, change in enumerate(changes, 1):
        batch.append(change)
        size += change.path.stat().st_size if change.path.exists() else 0
        if size >= BYTES_AT_ONCE or len(batch) == PICTURES_AT_ONCE or number == len(changes):
            yield _rewritten(batch, reading)
            for done in batch:
                done.before = done.after = None
            batch, size = [], 0


def _rewritten(changes: Sequence[Change], reading: Reading) -> list[Change | Skipped]:
    """ExifTool sees only numbered copies, so no name of the user's can be taken for an option."""
    results = list[Change | Skipped]()
    with tempfile.TemporaryDirectory() as name:
        folder, lines = Path(name), []
        for number, change in enumerate(changes):
            assert change.seen_before and change.seen_after
            change.before = change.path.read_bytes() if change.path.exists() else b""
            (folder / str(number)).write_bytes(change.before)
            lines += ["-E", "-n", "-overwrite_original", "-echo4", f"<{number}>", str(number)]
            lines += [
                *_assignments(change.seen_before.fields, change.seen_after.fields),
                "-execute",
            ]
        (folder / "config").write_text(_OUR_NAMESPACE)
        (folder / "arguments").write_text("\n".join(lines[:-1]))
        command = [exiftool(), "-config", "config", "-@", "arguments"]
        said = subprocess.run(command, cwd=folder, capture_output=True, check=False).stderr
        messages = re.split(r"<\d+>\n", said.decode(errors="replace")) + [""] * len(changes)
        for number, change in enumerate(changes):
            change.after = (folder / str(number)).read_bytes()
            try:
                _check(change, messages[number], reading)
                results.append(change)
            except Unusable as error:
                results.append(Skipped(str(change.path), str(error)))
    return results


def _assignments(before: Fields, after: Fields) -> Iterator[str]:
    """IPTC's digest tells other programs that it agrees with the XMP, so it is kept true."""
    for name, tag in (_LISTS | _TEXTS).items():
        old, new = before.get(name, ()), after.get(name, ())
        if old == new:
            continue
        if name in _TEXTS:
            yield f"-{tag}={_escaped(';'.join(new))}"
        else:
            yield from (f"-{tag}-={_escaped(item)}" for item in old if item not in new)
            yield from (f"-{tag}+={_escaped(item)}" for item in new if item not in old)
        if tag.startswith("IPTC"):
            yield from ("-Photoshop:IPTCDigest-=old", "-Photoshop:IPTCDigest=new")


def _escaped(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", lambda found: f"&#{ord(found[0])};", text)


def _check(change: Change, message: str, reading: Reading) -> None:
    assert (
        change.seen_before
        and change.seen_after
        and change.before is not None
        and change.after is not None
    )
    before = places.read(INSIDE, change.before, reading)
    if not before or before.digest != change.seen_before.digest:
        raise Unusable("it has just changed: run again")
    if change.after == change.before:
        cause = re.sub(r" - \d+$", "", next(reversed(message.strip().splitlines()), "no change"))
        raise Unusable(f"ExifTool did not write it ({cause}): use --to xmp for it")
    if image_hashes(change.after) != image_hashes(change.before):
        raise Unusable("its image data would not stay the same: use --to xmp for it")
    after, wanted = places.read(INSIDE, change.after, reading), change.seen_after
    assert after
    if any({*after.fields.get(n, ())} != {*wanted.fields.get(n, ())} for n in _LISTS | _TEXTS):
        raise Unusable("its labels would not be read back as written: use --to xmp for it")
    wanted.fields, wanted.digest = after.fields, after.digest
