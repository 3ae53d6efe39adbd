"""One real server, against the command line and Python."""

import contextlib
import http.client
import json
import re
import shlex
import socket

import pytest

from recjax.results import as_json
from recjax.server import limits
from tests.server.running import ROOT, serving

JSON = {"Content-Type": "application/json"}
HISTORY = [
    {"item": "kettle-01", "rating": 5, "text": "The price is great &amp; fair.", "time": "2031-01-02T10:00:00Z"},
    {"item": "unheard-of", "rating": 0, "text": None, "time": "2031-01-03T10:00:00Z"},
]
# `recjax`, with each compilation written to standard error.
COUNTING = """
import sys, jax.monitoring
from recjax.cli.main import main
jax.monitoring.register_event_duration_secs_listener(
    lambda event, *_, **__: event.endswith("jaxpr_to_mlir_module_duration") and print("COMPILED", file=sys.stderr))
main()
"""


@pytest.fixture(scope="module")
def model(model, shop):
    items = sorted(set(shop["item"]))
    return model.with_titles(
        {"item": items, "categories": [["Odd" if int(item[-1]) % 2 else "Even"] for item in items]}
    )


@pytest.fixture(scope="module")
def model_dir(model, tmp_path_factory):
    model.save(folder := tmp_path_factory.mktemp("served"))
    return folder


@pytest.fixture(scope="module")
def server(model_dir):
    with serving(model_dir, program=("-c", COUNTING)) as running:
        yield running


def plain(record):
    return json.loads(as_json(record))


def written(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 3, "reasons": False, "category": "Even"},
        {"want": "price,build quality"},
        {"k": 40, "include_seen": True},
    ],
)
def test_a_users_list_is_the_same_in_all_three(server, model, model_dir, shop, run, options):
    user = shop["user"][0]
    (line,) = run("recommend", model_dir=model_dir, user=user, **options)
    assert len(line["items"]) == options.get("k", 10) and line == plain(model.recommend(user, **options))
    assert line == server.get("/recommend", params={"user": user} | options).json()
    assert line == server.post("/recommend", json={"user": user} | options).json()


@pytest.mark.parametrize("named", [False, True])
def test_a_history_and_filters_give_the_same_in_all_three(server, model, model_dir, shop, run, tmp_path, named):
    items, user = sorted(set(shop["item"])), {"user": shop["user"][0]} if named else {}
    lists = {"history": HISTORY, "candidates": items[::2], "exclude": items[::6]}
    files = {
        name: written(tmp_path / f"{name}.jsonl", rows if name == "history" else [{"item": each} for each in rows])
        for name, rows in lists.items()
    }
    (line,) = run("recommend", model_dir=model_dir, **files, **user)
    assert line["items"] and {entry["item"] for entry in line["items"]} <= set(items[::2]) - set(items[::6])
    assert line == plain(model.recommend_all(list(user.values()) or None, **lists)[0])
    assert line == server.post("/recommend", json=lists | user).json()


def test_the_other_verbs_are_the_same_in_all_three(server, model, model_dir, shop, run, tmp_path):
    user, item, category = shop["user"][0], shop["item"][5], "Odd"
    for verb, fields in (
        ("explain", {"user": user, "item": item}),
        ("describe", {"item": item}),
        ("similar", {"item": item, "k": 4, "category": category}),
    ):
        (line,) = run(verb, model_dir=model_dir, **fields)
        assert line.get("aspects") or line["items"]
        assert line == plain(getattr(model, verb)(**fields)) == server.get(f"/{verb}", params=fields).json()
    pairs = [{"user": user, "item": item}, {"user": "né", "item": 7}]
    lines = run("predict", model_dir=model_dir, pairs=written(tmp_path / "pairs.jsonl", pairs))
    assert lines == plain(model.predict(pairs)) == server.post("/predict", json={"pairs": pairs}).json()
    assert [(line["item"], line["known_item"]) for line in lines] == [(item, True), ("7", False)]


def test_an_anonymous_visitor_gets_a_list(server):
    listed = server.get("/recommend").json()
    assert len(listed["items"]) == 10 and listed == server.post("/recommend", json={"history": []}).json()


def test_no_request_compiles(server, shop):
    compiled, (user, *_), items = server.log().count("COMPILED"), shop["user"], shop["item"]
    for count in (1, 2, 7, 17, 33, 100):
        events = [{"item": item, "rating": 4, "text": "Das Kabel ist zu kurz."} for item in items[: 5 * count]]
        for reply in (
            server.get("/recommend", params={"user": user, "k": count, "want": "price"}),
            server.get("/similar", params={"item": items[count], "k": count}),
            server.get("/explain", params={"user": user, "item": items[count]}),
            server.post("/recommend", json={"history": events, "k": count, "exclude": items[:count]}),
            server.post("/predict", json={"pairs": [{"user": user, "item": item} for item in items[: 10 * count]]}),
        ):
            assert reply.status_code == 200, reply.text
        assert server.get("/recommend", params={"want": "not a worry " * (1 + count // 20)}).status_code in (200, 400)
    assert server.log().count("COMPILED") == compiled > 0


def test_no_string_is_opened_as_a_file(server, shop_file):
    path = str(shop_file)
    for name in ("history", "candidates", "exclude"):
        assert server.post("/recommend", json={name: path}).json() == {
            "error": f"{name}: Input should be a valid list."
        }
    listed = server.post("/recommend", json={"user": path, "candidates": [path], "history": [{"item": path}]}).json()
    assert listed == {"user": path, "items": [], "known_user": False}
    assert server.get("/describe", params={"item": path}).json()["reviews"] == 0


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/recommend?k=101", None, 400, "k: Input should be less than or equal to 100"),
        ("/recommend?k=ten", None, 400, "k: "),
        ("/recommend?usr=a", None, 400, "Unknown field 'usr'"),
        ("/recommend?category=nothing", None, 400, "nothing"),
        ("/explain?user=a", None, 400, "item: Field required"),
        (f"/describe?item={'x' * 1001}", None, 400, "at most 1000"),
        ("/report/nothing", None, 400, "nothing"),
        ("/docs", None, 404, "no such route"),
        ("/predict", None, 405, "no such route for GET"),
        ("/recommend", {"history": [{"item": "a"}, {"item": "a", "rating": 7}]}, 400, "history[1].rating: 7 is off"),
        ("/recommend", {"history": [{"item": "a", "time": "soon"}]}, 400, "history[0].time: 'soon'"),
        ("/recommend", {"history": [{"rating": 3}]}, 400, "history[0].item: Field required"),
        ("/recommend", {"history": [{"item": "a"}] * 1001}, 400, "at most 1000"),
        ("/recommend", {"history": [{"item": "a", "text": "x" * 15_000}] * 2}, 400, "20,000 characters"),
        ("/recommend", {"exclude": [1] * 10_001}, 400, "at most 10000"),
        ("/recommend", {"want": "a," * 11}, 400, "at most 10"),
        ("/predict", {"pairs": [{"user": 1, "item": 1}] * 1001}, 400, "at most 1000"),
        ("/recommend", b'{"history": [{"item": "a", "rating": NaN}]}', 400, "finite"),
        ("/recommend", b'{"user": "\\ud800"}', 400, "user: "),
        ("/recommend", b'{"history": [{"item": "a", "text": "\\ud800"}]}', 400, "history[0].text: "),
        ("/recommend", b"{", 400, "not JSON"),
        ("/recommend", b"[" * 100_000, 400, "nested"),
        ("/recommend", b" " * (limits.BODY_BYTES + 1), 413, "1,048,576 bytes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_gets_one_message(server, path, body, status, cause):
    content = json.dumps(body) if isinstance(body, dict) else body
    reply = server.request("GET" if body is None else "POST", path, content=content, headers=JSON)
    assert (reply.status_code, list(reply.json())) == (status, ["error"]) and cause in reply.json()["error"]
    assert "Traceback" not in server.log()


def test_a_body_of_unstated_length_is_limited_and_must_be_json(server):
    assert server.post("/predict", content=iter([b" " * 2**16] * 17), headers=JSON).status_code == 413
    assert server.post("/predict", content=iter([b'{"pairs"', b": []}"]), headers=JSON).json() == []
    assert server.post("/predict", data={"pairs": "a"}).status_code == 415


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/recommend", {"Host": "localhost:1"}, 200),
        ("/recommend", {"Host": "[::1]:1", "Origin": "http://[::1]:1"}, 200),
        ("/recommend", {"Host": "rebound.example"}, 403),
        ("/recommend", {"Host": "127.0.0.1.rebound.example"}, 403),
        ("/recommend", {"Origin": "https://elsewhere.example"}, 403),
        ("/recommend", {"Origin": "null"}, 403),
        ("/recommend", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}, 403),
        ("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
    ],
)
def test_a_page_from_elsewhere_reads_nothing(server, path, headers, status):
    reply = server.get(path, headers=headers)
    assert reply.status_code == status and not any(name.startswith("access-control") for name in reply.headers)
    assert reply.headers["Cross-Origin-Resource-Policy"] == "same-origin"


def test_the_report_and_the_schema_are_served(server):
    assert "default-src 'none'" in server.get("/").headers["Content-Security-Policy"]
    assert server.get("/report/shop").json()
    schema = server.get("/openapi.json").json()
    assert {"/recommend", "/similar", "/explain", "/describe", "/predict", "/health"} <= set(schema["paths"])
    (quote, *_) = server.get("/recommend").json()["items"][0]["quotes"]
    assert list(schema["components"]["schemas"]["Quote"]["properties"]) == list(quote)


def test_overload_is_refused_and_passes(server):
    headers = JSON | {"Content-Length": 13, "Expect": "100-continue"}
    address = server.base_url.host, server.base_url.port
    waiting = [http.client.HTTPConnection(*address) for _ in range(limits.OPEN_REQUESTS)]
    for connection in waiting:
        connection.request("POST", "/predict", None, headers)
        assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")
    refused = server.get("/recommend")
    assert (refused.status_code, refused.headers["Retry-After"], server.health()["status"]) == (503, "1", "ready")
    for connection in waiting:
        with contextlib.closing(connection):
            connection.send(b'{"pairs": []}')
            assert json.load(connection.getresponse()) == []
    assert server.get("/recommend").status_code == 200


def test_endless_headers_are_cut_off(server):
    with socket.create_connection((server.base_url.host, server.base_url.port), 30) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nX: " + b"x" * limits.HEADER_BYTES)
        assert connection.recv(12) in (b"HTTP/1.1 400", b"HTTP/1.1 431")


def test_the_manuals_requests_are_answered(server):
    manual = (ROOT / "docs" / "serving.md").read_text("utf-8").replace("\\\n", "")
    commands = [shlex.split(line) for line in re.findall(r"^curl .*", manual, re.MULTILINE)]
    assert len(commands) > 1
    for _, address, *options in commands:
        path, body = address.removeprefix("localhost:8000"), options[-1] if options else None
        listed = server.request("POST" if body else "GET", path, content=body, headers=JSON).json()
        assert listed["known_user"] and listed["items"][0]["aspects"]
