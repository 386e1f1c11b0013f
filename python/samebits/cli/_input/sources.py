"""Opens files and pipes, decompresses them, and tells their formats apart."""

import io
import lzma
import os
import re
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, BinaryIO, cast

import pyarrow as pa

from samebits.cli._errors import UserError

STANDARD_INPUT = "-"

_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "lz4": rb"\x04\x22\x4d\x18",
    "xz": rb"\xfd7zXZ\x00",
    "parquet": rb"PAR1[\x00-\x08\x0e-\x1f]",
    "npy": rb"\x93NUMPY",
    "saved": rb"\x89SBPART",
    "zip": rb"PK\x03\x04",
    "xls": rb"\xd0\xcf\x11\xe0",
    "feather": rb"ARROW1\x00\x00",
}
_SIGNATURE_BYTES = 10
_COPIED_BYTES = 1 << 20
_COMPRESSED = {"gzip", "bz2", "zstd", "lz4", "xz"}
_REFUSED = {
    "saved": "was written by --save; use samebits merge",
    "zip": "is a zip archive or a workbook; unpack it, or save the sheet as CSV",
    "xls": "is an Excel workbook; save the sheet as CSV",
    "feather": "is an Arrow IPC (Feather) file; save it as Parquet",
}


class _Peeked(io.RawIOBase):
    """A stream whose first bytes have been looked at, even if it is a pipe."""

    def __init__(self, stream: Any, advance: Callable[[int], None] | None = None) -> None:
        self._stream = stream
        self._advance = advance
        self._head = bytes(stream.read(_SIGNATURE_BYTES))
        self.kind = next((kind for kind, mark in _SIGNATURES.items() if re.match(mark, self._head)), "text")

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        size = min(len(target), len(self._head))
        if size:
            target[:size], self._head = self._head[:size], self._head[size:]
        else:
            size = self._stream.readinto(target)
        if self._advance:
            self._advance(size)
        return size


class Source:
    """One input. `kind` is "text", "parquet" or "npy"; the last two can be opened by `path`."""

    def __init__(
        self,
        path: str,
        cleanup: ExitStack,
        advance: Callable[[int], None],
        partition: dict[str, pa.Scalar] | None = None,
    ) -> None:
        """`partition` is given for a file that was found in a folder: the columns that its path names."""
        self._is_in_folder = partition is not None
        self.partition = partition or {}
        self.name = "standard input" if path == STANDARD_INPUT else path
        self._path = path
        self.advance = advance
        self.kind = "text"
        self._cleanup = cleanup
        self._pipe: BinaryIO | None = None
        self._copy: BinaryIO | None = None
        if path == STANDARD_INPUT and sys.stdin is None:
            raise UserError("standard input is closed; name a file, or pipe one in")
        with self.blamed():
            status = None if path == STANDARD_INPUT else os.stat(path)
        self.size = status.st_size if status and stat.S_ISREG(status.st_mode) else None

    @property
    def path(self) -> str:
        if self._copy is None:
            return self._path
        self._copy.seek(0)  # On some systems, whoever opens this name shares the position.
        return f"/dev/fd/{self._copy.fileno()}"

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Names this input in the errors of the libraries that read it."""
        try:
            yield
        except (OSError, EOFError, lzma.LZMAError, pa.ArrowInvalid) as error:
            cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else None
            raise UserError(f"{self.name}: {cause or f'damaged or cut short ({error})'}") from error
        except pa.ArrowException as error:
            raise UserError(f"{self.name}: pyarrow could not read it ({error})") from error

    def open_bytes(self, cleanup: ExitStack) -> BinaryIO:
        """The bytes as they are stored."""
        if self.path == STANDARD_INPUT:
            return sys.stdin.buffer
        return cleanup.enter_context(open(self.path, "rb"))

    def open_text(self, cleanup: ExitStack) -> BinaryIO:
        return self._pipe or self._decompressed(cleanup, self.advance)[0]

    def inspect(self, *, read_twice: bool) -> None:
        """Finds `kind`, and copies the input to a temporary file if that is the only way to read it."""
        is_pipe = self.size is None
        with self.blamed(), ExitStack() as opened:
            stream, self.kind, compressed = self._decompressed(
                self._cleanup if is_pipe else opened, self.advance if is_pipe else None
            )
            if self._is_in_folder and self.kind != "parquet":
                raise UserError(
                    f"{self.name} is not Parquet, as all files in a folder must be; "
                    "move it away, or name the files themselves, as in FOLDER/*.csv"
                )
            if self.kind in _REFUSED or self.kind in _COMPRESSED:
                raise UserError(f"{self.name} {_REFUSED.get(self.kind, 'is compressed twice; unpack it')}")
            needs_seeking = self.kind != "text"
            if (is_pipe and read_twice) or (needs_seeking and (is_pipe or compressed)):
                self._spool(stream)
            elif is_pipe:
                self._pipe = stream

    def _decompressed(
        self, cleanup: ExitStack, advance: Callable[[int], None] | None
    ) -> tuple[BinaryIO, str, bool]:
        peeked = _Peeked(self.open_bytes(cleanup), advance)
        compressed = peeked.kind in _COMPRESSED
        if compressed:
            packed = io.BufferedReader(peeked)
            unpack = lzma.open if peeked.kind == "xz" else partial(pa.input_stream, compression=peeked.kind)
            peeked = _Peeked(cleanup.enter_context(unpack(packed)))
        return cast(BinaryIO, io.BufferedReader(peeked)), peeked.kind, compressed

    def _spool(self, stream: BinaryIO) -> None:
        """The copy has no name in any folder, so nothing is left however the process ends."""
        with self._blaming_copy():
            self._copy = copy = self._cleanup.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        while block := stream.read(_COPIED_BYTES):
            with self._blaming_copy():
                while block:
                    block = block[copy.write(block) :]
        self.size = copy.tell()

    @contextmanager
    def _blaming_copy(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(
                f"cannot make a temporary copy of {self.name}: {error.strerror}; "
                "set TMPDIR to a folder with room for it"
            ) from error
