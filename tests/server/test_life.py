"""Starting, changing models, and stopping."""

import concurrent.futures
import http.client
import json
import shutil
import socket
import threading

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

import recjax
from recjax.cli.main import main
from tests.server.running import serving, until

KEY = "0123456789abcdef"


def save(folder, best):
    rows = [("a", "x"), ("a", "y"), ("b", best), ("c", best)]
    recjax.Recommender.fit([{"user": user, "item": item} for user, item in rows], "popularity").save(folder)
    return folder


def first_item(client):
    reply = client.get("/recommend", params={"user": "stranger"})
    assert reply.status_code == 200
    return reply.json()["items"][0]["item"]


def samples(server, **options):
    families = text_string_to_metric_families(server.get("/metrics", **options).text)
    return {(each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples}


def test_a_new_model_takes_over_and_a_damaged_one_does_not(tmp_path):
    folder, stop = save(tmp_path / "model", "x"), threading.Event()
    (titles := tmp_path / "titles.csv").write_text("item,title\nx,Ex\ny,Why\n")
    with serving(folder, f"--items={titles}", wait=False) as server, concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert until(lambda: (status := server.health()["status"]) != "not listening" and status) == "starting"
        until(lambda: server.get("/health").status_code == 200)

        def keep_asking():
            with httpx.Client(base_url=server.url, trust_env=False) as client:
                return [first_item(client) for _ in iter(stop.is_set, True)]

        asking = pool.submit(keep_asking)
        try:
            until(lambda: samples(server).get(("recjax_requests_total", "/recommend", "200")))
            before = server.health()["model"]
            save(folder, "y")
            until(lambda: first_item(server) == "y")
            assert server.get("/describe?item=y").json()["title"] == "Why"
            assert server.get("/recommend?user=a").headers["Recjax-Model"] == server.health()["model"] != before

            # A copy that brings the manifest first.
            other = save(tmp_path / "other", "z")
            shutil.copy(other / "recjax.json", folder)
            health = until(lambda: (found := server.health())["status"] == "degraded" and found)
            assert str(folder) not in health["problem"] and server.get("/health").status_code == 200
            assert first_item(server) == "y" and samples(server)["recjax_model_damaged",] == 1
            shutil.copytree(other, folder, dirs_exist_ok=True)
            until(lambda: server.health()["status"] == "ready" and first_item(server) == "z")
        finally:
            stop.set()
        assert list(dict.fromkeys(asking.result()))[:2] == ["x", "y"]
        assert "is damaged" in server.log() and "Traceback" not in server.log()


def test_workers_share_a_key_and_their_metrics_and_finish_their_requests(tmp_path):
    with serving(save(tmp_path, "x"), "--workers=2", key=KEY) as server:
        until(lambda: server.log().count("Ready") == 2)
        for path in ("/", "/recommend", "/metrics", "/openapi.json", "/report/shop", "/nothing"):
            refused = server.get(path)
            assert refused.status_code == 401 and refused.headers["WWW-Authenticate"].startswith("Basic")
        for wrong in (f"Bearer {KEY}0", "Bearer", KEY, "Basic !", "Basic é".encode()):
            assert server.get("/", headers={"Authorization": wrong}).status_code == 401
        assert server.get("/", auth=("anyone", KEY), headers={"Host": "shop.example"}).status_code == 200

        # While one worker is stopped, the other takes each new connection.
        workers = [psutil.Process(int(line.split()[-1][:-1])) for line in server.log().splitlines() if "Ready" in line]
        fresh = {"Authorization": f"Bearer {KEY}", "Connection": "close"}
        server.get("/health", headers=fresh)
        for worker in workers:
            worker.suspend()
            try:
                assert server.get("/describe?item=x", headers=fresh).json()["reviews"] == 3
            finally:
                worker.resume()
        until(lambda: samples(server, headers=fresh)["recjax_requests_total", "/describe", "200"] == 2, 10)

        body, connection = b'{"user": "b"}', http.client.HTTPConnection(server.base_url.host, server.base_url.port)
        headers = {"Content-Type": "application/json", "Content-Length": len(body), "Expect": "100-continue"}
        connection.request("POST", "/recommend", None, fresh | headers)
        assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        until(lambda: sum(worker.is_running() and worker.status() != "zombie" for worker in workers) < 2)
        connection.send(body)
        assert json.load(connection.getresponse())["items"][0]["item"] == "y"
        assert server.process.wait(30) == 0


@pytest.mark.parametrize("workers", [1, 2])
def test_a_first_model_that_is_damaged_ends_the_server(tmp_path, workers):
    next(save(tmp_path, "x").glob("parts-*/events.parquet")).write_bytes(b"")
    with serving(tmp_path, f"--workers={workers}", wait=False) as server:
        assert server.process.wait(60) == 2
        assert len(lines := server.log().splitlines()) == 2 and "is damaged" in lines[1]


@pytest.mark.parametrize(
    ("flag", "key", "cause"),
    [
        ("--host=0.0.0.0", "", "Set RECJAX_API_KEY"),
        ("--host=", "", "Set RECJAX_API_KEY"),
        ("--port=0", "secret", "16 or more"),
        ("--workers=0", "", "workers must be at least 1"),
        ("--port=70000", "", "Cannot listen"),
        ("--port={taken}", "", "Cannot listen"),
    ],
)
def test_an_unsafe_or_impossible_start_is_refused(tmp_path, monkeypatch, capsys, flag, key, cause):
    monkeypatch.setenv("RECJAX_API_KEY", key)
    monkeypatch.setattr("uvicorn.run", pytest.fail)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SystemExit, match="2"):
        main(["serve", f"--model_dir={tmp_path}", flag.format(taken=taken.getsockname()[1])])
    assert cause in capsys.readouterr().err
