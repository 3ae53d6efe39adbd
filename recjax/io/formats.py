"""Files to sheets. The content tells the format, whatever the file's name."""

import contextlib
import functools
import io
import itertools
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from recjax.data import mapped
from recjax.errors import InputError, require, require_rows
from recjax.io import delimited, grids, records, sheet, streams
from recjax.io.columns import Wanted
from recjax.io.sheet import Sheet

_TOP_CHARACTERS = 2**16
_ROWS_PER_CAUTIOUS_BATCH = 16


@contextlib.contextmanager
def opened(path: Path, wanted: Wanted) -> Iterator[Sheet]:
    """Reads CSV and its relatives, JSON, JSON Lines, Python literals, Parquet or xlsx, gzipped or not."""
    source = str(path)
    with streams.opened(path) as file:
        kind = file.read(4)
        if kind == b"PAR1":
            yield _from_parquet(file, source)
        elif kind == b"PK\x03\x04":
            yield _from_workbook(file, wanted, source)
        else:
            text = streams.as_text(file)
            top = text.read(_TOP_CHARACTERS)
            require_rows(top, source)
            read = records.read_records if records.opens_records(top) else delimited.read_delimited
            yield read(file, text, top, wanted, source)


def _from_parquet(file: IO[bytes], source: str) -> Sheet:
    """Counts the cells, because Parquet states the sizes of encoded pages, where one value can stand for millions."""
    content, unpacked = pa.py_buffer(streams.content_of(file)), [0]

    @contextlib.contextmanager
    def refusing_damage() -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"{source} is a cut-off or damaged Parquet file. Export it again.") from error

    def count(size: int) -> None:
        unpacked[0] += size
        streams.require_size(unpacked[0], len(content), source)

    with refusing_damage():
        plain = pq.ParquetFile(content)
        metadata, labels = plain.metadata, sheet.class_labels(plain.schema_arrow)
        empty = sheet.flattened(plain.schema_arrow.empty_table())
    streams.require_size(8 * metadata.num_rows, len(content), source)

    def blocks(name: str) -> Iterator[pa.Table]:
        leaves = [n for n in range(metadata.num_columns) if f"{metadata.schema.column(n).path}.".startswith(f"{name}.")]
        for group in range(metadata.num_row_groups):
            chunks = [metadata.row_group(group).column(leaf) for leaf in leaves]
            widths = [max(8, metadata.schema.column(leaf).length) for leaf in leaves]
            count(sum(chunk.num_values * width for chunk, width in zip(chunks, widths, strict=True)))
            streams.require_size(sum(chunk.total_uncompressed_size for chunk in chunks), len(content), source)
            if any(encoding.startswith("DELTA") for chunk in chunks for encoding in chunk.encodings):
                parts: Iterator[pa.Table] = map(pa.table, plain.iter_batches(_ROWS_PER_CAUTIOUS_BATCH, [group], [name]))
            else:  # As a dictionary, a repeated text takes its room once until it has been counted.
                encoded = pq.ParquetFile(content, metadata=metadata, read_dictionary=leaves)
                parts = iter([encoded.read_row_group(group, [name])])
            for part in parts:
                cells = sheet.flattened(part)[name]
                count(sum(map(_decoded_bytes, cells.chunks)))
                yield pa.table({name: cells.cast(_decoded(cells.type))})

    @functools.cache
    def column(place: int) -> pa.ChunkedArray:
        name = empty.column_names[place]
        with refusing_damage():
            parts = mapped.gathered(blocks(name))
            cells = pa.concat_tables(parts)[name] if parts else empty[place]
            cells.validate(full=True)
        return sheet.with_labels(
            pa.chunked_array([cells.combine_chunks()]) if len(parts) > 1000 else cells, labels.get(name)
        )

    return Sheet(source, empty.column_names, column, sheet.locator(source, "row"))


def _decoded_bytes(cells: pa.Array) -> int:
    if pa.types.is_dictionary(cells.type) and not pa.types.is_primitive(cells.type.value_type):
        return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0)
    if pa.types.is_struct(cells.type):
        return sum(map(_decoded_bytes, cells.flatten()))
    return _decoded_bytes(cells.values) if pa.types.is_nested(cells.type) else int(cells.nbytes)


def _decoded(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return sheet.STRING if pa.types.is_string(kind.value_type) else kind.value_type
    listed = pa.types.is_list(kind) or pa.types.is_large_list(kind)
    return pa.large_list(_decoded(kind.value_type)) if listed else kind


def _from_workbook(file: IO[bytes], wanted: Wanted, source: str) -> Sheet:
    import openpyxl

    def roles(page: Any) -> int:
        return max(map(wanted.roles_in, itertools.islice(page.values, grids.ROWS_ABOVE_HEADER)), default=0)

    size = file.seek(0, io.SEEK_END)
    try:
        streams.require_size(sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()), size, source)
        pages = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        for page in pages:
            page.reset_dimensions()  # Some programs state a wrong extent, and rows past it would be lost.
        scores = list(map(roles, pages))
        best = [page for page, score in zip(pages, scores, strict=True) if score == max(scores)]
        require(
            len(best) == 1 or not max(scores),
            f"In {source}, each of the sheets {[page.title for page in best]} could be the table. "
            "Save the right one as its own file.",
        )
        return grids.from_rows(enumerate(best[0].values, start=1), wanted, source, "row")
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise InputError(f"{source} is a zip archive or a damaged workbook. Unpack it, or save it as CSV.") from error
