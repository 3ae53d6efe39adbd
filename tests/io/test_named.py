import gzip
import http.server
import threading

import pytest

from recjax import InputError, read_reviews
from recjax.io import named

BODY = gzip.compress(b"".join(b'{"reviewerID": "a", "asin": "%d", "overall": 5.0}\n' % n for n in range(50)))


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A server on loopback that plays out `replies`: each a status, a stated length and a body."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            served.paths.append(self.path)
            status, length, body = served.replies.pop(0)
            self.send_response(status)
            if length:
                self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.paths = []
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(named, "ADDRESSES", {"amazon": f"http://127.0.0.1:{served.server_port}/{{}}.gz"})
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("RECJAX_CACHE", str(tmp_path))
        yield served
        served.shutdown()


def test_a_data_set_is_downloaded_once(server):
    server.replies = [(200, len(BODY), BODY)]
    assert [len(read_reviews("amazon:Toys")) for _ in range(2)] == [50, 50]
    assert server.paths == ["/Toys.gz"]


@pytest.mark.parametrize(
    "reply", [(404, 0, b""), (200, len(BODY), BODY[:30]), (200, 0, BODY[:30]), (200, 0, b"<html>"), (200, 0, b"")]
)
def test_a_failed_download_leaves_nothing(server, reply, tmp_path):
    server.replies = [reply, (200, len(BODY), BODY)]
    with pytest.raises(InputError, match="Could not download amazon:Toys"):
        read_reviews("amazon:Toys")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(read_reviews("amazon:Toys")) == 50


def test_a_name_cannot_leave_the_cache(server):
    with pytest.raises(InputError, match="no data set"):
        read_reviews("amazon:../x")
    assert not server.paths


def test_hub_names_go_through_datasets(tmp_path, monkeypatch):
    import datasets

    # datasets takes a local folder of this name in place of the Hub's repository.
    (tmp_path / "owner" / "name").mkdir(parents=True)
    for split in ("train", "test"):
        (tmp_path / "owner" / "name" / f"{split}.csv").write_text(f"user,item\n{split},x\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    assert read_reviews("hf:owner/name")["user"] == ["train", "test"]
    with pytest.raises(InputError, match="Could not load hf:owner/name:absent"):
        read_reviews("hf:owner/name:absent")


def test_a_data_set_that_is_a_script_gets_the_advice_that_fits(tmp_path, monkeypatch):
    (tmp_path / "owner" / "old").mkdir(parents=True)
    (tmp_path / "owner" / "old" / "old.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="built by a script.*Download its data files"):
        read_reviews("hf:owner/old")
