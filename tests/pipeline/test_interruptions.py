"""Real processes that are killed, that run out of disk, or that share a cache and an output."""

import multiprocessing
import os
import random
import resource
import shutil
import time

import numpy as np
import pytest

import recjax

# Forking from a server that has the imports saves seconds on each of some forty processes.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["recjax.recommender", "optax", "orbax.checkpoint", "transformers.models.bert"])
PROGRAM = """
import os, resource, signal, jax
os.environ["RECJAX_CACHE"] = cache
jax.config.update("jax_compilation_cache_dir", compiled)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
from recjax.cli.main import main
from recjax.encoders import encoder
from recjax.training import checkpoints
checkpoints.SECONDS_BETWEEN_CHECKPOINTS, encoder._SECONDS_BETWEEN_SHARDS = 0.1, 0.02
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
if largest_file != resource.RLIM_INFINITY:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # pytest keeps the notices in a file, to which the limit applies too.
resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
main(words)
"""


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    compiled = str(tmp_path_factory.mktemp("compiled"))

    def started(cache, words, largest_file=resource.RLIM_INFINITY):
        names = {"cache": str(cache), "compiled": compiled, "words": words, "largest_file": largest_file}
        process = PROCESSES.Process(target=exec, args=(PROGRAM, names))
        process.start()
        return process

    return started


def status(process):
    process.join()
    return process.exitcode


@pytest.fixture(scope="module")
def earlier(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    recjax.Recommender.fit(shop.to_pandas()[:600], "mf", epochs=8, patience=8).save(folder / "model")
    np.save(folder / "vectors.npy", np.zeros(3))
    return folder


def answer(path, shop):
    if path.suffix == ".npy":
        return np.load(path).tolist()
    return [each.prediction for each in recjax.Recommender.load(path).predict(shop.to_pandas()[:40])]


COMMANDS = {
    "train": (10, "train --data={data} --out={out}/model --model=benefict --encoder={tiny} --epochs=12"),
    "encode": (5, "encode --data={data} --out={out}/vectors.npy --encoder={tiny}"),
    "update": (5, "update --model_dir={out}/model --data={data} --out={out}/model"),
}


@pytest.mark.parametrize("verb", COMMANDS)
def test_kills_at_random_moments_lose_nothing(verb, start, earlier, shop, shop_file, tiny, tmp_path):
    kills, command = COMMANDS[verb]
    out, generator = tmp_path / "out", random.Random(0)
    words = [word.format(data=shop_file, out=out, tiny=tiny) for word in command.split()]
    result = out / ("vectors.npy" if verb == "encode" else "model")

    def begin_anew():
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(earlier, out)

    for _ in range(2):  # The first run compiles.
        begin_anew()
        before, started = answer(result, shop), time.monotonic()
        assert status(start(out / "cache", words)) == 0
    seconds, whole = time.monotonic() - started, answer(result, shop)
    assert whole != before

    begin_anew()
    while True:
        process = start(out / "cache", words)
        process.join(generator.uniform(0.2, 1) * seconds if kills else None)
        if process.is_alive():
            process.kill()
            process.join()
            kills -= 1
            assert answer(result, shop) in (before, whole)
            continue
        assert process.exitcode == 0 and answer(result, shop) == whole
        if not kills:
            break
        begin_anew()


@pytest.mark.parametrize("largest_file", [2_000, 60_000])
def test_a_disk_that_takes_no_more_leaves_the_earlier_model(start, earlier, shop, tmp_path, largest_file):
    out = shutil.copytree(earlier / "model", tmp_path / "model")
    shop.to_pandas().drop(columns="text").to_csv(tmp_path / "reviews.csv")
    words = ["train", f"--data={tmp_path}/reviews.csv", f"--out={out}", "--model=mf", "--factors=500", "--epochs=1"]
    assert status(start(tmp_path / "cache", words, largest_file)) == 2
    assert answer(out, shop) == answer(earlier / "model", shop)
    assert sorted(os.listdir(out)) == sorted(os.listdir(earlier / "model"))  # noqa: PTH208


def test_two_runs_on_one_cache_and_one_output(start, shop, shop_file, tiny, tmp_path):
    def train(out):
        words = [word.format(data=shop_file, out=out, tiny=tiny) for word in COMMANDS["train"][1].split()]
        return start(out / "cache", words)

    runs = [train(tmp_path / "shared"), train(tmp_path / "shared"), train(tmp_path / "alone")]
    assert list(map(status, runs)) == [0, 0, 0]
    assert answer(tmp_path / "shared" / "model", shop) == answer(tmp_path / "alone" / "model", shop)
