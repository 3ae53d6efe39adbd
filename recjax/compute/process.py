"""JAX's settings for a process that is recjax's own. As a library, recjax leaves them to the program."""

import contextlib
import os
import sys
import warnings
from pathlib import Path

from recjax.io.files import writable_cache_folder

_MOST_COMPILED_BYTES = 2**28


def configure(trains: bool, alone: bool) -> None:
    """For a command, before it first uses a device. What the user has set holds, and JAX is not imported for this.

    Args:
        trains: Whether it may fill a GPU. JAX takes three quarters of one at once, which spares it fragmentation.
        alone: Whether it is the only process of its run. Of several, only the first writes compiled programs. When
            they start again it would skip a compilation, and the others would wait for its share of the autotuning.
    """
    if not trains:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if alone and "JAX_COMPILATION_CACHE_DIR" not in os.environ and (folder := writable_cache_folder("xla")):
        _trim(folder, _MOST_COMPILED_BYTES)
        _set("jax_compilation_cache_dir", str(folder))
        _set("jax_persistent_cache_min_compile_time_secs", 0.02)
    # JAX compiles again where a killed run left half an entry, and the user need not hear of it.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")


def _set(option: str, value: str | float) -> None:
    if "jax" in sys.modules:
        sys.modules["jax"].config.update(option, value)
    else:
        os.environ[option.upper()] = str(value)


def _trim(folder: Path, most_bytes: int) -> None:
    """Removes the files that were used longest ago.

    JAX's own bound reads the whole folder for each new entry, and refuses all of them once a killed run has left one
    without its time.
    """
    with contextlib.suppress(OSError):  # Another command is trimming it.
        files = [(path.stat(), path) for root, _, names in os.walk(folder) for path in map(Path(root).joinpath, names)]
        for state, path in sorted(files, key=lambda file: -max(file[0].st_atime, file[0].st_mtime)):
            if (most_bytes := most_bytes - state.st_size) < 0:
                path.unlink()
