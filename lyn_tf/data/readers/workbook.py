"""Excel workbooks. A row names its picture, or has one lying over it."""

import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.data.listing import Listing, Unrecognised, split_in
from lyn_tf.data.packed import Packed, Spool
from lyn_tf.data.readers.cells import list_in
from lyn_tf.data.readers.columns import Table
from lyn_tf.data.readers.headings import HEADER_WITHIN_ROWS, header_among
from lyn_tf.data.readers.tables import read_table
from lyn_tf.data.readers.values import text_of
from lyn_tf.data.reading import Reading

FORMAT = "Excel table"
# A workbook may unpack to `_MOST_TIMES` its size, within these bounds on what that adds.
_LEAST_BYTES, _MOST_BYTES, _MOST_TIMES = 20_000_000, 500_000_000, 100
_MOST_CELLS = 20_000_000

Sheet = dict[int, list[Any]]  # the rows that are not empty, by their numbers


def read(start: bytes, path: Path, reading: Reading) -> Listing | None:
    if not start.startswith(b"PK\x03\x04"):
        return None
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            _check_archive(archive, path)
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions
                sheets = list(_sheets(file, archive, path))
            in_cells = any(name.startswith("xl/richData/") for name in archive.namelist())
    except LynError:
        raise
    except Exception as error:  # openpyxl raises many kinds for a damaged file
        raise Unrecognised(f"{path}: cannot read this workbook ({error}); save it as CSV") from None

    found, refused = {}, []
    for title, sheet, pictures in sheets:
        try:
            found[title] = _read_sheet(title, sheet, pictures, path, reading)
        except Unrecognised as error:
            refused.append(error)
    if in_cells and not any(listing.entries for listing in found.values()):
        raise Unrecognised(
            f"{path}: pictures inside cells are not read; choose Place over Cells for them"
        )
    if not found:
        raise refused[0] if refused else Unrecognised(f"{path} is empty; fill in a table")
    if len(found) == 1:
        return next(iter(found.values()))
    if not all(map(split_in, found)):
        raise LynError(
            f"{path} has several sheets of annotations ({', '.join(list(found)[:5])}); "
            "hide all but one, or name them train, val and test"
        )
    joined = Listing(FORMAT)
    for title, listing in found.items():
        joined.merge(listing, split=split_in(title), folder=title, prefix="")
    return joined


def _check_archive(archive: zipfile.ZipFile, path: Path) -> None:
    if "xl/workbook.xml" not in archive.namelist():
        raise Unrecognised(f"{path} is no .xlsx workbook; save it as CSV, or unpack it")
    size, unpacked = path.stat().st_size, sum(item.file_size for item in archive.infolist())
    if unpacked > size + min(max(_MOST_TIMES * size, _LEAST_BYTES), _MOST_BYTES):
        raise LynError(
            f"{path} unpacks to {unpacked // 10**6:,} MB, which is too much; save it as CSV"
        )


def _sheets(
    file: Any, archive: zipfile.ZipFile, path: Path
) -> Iterator[tuple[str, Sheet, dict[int, Packed]]]:
    """The visible sheets that are not empty, each with its title and its pictures."""
    import openpyxl

    cells = 0
    for worksheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
        if worksheet.sheet_state != "visible":
            continue
        worksheet.reset_dimensions()  # which programs often record wrongly
        sheet = {}
        for number, row in enumerate(worksheet.iter_rows(), 1):
            # Even an empty row takes time, and a row's number can be anything.
            if (cells := cells + len(row) + 10) > _MOST_CELLS:
                raise LynError(f"{path} spans over {_MOST_CELLS:,} cells; save it as CSV")
            if filled := [cell for cell in row if cell.value is not None and cell.data_type != "e"]:
                values = [""] * filled[-1].column
                for cell in filled:
                    values[cell.column - 1] = text_of(cell.value, "")
                if "".join(values).strip():
                    sheet[number] = values
        if sheet:
            yield worksheet.title, sheet, _pictures(archive, worksheet._worksheet_path)


def _pictures(archive: zipfile.ZipFile, sheet: str) -> dict[int, Packed]:
    """The picture whose top lies in each row."""
    from openpyxl.packaging.relationship import get_dependents, get_rels_path
    from openpyxl.reader.drawings import find_images

    if get_rels_path(sheet) not in archive.namelist():
        return {}
    related = get_dependents(archive, get_rels_path(sheet))
    drawings = [item.target for item in related if item.Type.endswith("/drawing")]
    return {
        image.anchor._from.row + 1: Spool.shared().add(image.ref.getvalue())
        for drawing in drawings
        for image in find_images(archive, drawing)[1]
        if hasattr(image.anchor, "_from")
    }


def _read_sheet(
    title: str, sheet: Sheet, pictures: dict[int, Packed], path: Path, reading: Reading
) -> Listing:
    top = list(sheet.items())[:HEADER_WITHIN_ROWS]
    header, start = header_among(top, path, reading)
    rows: list[tuple[int, list[Any]]] = [
        (number, [list_in(cell) for cell in (cells + [""] * len(header))[: len(header)]])
        for number, cells in sheet.items()
        if number > start and cells != header
    ]
    if 2 * sum(number in pictures for number, _ in rows) > len(rows):
        header = [*header, "picture"]
        rows = [(number, [*cells, pictures.get(number)]) for number, cells in rows]
    placed = [(f"{path}, {title}, row {number}", cells) for number, cells in rows]
    return read_table(Table(FORMAT, header, placed), path, reading)
