"""A file as a stream of bytes or of text, unpacked, and within the stated limits."""

import codecs
import contextlib
import functools
import gzip
import io
import mmap
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TextIO

from recjax.errors import InputError, require

MAX_FILE_BYTES = 32 * 2**30
MAX_LINE_CHARACTERS = 256_000_000
MAX_CELL_CHARACTERS = 1_000_000

# Reviews pack about fourfold. A file that swells far more is refused long before it reaches the limit of size.
_MAX_SWELLING, _SWELLING_FROM_BYTES = 200, 2**28
_BLOCK_BYTES = 2**20
_IN_MEMORY_BYTES = 2**28


def _as_windows_1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Bytes that are no UTF-8 are Windows-1252. That holds byte by byte, so a broken character harms only itself.
codecs.register_error("recjax.cp1252", _as_windows_1252)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """A file's content, in which one can seek. A gzipped file or a pipe is copied, to disk if it is large."""
    with contextlib.ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
        size, packed = path.stat().st_size, file.peek(2).startswith(b"\x1f\x8b")
        require_size(size, size, str(path))
        if file.seekable() and not packed:
            yield file
            return
        copy: Any = io.BytesIO()
        try:
            for block in iter(
                functools.partial((gzip.GzipFile(fileobj=file) if packed else file).read, _BLOCK_BYTES), b""
            ):
                require_size(copy.tell() + len(block), file.tell() if size else MAX_FILE_BYTES, str(path))
                if isinstance(copy, io.BytesIO) and copy.tell() > _IN_MEMORY_BYTES:
                    block, copy = copy.getvalue() + block, stack.enter_context(tempfile.TemporaryFile())
                copy.write(block)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path} is a cut-off or damaged gzip file. Download or export it again.") from error
        copy.seek(0)
        yield copy


def content_of(file: IO[bytes]) -> bytes | mmap.mmap:
    """All the bytes of an `opened` file that is not empty, without a copy. They outlast the file."""
    return file.getvalue() if isinstance(file, io.BytesIO) else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def require_size(size: int, packed_size: int, source: str) -> None:
    require(
        size <= MAX_FILE_BYTES,
        f"{source} unpacks to more than the limit of {MAX_FILE_BYTES / 2**30:g} GiB. Pass it from Python.",
    )
    require(
        size <= max(_SWELLING_FROM_BYTES, _MAX_SWELLING * packed_size),
        f"{source} unpacks to more than the limit of {_MAX_SWELLING} times its size. "
        "If you trust it, unpack it first or pass it from Python.",
    )


def as_text(file: IO[bytes]) -> TextIO:
    """`file` as text, with its line ends as they are."""
    file.seek(0)
    wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    file.seek(0)
    return io.TextIOWrapper(file, "utf-16" if wide else "utf-8-sig", "recjax.cp1252", newline="")


def lines(text: TextIO, source: str) -> Iterator[str]:
    """The lines of `text`, from its start."""
    text.seek(0)
    for number, line in enumerate(iter(functools.partial(text.readline, MAX_LINE_CHARACTERS + 1), ""), start=1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise too_long(source, number)
        yield line


def too_long(source: str, line: int) -> InputError:
    return InputError(
        f"{source}, line {line}: a line or a record is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
        "Save the table with one review on each line."
    )


def read_text(path: Path) -> str:
    with opened(path) as file:
        return as_text(file).read()
