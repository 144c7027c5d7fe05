"""Pictures that lie inside another file, such as Parquet, a workbook or JSON."""

import base64
import hashlib
import os
import tempfile
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass

from lyn_tf.core.errors import LynError


class Spool:
    """A temporary file that pictures are copied to, to be read in any order with little memory."""

    _shared: "Callable[[], Spool | None]" = staticmethod(lambda: None)

    @classmethod
    def shared(cls) -> "Spool":
        """The one in use, so that many small sources do not each hold a file open."""
        spool = cls._shared() or cls()
        cls._shared = weakref.ref(spool)
        return spool

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as its pictures)
        self._lock = threading.Lock()
        self._offsets: dict[str, int] = {}
        weakref.finalize(self, self._file.close)

    def add(self, data: bytes, name: str = "") -> "Packed":
        """A picture with no `name` is named after its content."""
        digest = hashlib.sha256(data).hexdigest()[:24]
        with self._lock:
            if digest not in self._offsets:
                self._offsets[digest] = self._file.seek(0, os.SEEK_END)
                self._file.write(data)
        return Packed(name or digest, digest, self, self._offsets[digest], len(data))

    def add_base64(self, text: str, name: str, place: str) -> "Packed":
        """`text` may be a `data:` address."""
        try:
            return self.add(base64.b64decode(text.rpartition(",")[2]), name)
        except ValueError:
            raise LynError(f"{place}: the picture is not valid base64; export it again") from None

    def read(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)


@dataclass(frozen=True, slots=True)
class Packed:
    """Loads one picture's bytes."""

    name: str
    digest: str
    spool: Spool
    offset: int
    size: int

    def __call__(self) -> bytes:
        return self.spool.read(self.offset, self.size)
