"""A file as a stream of bytes or of text, unpacked, and within the stated limits."""

import contextlib
import functools
import gzip
import io
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TextIO

from recjax.errors import InputError, require
from recjax.files import cache_folder

MAX_FILE_BYTES = 32 * 2**30
MAX_LINE_CHARACTERS = 256_000_000
MAX_CELL_CHARACTERS = 1_000_000

# Reviews pack about fourfold. A file that swells far more is refused long before it reaches the limit of size.
_MAX_SWELLING, _SWELLING_FROM_BYTES = 200, 2**28
_BLOCK_BYTES = 2**22
_ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}


@contextlib.contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """A file's content, in which one can seek. A gzipped file or a pipe goes through an unnamed temporary file."""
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
        copy = stack.enter_context(tempfile.SpooledTemporaryFile(16 * _BLOCK_BYTES, dir=str(cache_folder())))
        try:
            for block in _blocks(gzip.GzipFile(fileobj=file) if packed else file):
                require_size(copy.tell() + len(block), file.tell() if size else MAX_FILE_BYTES, str(path))
                copy.write(block)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path} is a cut-off or damaged gzip file. Download or export it again.") from error
        copy.seek(0)
        yield copy


def require_size(size: int, packed_size: int, source: str) -> None:
    require(
        size <= MAX_FILE_BYTES,
        f"{source} unpacks to more than the limit of {MAX_FILE_BYTES / 2**30:g} GiB. Pass it from Python.",
    )
    require(
        size <= max(_SWELLING_FROM_BYTES, _MAX_SWELLING * packed_size),
        f"{source} unpacks to more than the limit of {_MAX_SWELLING} times its size. If you trust it, unpack it first.",
    )


def _blocks(file: IO[bytes] | io.BufferedIOBase) -> Iterator[bytes]:
    return iter(functools.partial(file.read, _BLOCK_BYTES), b"")


@contextlib.contextmanager
def as_text(file: IO[bytes], source: str) -> Iterator[TextIO]:
    """`file` as UTF-8, UTF-16 or Windows-1252, with its line ends as they are."""
    sample = next((block for block in _blocks(file) if not block.isascii()), b"")
    file.seek(0)
    try:
        yield io.TextIOWrapper(file, _encoding(sample) if sample else "utf-8", newline="")
    except UnicodeError as error:
        raise InputError(f"{source} is not text in one known encoding. Save it as UTF-8.") from error


def _encoding(sample: bytes) -> str:
    import charset_normalizer

    end = len(sample)
    while len(sample) == _BLOCK_BYTES and end and sample[end - 1] > 127:  # A block may end inside a character.
        end -= 2
    match = charset_normalizer.from_bytes(
        sample[:end], cp_isolation=list(_ENCODINGS), threshold=100, preemptive_behaviour=False
    )
    # Not `match.best()`, which takes short UTF-8 with a few symbols in it for Windows-1252.
    possible = {name for reading in match for name in reading.could_be_from_charset}
    return next((codec for name, codec in _ENCODINGS.items() if name in possible), "utf-8")


def lines(text: TextIO, source: str) -> Iterator[str]:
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
    with opened(path) as file, as_text(file, str(path)) as text:
        return text.read()
