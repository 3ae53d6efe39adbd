"""A real server in a process of its own."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]


def until(condition, seconds=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.05)
    return found


class Server(httpx.Client):
    """A client of the server, with its `process`, its `url` and its `log()`."""

    def __init__(self, process, log_file):
        self.process, self.log = process, log_file.read_text
        self.url = until(lambda: self._alive() and re.search(r"http://\S+", self.log()))[0]
        super().__init__(base_url=self.url, timeout=60, trust_env=False)

    def _alive(self):
        assert self.process.poll() is None, self.log()
        return True

    def health(self):
        with contextlib.suppress(httpx.ConnectError):
            return self._alive() and self.get("/health").json()
        return {"status": "not listening"}


@contextlib.contextmanager
def serving(model_dir, *flags, key="", wait=True, program=("-m", "recjax")):
    """`recjax serve` on a free port of loopback, until the block ends."""
    command = [sys.executable, *program, "serve", f"--model_dir={model_dir}", "--port=0", *flags]
    with tempfile.TemporaryDirectory() as folder, (log_file := Path(folder, "log")).open("w") as log:
        process = subprocess.Popen(command, cwd=ROOT, env=os.environ | {"RECJAX_API_KEY": key}, stderr=log)
        try:
            with Server(process, log_file) as server:
                if wait:
                    until(lambda: server.health()["status"] == "ready")
                yield server
        finally:
            process.terminate()
            try:
                process.wait(40)
            finally:
                process.kill()
