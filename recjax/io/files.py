"""Where recjax keeps files, and how it writes them so that a crash leaves nothing half done."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

from recjax.errors import require

PathLike = str | os.PathLike[str]


def cache_folder(*parts: str) -> Path:
    """A folder under `RECJAX_CACHE` (default: the user's cache folder), made if it is missing."""
    if not (root := os.environ.get("RECJAX_CACHE")):
        import platformdirs

        root = platformdirs.user_cache_dir("recjax")
    folder = Path(root, *parts).expanduser().absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def writable_cache_folder(*parts: str) -> Path | None:
    """`cache_folder`, or None where it cannot be made or written in, for work that can do without it."""
    try:
        folder = cache_folder(*parts)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


def require_writable(path: Path) -> None:
    """Refuses, before any long work, a path that could not be created."""
    above = next(parent for parent in path.absolute().parents if parent.exists())
    require(
        above.is_dir() and os.access(above, os.W_OK),
        f"Cannot write {path}: {above} is not a folder that you may write to. Choose another place.",
    )


@contextlib.contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """Yields a file name beside `path`, which replaces `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        yield aside
        aside.replace(path)
    finally:
        aside.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8, all or nothing."""
    with written_aside(path) as aside:
        aside.write_bytes(text.encode())


def require_output_file(path: Path, suffix: str, source: PathLike = "") -> None:
    """Refuses an output file of another kind than `suffix`, or one that is the input."""
    require(path.suffix == suffix and not path.is_dir(), f"{path} should be the name of a {suffix} file.")
    require(path.resolve() != Path(source).resolve(), f"{path} is the input. Choose another name for the output.")
    require_writable(path)
