"""Lists with full cards: from Python beside an earlier release, over HTTP at a steady rate, and in a long soak."""

import collections
import contextlib
import http.client
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import numpy as np
import psutil

import recjax
from recjax.cli.verb import K_CORE, OUT, Arguments, Flag, script
from recjax.errors import require, require_choice
from recjax.progress import log
from recjax.report import tables

PARTS = ("python", "http", "soak")
_CHANGES = 3
# Either release runs this. A process's first lists load and compile, so they are not timed.
_IN_PYTHON = """
import json, statistics, sys, time, recjax
model, users = recjax.Recommender.load(sys.argv[1]), json.load(open("users.json"))
def seconds(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started
for user in users[:10]:
    model.recommend(user)
if sys.argv[2] == "single":
    print(statistics.median(seconds(model.recommend, user) for user in users[10:310]))
else:
    print(seconds(model.recommend_all, users))
"""


class Shop(NamedTuple):
    """The folder with reviews.parquet and the models, and what requests are drawn from."""

    folder: Path
    users: list[str]
    items: list[str]
    events: list[dict[str, Any]]

    def python(self, *words: str, release: str | None = None) -> str:
        environment = os.environ | ({"PYTHONPATH": str(Path(release).resolve())} if release else {})
        ended = subprocess.run(
            [sys.executable, *words], cwd=self.folder, env=environment, capture_output=True, text=True
        )
        require(ended.returncode == 0, f"A process failed: {ended.stderr[-500:]}")
        return ended.stdout

    def train(self, out: str, release: str | None = None) -> None:
        if not (self.folder / out).exists():
            self.python("-m", "recjax", "train", "--data=reviews.parquet", f"--out={out}", release=release)


class Reply(NamedTuple):
    status: int
    body: bytes
    model: str | None


class Client:
    """One kept connection, through the standard library, which adds the least time of its own."""

    def __init__(self, port: int, server: psutil.Process) -> None:
        self._connection, self._server = http.client.HTTPConnection("127.0.0.1", port), server

    def ask(self, path: str, body: Any = None) -> Reply:
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        self._connection.request("POST" if content else "GET", path, content, {"Content-Type": "application/json"})
        response = self._connection.getresponse()
        return Reply(response.status, response.read(), response.getheader("Recjax-Model"))

    def megabytes(self) -> float:
        return self._server.memory_info().rss / 1e6


@contextlib.contextmanager
def served(shop: Shop) -> Iterator[Client]:
    command = [sys.executable, "-m", "recjax", "serve", "--model_dir=model", "--port=0"]
    environment = os.environ | {"RECJAX_API_KEY": ""}
    with subprocess.Popen(command, cwd=shop.folder, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            lines = "".join(process.stderr.readline() for _ in range(2))
            require("Ready" in lines, lines)
            yield Client(int(re.findall(r":(\d+)\n", lines)[0]), psutil.Process(process.pid))
        finally:
            process.terminate()
            sys.stderr.write(process.stderr.read())


def from_python(shop: Shop, earlier: str | None, turns: int) -> Iterator[tuple[str, float]]:
    """The releases take turns, each in a fresh process, and the median turn counts."""
    releases = {"model": None} | ({"earlier": earlier} if earlier else {})
    for way, name, unit in (("single", "ten cards, median ms", 1e3), ("all", "cards for all users, s", 1)):
        times = [
            [float(shop.python("-c", _IN_PYTHON, model, way, release=release)) for model, release in releases.items()]
            for _ in range(turns)
        ]
        own, *other = np.median(times, 0) * unit
        yield f"Python: {name}", own
        if other:
            yield f"the earlier release: {name}", other[0]
            yield f"times as fast: {name.partition(',')[0]}", other[0] / own


def at_a_steady_rate(shop: Shop, rate: int, seconds: int) -> Iterator[tuple[str, float]]:
    """Times run from when each request was due, so a slow answer also counts against those that it holds up."""
    generator = random.Random(0)
    kinds = {
        "a user": lambda: (f"/recommend?{urlencode({'user': generator.choice(shop.users)})}",),
        "five posted reviews": lambda: ("/recommend", {"history": generator.choices(shop.events, k=5)}),
    }
    with served(shop) as client:
        for name, request in kinds.items():
            started, waits = time.perf_counter(), []
            for due in started + np.arange(rate * seconds) / rate:
                asked = request()
                time.sleep(max(due - time.perf_counter(), 0))
                reply = client.ask(*asked)
                waits.append(time.perf_counter() - due)
                require(reply.status == 200, reply.body.decode())
            for share in (50, 99):
                yield f"HTTP, {name}: percentile {share}, ms", np.percentile(waits, share) * 1e3


def valid_request(shop: Shop, generator: random.Random, aspects: list[str]) -> tuple[str, Any]:
    user, item = generator.choice([*generator.choices(shop.users, k=19), "stranger"]), generator.choice(shop.items)
    filters = {"k": generator.randint(1, generator.choice([10] * 8 + [30, 100]))}
    filters |= {"want": generator.choice(aspects)} if aspects and generator.random() < 0.2 else {}
    some, kind = generator.choices(shop.items, k=generator.randint(0, 200)), generator.random()
    if kind < 0.4:
        options = {name: generator.random() < share for name, share in (("reasons", 0.7), ("include_seen", 0.1))}
        return f"/recommend?{urlencode({'user': user} | filters | options)}", None
    if kind < 0.6:
        history = generator.choices(shop.events, k=generator.randint(0, 8))
        limit = generator.choice(["candidates", "exclude"])
        return "/recommend", {"user": generator.choice([user, None]), "history": history, limit: some} | filters
    if kind < 0.7:
        return "/predict", {"pairs": [{"user": user, "item": each} for each in some]}
    asked = {"explain": {"user": user}, "describe": {}, "similar": filters}
    route = generator.choice(list(asked))
    return f"/{route}?{urlencode({'item': item} | asked[route])}", None


def bad_request(generator: random.Random) -> tuple[str, Any]:
    noise = generator.randbytes(8).hex()
    return generator.choice(
        [
            (f"/{noise}", None),
            (f"/recommend?k={generator.randint(101, 10**9)}", None),
            (f"/recommend?{noise}=1", None),
            (f"/recommend?category={noise}", None),
            ("/recommend", {"history": [{"item": noise, "rating": 1e9}]}),
            ("/recommend", {"history": [{"item": noise, "time": f"x{noise}x"}]}),
            ("/recommend", {"history": f"{noise}.csv"}),
            ("/predict", generator.randbytes(100)),
            ("/predict", b"[" * 5000),
        ]
    )


def update(shop: Shop, number: int) -> subprocess.Popen[bytes]:
    """Starts `recjax update` on the served folder, with a few reviews by a new user."""
    rows = (event | {"user": f"soak-{number}-{time.time()}"} for event in shop.events[:5])
    (shop.folder / "new.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    command = [sys.executable, "-m", "recjax", "update", "--model_dir=model", "--data=new.jsonl", "--out=model"]
    return subprocess.Popen(command, cwd=shop.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def soak(shop: Shop, requests: int) -> Iterator[tuple[str, float]]:
    """Requests without a pause, a tenth of them bad, in four stretches that each have a model of their own."""
    generator, counts, delays = random.Random(0), collections.Counter[str](), []
    with served(shop) as client:
        model = (described := client.ask(f"/describe?{urlencode({'item': shop.items[0]})}")).model
        aspects = [each["aspect"] for each in json.loads(described.body)["aspects"] if each["positive"] > 2]
        yield "soak: MB when ready", client.megabytes()
        for stretch in range(_CHANGES + 1):
            with update(shop, stretch) if stretch else contextlib.nullcontext() as updating:
                while counts["requests"] < requests * (stretch + 1) / (_CHANGES + 1) or len(delays) < stretch:
                    require(not (updating and updating.poll()), "The update failed.")
                    valid = generator.random() < 0.9
                    reply = client.ask(*(valid_request(shop, generator, aspects) if valid else bad_request(generator)))
                    counts["requests"] += 1
                    if reply.status // 100 != (2 if valid else 4):
                        counts["valid requests that failed" if valid else "bad requests without a 4xx"] += 1
                        log.warning("%s", reply)
                    if reply.model not in (model, None):
                        model = reply.model
                        delays.append(time.time() - (shop.folder / "model" / "recjax.json").stat().st_mtime)
            yield f"soak: MB at the end of model {stretch + 1}", client.megabytes()
    for name in ("requests", "valid requests that failed", "bad requests without a 4xx"):
        yield f"soak: {name}", counts[name]
    yield "soak: the slowest change of model, s", max(delays)


def write_shop(folder: Path, arguments: Arguments) -> Shop:
    reviews = recjax.read_reviews(arguments.data or recjax.generate_shop(), k_core=arguments.k_core)
    frame = reviews.to_pandas()
    frame.to_parquet(folder / "reviews.parquet")
    users = frame.user.drop_duplicates().sample(frac=1, random_state=0).tolist()
    (folder / "users.json").write_text(json.dumps(users))
    events = frame.sample(min(len(frame), 2000), random_state=0).filter(["item", "rating", "text", "time"])
    if "text" in events:
        events["text"] = events.text.str[:2000]
    return Shop(
        folder,
        users,
        frame.item.value_counts().index.tolist(),
        json.loads(events.to_json(orient="records", date_format="iso")),
    )


def main(arguments: Arguments) -> None:
    """Train the defaults, and time their answers. The client of the HTTP parts shares the machine with the server."""
    for part in arguments.parts:
        require_choice("part", part, PARTS)
    with tempfile.TemporaryDirectory() as temporary:
        (folder := Path(arguments.models or temporary)).mkdir(parents=True, exist_ok=True)
        shop, rows = write_shop(folder, arguments), []
        shop.train("model")
        if arguments.earlier:
            shop.train("earlier", arguments.earlier)
        parts = {
            "python": from_python(shop, arguments.earlier, arguments.turns),
            "http": at_a_steady_rate(shop, arguments.rate, arguments.seconds),
            "soak": soak(shop, arguments.requests),
        }
        for row in (row for part in arguments.parts for row in parts[part]):
            log.info("%s: %.2f", *row)
            rows.append(row)
    print(tables.write_table(Path(arguments.out, "serving"), "Serving", ["measure", "value"], rows, 2))


if __name__ == "__main__":
    script(
        "benchmark_serving",
        main,
        Flag("data", "A table of reviews. Default: a generated shop."),
        K_CORE,
        Flag("parts", "What to measure.", list, list(PARTS)),
        Flag("earlier", "A checkout of an earlier release, to time beside this one."),
        Flag("models", "A folder in which this table's trained models are kept for the next run."),
        Flag("turns", "How often each release is timed.", int, 3),
        Flag("rate", "Requests a second.", int, 50),
        Flag("seconds", "How long to keep that rate, for each kind of request.", int, 20),
        Flag("requests", "How many requests the soak makes at least.", int, 50_000),
        OUT,
    )
