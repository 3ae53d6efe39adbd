import json
import subprocess
import sys

import recjax
from tests.server.running import ROOT


def test_the_serving_benchmark(shop, tmp_path):
    shop.to_pandas()[["user", "item", "rating"]].to_parquet(data := tmp_path / "ratings.parquet")
    recjax.Recommender.fit(data, ["bias", "popularity"]).save(tmp_path / "model")
    flags = {"data": data, "models": tmp_path, "out": tmp_path, "turns": 1, "seconds": 1, "rate": 10, "requests": 200}
    command = [sys.executable, ROOT / "experiments" / "benchmark_serving.py"]
    subprocess.run([*command, *(f"--{name}={value}" for name, value in flags.items())], check=True)
    found = {row["measure"]: row["value"] for row in json.loads((tmp_path / "serving.json").read_text())}
    assert found["Python: ten cards, median ms"] > 0 < found["HTTP, a user: percentile 99, ms"]
    assert found["soak: requests"] >= 200 and found["soak: the slowest change of model, s"] > 0
    assert found["soak: valid requests that failed"] == found["soak: bad requests without a 4xx"] == 0
