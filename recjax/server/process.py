"""Starting uvicorn, in one process or in several."""

import dataclasses
import json
import logging
import os
import signal
import socket
import sys
import tempfile
from pathlib import Path
from typing import Any

import uvicorn

from recjax.errors import InputError, require, whole_number
from recjax.io.files import PathLike
from recjax.server import limits, metrics
from recjax.server.app import create_app
from recjax.server.guard import KEY_VARIABLE, is_loopback
from recjax.server.watcher import Source, Watcher, log

_SHORTEST_KEY = 16


def serve(folder: PathLike, host: str = "127.0.0.1", port: int = 8000, workers: int = 1, **source: str | None) -> None:
    """Answers over HTTP from the model in `folder` until SIGTERM or Ctrl+C. Port 0 is any free one.

    It takes over the process, so call it last, from the main thread.
    `source` may have `items`, `title_column` and `block`, which hold for every model that the folder comes to hold.
    """
    workers, model = whole_number("workers", workers), Source(str(folder), **source)
    _require_key(host)
    port = _free_port(host, port)
    options: dict[str, Any] = {"host": host, "port": port, "ws": "none", "access_log": False, "log_level": "error"}
    options |= {"server_header": False, "proxy_headers": False, "timeout_graceful_shutdown": limits.DRAINING_SECONDS}
    # Longer than a load balancer keeps an idle connection, or it would send a request down one that is closing.
    options["timeout_keep_alive"] = 75
    # httptools is a little faster, but it takes in headers of any length, and that before the key is checked.
    options |= {"http": "h11", "h11_max_incomplete_event_size": limits.HEADER_BYTES}
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    log.setLevel(logging.INFO)
    log.info("Loading %s, to serve it at %s", folder, address)
    # uvicorn raises the signal again once it has drained, and takes an interrupt for an orderly end.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    problem = _alone(model, options) if workers == 1 else _with_workers(model, workers, options)
    require(not problem, str(problem))


def _require_key(host: str) -> None:
    key = os.environ.get(KEY_VARIABLE)
    require(
        key or is_loopback(host),
        f"Other machines can reach {host or 'that address'}, and the answers hold customers' ids and reviews. "
        f"Set {KEY_VARIABLE} to a secret, such as the output of `openssl rand -hex 16`.",
    )
    require(
        not key or (len(key) >= _SHORTEST_KEY and all("!" <= letter <= "~" for letter in key)),
        f"{KEY_VARIABLE} must have {_SHORTEST_KEY} or more ASCII letters, digits or marks, and no space.",
    )


def _free_port(host: str, port: int) -> int:
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return int(probe.getsockname()[1])
    except (OSError, OverflowError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0].rstrip(".")
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port.") from error


def _app(watcher: Watcher) -> Any:
    # The library's notices are about single requests, and would flood the log.
    logging.getLogger("recjax").setLevel(logging.ERROR)
    # While a new model loads, a request waits this long for the interpreter each time that NumPy has let go of it.
    sys.setswitchinterval(0.0005)
    return create_app(watcher, os.environ.get(KEY_VARIABLE))


def _alone(source: Source, options: dict[str, Any]) -> str | None:
    def started(problem: str | None) -> None:
        if problem:
            os.kill(os.getpid(), signal.SIGTERM)
        else:
            log.info("Ready.")

    watcher = Watcher(source, started)
    uvicorn.run(_app(watcher), workers=1, **options)
    return None if watcher.current else watcher.problem


def _with_workers(source: Source, workers: int, options: dict[str, Any]) -> str | None:
    """The workers share a folder, which has their settings, their metrics and word of how they started."""
    with tempfile.TemporaryDirectory(prefix="recjax-serve-") as name:
        shared, os.environ[metrics.FOLDER_VARIABLE] = Path(name), name
        (shared / "source").write_text(json.dumps(dataclasses.asdict(source)))
        try:
            uvicorn.run(f"{__name__}:worker", factory=True, workers=workers, **options)
        finally:
            del os.environ[metrics.FOLDER_VARIABLE]
        return (shared / "problem").read_text("utf-8") if (shared / "problem").exists() else None


def worker() -> Any:
    """The app of one of several workers."""
    shared = Path(os.environ[metrics.FOLDER_VARIABLE])
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [logging.StreamHandler()], False

    def started(problem: str | None) -> None:
        if not problem:
            (shared / "ready").touch()
            log.info("Ready: worker %d.", os.getpid())
        elif (shared / "ready").exists():
            log.warning("%s This worker waits for another model.", problem)
        else:
            (shared / "problem").write_text(problem, "utf-8")
            os.kill(os.getppid(), signal.SIGTERM)

    watcher = Watcher(Source(**json.loads((shared / "source").read_text())), started)
    app = _app(watcher)
    if (shared / "ready").exists():
        # It replaces one that died, and takes no connection until it can answer. Meanwhile a signal just ends it.
        handler = signal.signal(signal.SIGTERM, signal.SIG_DFL)
        watcher.start()
        watcher.ready.wait()
        signal.signal(signal.SIGTERM, handler)
    return app
