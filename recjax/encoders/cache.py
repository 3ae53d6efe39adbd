"""Encoded texts on disk: Parquet shards that are only ever added or replaced whole, so that runs can share a folder."""

import hashlib
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from recjax.io.files import writable_cache_folder, written_aside
from recjax.progress import log


def text_keys(texts: Iterable[str]) -> pa.Array:
    """A 128-bit digest of each text. The cache holds these, and no text."""
    return pa.array([hashlib.sha256(text.encode()).digest()[:16] for text in texts], pa.binary(16))


class VectorCache:
    """The texts encoded under one `identity`: an encoder's revision and its settings. Without a folder it is empty."""

    def __init__(self, identity: str) -> None:
        self._folder = writable_cache_folder("vectors", hashlib.sha256(identity.encode()).hexdigest()[:32])

    def read(self, keys: pa.Array) -> list[pa.Table]:
        """The stored rows with these keys."""
        paths = sorted(self._folder.glob("*.parquet")) if self._folder else []
        return [rows.filter(hits) for _, rows, hits in _holding(paths, keys)]

    def add(self, rows: pa.Table) -> None:
        if self._folder:
            _write(rows, self._folder / f"{uuid.uuid4().hex}.parquet")


def forget(texts: Iterable[str]) -> None:
    """Removes the vectors of these texts, whichever encoder made them."""
    keys = text_keys(texts)
    if len(keys) and (folder := writable_cache_folder("vectors")):
        for path, rows, hits in _holding(sorted(folder.glob("*/*.parquet")), keys):
            _write(rows.filter(pc.invert(hits)), path)


def _holding(paths: Iterable[Path], keys: pa.Array) -> Iterator[tuple[Path, pa.Table, pa.Array]]:
    """Each shard that has some of `keys`, with its rows and which those are. A damaged shard is dropped."""
    wanted = set(keys.to_pylist())
    for path in paths:
        try:
            with path.open("rb") as file:
                shard = pq.ParquetFile(file, page_checksum_verification=True)
                hits = [key in wanted for key in shard.read(["key"])["key"].to_pylist()]
                rows = shard.read() if any(hits) else None
        except (OSError, pa.ArrowException, KeyError) as error:
            # An error of the system has a number, and may pass. Parquet's complaints about the content have none.
            if getattr(error, "errno", None) is None:
                log.warning("Dropping the damaged cache file %s.", path)
                path.unlink(missing_ok=True)
            else:
                log.warning("Passing over the cache file %s (%s).", path, error)
        else:
            if rows is not None:
                yield path, rows, pa.array(hits)


def _write(rows: pa.Table, path: Path) -> None:
    with written_aside(path) as aside:
        pq.write_table(rows, aside, write_page_checksum=True, use_dictionary=False, compression="zstd")
