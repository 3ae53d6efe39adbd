"""Public data sets by name, downloaded once."""

import gzip
import re
import zlib
from pathlib import Path
from typing import Any

from recjax.errors import InputError, require
from recjax.io.files import cache_folder
from recjax.progress import Advance, track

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


class _Bar:
    """The progress bar that pooch expects."""

    def __init__(self, advance: Advance) -> None:
        self.total, self.update = 0, advance

    def reset(self) -> None:
        self.update = lambda _: None  # type: ignore[assignment, misc]

    def close(self) -> None:
        pass


def _download(address: str, path: Path, source: str) -> None:
    """pooch writes aside, and moves the file into place only if `checked` returns."""
    import pooch

    def checked(url: str, aside: str, store: Any) -> None:
        with track(f"Downloading {source}, bytes", None) as advance:
            pooch.HTTPDownloader(progressbar=_Bar(advance), chunk_size=_BLOCK, timeout=60)(url, aside, store)
        if not Path(aside).stat().st_size:
            raise EOFError("the download is empty")
        # The checksum at a gzip's end proves it whole, also where the server states no length.
        with gzip.open(aside) as unpacked:
            while unpacked.read(_BLOCK):
                pass

    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(address, None, path.name, path.parent, downloader=checked)
    except (OSError, EOFError, zlib.error) as error:  # The errors of requests are OSErrors.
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
        remedy = (
            "It is built by a script, which `datasets` no longer runs. Download its data files, and give one of them."
            if "scripts are no longer supported" in cause
            else "Check the name and the network."
        )
        raise InputError(f"Could not load hf:{name} ({cause}). {remedy}") from error
