"""Encoded texts on disk: Parquet shards that are only ever added, so that runs can share a folder."""

import hashlib
import uuid
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from recjax.files import cache_folder, written_aside
from recjax.progress import log


def text_keys(texts: Iterable[str]) -> pa.Array:
    """A 128-bit digest of each text. The cache holds these, and no text."""
    return pa.array([hashlib.sha256(text.encode()).digest()[:16] for text in texts], pa.binary(16))


class VectorCache:
    """The texts encoded under one `identity`: an encoder's revision and its settings."""

    def __init__(self, identity: str) -> None:
        self._folder = cache_folder("vectors", hashlib.sha256(identity.encode()).hexdigest()[:32])

    def read(self, keys: pa.Array) -> list[pa.Table]:
        """The stored rows with these keys. A damaged shard is dropped, so its texts get encoded again."""
        wanted, found = set(keys.to_pylist()), []
        for path in sorted(self._folder.glob("*.parquet")):
            try:
                with pq.ParquetFile(path, page_checksum_verification=True) as shard:
                    hits = [key in wanted for key in shard.read(["key"])["key"].to_pylist()]
                    if any(hits):
                        found.append(pc.filter(shard.read(), hits))
            except (OSError, pa.ArrowException, KeyError):
                log.warning("Dropping the damaged cache file %s.", path)
                path.unlink(missing_ok=True)
        return found

    def add(self, rows: pa.Table) -> None:
        with written_aside(self._folder / f"{uuid.uuid4().hex}.parquet") as aside:
            pq.write_table(rows, aside, write_page_checksum=True, use_dictionary=False, compression="zstd")
