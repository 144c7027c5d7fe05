"""Parquet tables, with pictures as paths or as bytes, and Hugging Face's names of classes."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lyn_tf.core.errors import LynError
from lyn_tf.core.extras import require_extra
from lyn_tf.data.listing import Listing, Unrecognised
from lyn_tf.data.packed import Spool
from lyn_tf.data.readers.columns import Table
from lyn_tf.data.readers.tables import read_table
from lyn_tf.data.reading import Reading

FORMAT = "Parquet table"
# A file may unpack to the larger of these.
_MOST_BYTES, _MOST_TIMES = 256_000_000, 100
_BYTES_A_VALUE = 32  # about the least that one takes in Python
_BATCH = 256
_VECTORS = re.compile(r"(\w*list<\w+: )+(halffloat|float|double)")


def read(start: bytes, path: Path, reading: Reading) -> Listing | None:
    if not start.startswith(b"PAR1"):
        return None
    require_extra("parquet", "pyarrow", f"{path}, a Parquet table,")
    import pyarrow
    from pyarrow import parquet

    try:
        with path.open("rb") as stream:
            file = parquet.ParquetFile(stream)
            schema = file.schema_arrow
            about = json.loads((schema.metadata or {}).get(b"huggingface", b"{}"))
            features = about.get("info", {}).get("features", {})
            header = [field.name for field in schema if not _VECTORS.match(str(field.type))]
            rows = [
                (f"{path}, row {n}", [_value(record[name], features.get(name)) for name in header])
                for n, record in enumerate(_records(file, header, path), 1)
            ]
    except (pyarrow.ArrowException, ValueError, OverflowError) as error:
        raise Unrecognised(
            f"{path}: cannot read this Parquet file ({error}); get it again"
        ) from None
    return read_table(Table(FORMAT, header, rows), path, reading)


def _records(file: Any, names: list[str], path: Path) -> Iterator[dict[str, Any]]:
    """Compression hides a file's size in three ways: in bytes, in counts, and in repeated texts."""
    limit = max(_MOST_BYTES, _MOST_TIMES * path.stat().st_size)
    refusal = LynError(
        f"{path} unpacks to over {limit // 10**6:,} MB, far more than its size suggests; "
        "keep the rows and columns that you need, or save it as CSV"
    )
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
    sizes = [chunk.total_uncompressed_size for chunk in chunks]
    if max(sum(sizes), _BYTES_A_VALUE * sum(chunk.num_values for chunk in chunks)) > limit:
        raise refusal
    unpacked, size = 0, max(1, min(_BATCH, limit // max([1, *sizes])))
    for batch in file.iter_batches(size, columns=names):
        if (unpacked := unpacked + batch.nbytes) > limit:
            raise refusal
        yield from batch.to_pylist()


def _value(value: Any, feature: Any) -> Any:
    """`feature` is how Hugging Face describes the value, if it does."""
    if isinstance(feature, list):
        feature = feature[0] if feature else None
    feature = feature if isinstance(feature, dict) else {}
    feature = feature.get("feature", feature)
    if isinstance(value, list):
        return [_value(item, feature) for item in value]
    if isinstance(value, dict) and isinstance(value.get("bytes"), bytes):
        name = str(value.get("path") or "").replace("\\", "/").rpartition("/")[2]
        return Spool.shared().add(value["bytes"], name)
    if isinstance(value, dict):
        return {key: _value(item, feature.get(key)) for key, item in value.items()}
    if isinstance(value, bytes):
        try:
            return value.decode()  # no picture is valid UTF-8
        except UnicodeDecodeError:
            return Spool.shared().add(value)
    if isinstance(value, int) and isinstance(names := feature.get("names"), list):
        return names[value] if 0 <= value < len(names) else None
    return value
