"""Public data sets by name, downloaded once."""

import gzip
import http.client
import re
import urllib.request
import zlib
from pathlib import Path
from typing import Any

from recjax.errors import InputError, require
from recjax.files import cache_folder, written_aside
from recjax.progress import track

ADDRESSES = {
    "amazon": "https://snap.stanford.edu/data/amazon/productGraph/categoryFiles/reviews_{}_5.json.gz",
    "amazon2023": "https://mcauleylab.ucsd.edu/public_datasets/data/amazon_2023/raw/review_categories/{}.jsonl.gz",
}
_BLOCK = 2**20


def is_named(source: str) -> bool:
    return source.partition(":")[0] in (*ADDRESSES, "hf") and ":" in source


def fetch(source: str) -> Any:
    """The cached file of `amazon:NAME` or `amazon2023:NAME`, or the `datasets` table of `hf:OWNER/NAME[:CONFIG]`."""
    collection, _, name = source.partition(":")
    if collection == "hf":
        return _from_hub(name)
    require(re.fullmatch(r"\w+", name, re.ASCII), f"{source!r} is no data set. Write a name like amazon:Digital_Music.")
    path = cache_folder("data", collection) / f"{name}.jsonl.gz"
    if not path.exists():
        _download(ADDRESSES[collection].format(name), path, source)
    return path


def _download(address: str, path: Path, source: str) -> None:
    try:
        with written_aside(path) as aside:
            with urllib.request.urlopen(address, timeout=60) as response, aside.open("wb") as file:
                with track(f"Downloading {source}", response.length) as advance:
                    while block := response.read(_BLOCK):
                        advance(file.write(block))
                if response.length or not file.tell():
                    raise EOFError("the download ended early")
            # The checksum at a gzip's end proves it whole, also where the server states no length.
            with gzip.open(aside) as unpacked:
                while unpacked.read(_BLOCK):
                    pass
    except (OSError, EOFError, zlib.error, http.client.HTTPException) as error:
        raise InputError(
            f"Could not download {source} from {address} ({error}). Check the name and the network, and try again."
        ) from error


def _from_hub(name: str) -> Any:
    import datasets

    repository, _, config = name.partition(":")
    try:
        return datasets.concatenate_datasets(list(datasets.load_dataset(repository, config or None).values()))
    except Exception as error:  # datasets passes on the errors of its readers and of its HTTP library.
        cause = str(error).partition("\n")[0]
        raise InputError(f"Could not load hf:{name} ({cause}). Check the name and the network.") from error
