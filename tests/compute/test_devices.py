"""One device, several, and several processes on loopback. TPUs and GPUs are reached only as far as lowering."""

import json
import os
import socket
import subprocess
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import recjax
from recjax.compute import devices, top_k
from recjax.encoders import encoder

MEASURES = """
import json, sys, jax, recjax
tiny, out, *cluster = sys.argv[1:]
if cluster:
    jax.distributed.initialize(cluster[0], 2, int(cluster[1]))
shop = recjax.generate_shop(users=30, items=20, reviews=200, rationales=True)
common = dict(epochs=2, batch_size=33, encoder=tiny)
tuned = recjax.Recommender.fit(shop, "benefict", precision="float32", fine_tune=True, profile_reviews=1, **common)
bper = recjax.Recommender.fit(shop, "bper", **common)
bper.save(out)
numbers = [each.prediction for each in tuned.predict(shop)]
numbers += recjax.encode(shop, tiny, precision="float32")[:, 0].tolist()
numbers += bper.fits["rationales"].arrays["user_rationales"]["rows"].ravel().tolist()
numbers += recjax.Recommender.fit(shop, "blend").top_items(shop["user"][:7], k=3)["score"].to_pylist()
numbers += [bper.summary.validation["rationales"]["bper"]["ndcg@10"]]
print(json.dumps([jax.device_count(), numbers]))
"""
COMMAND = """
from recjax.cli.main import main
from recjax.training import checkpoints
checkpoints.SECONDS_BETWEEN_CHECKPOINTS = 0.1
main()
"""


def start(cache, *words, count=1):
    env = os.environ | {"JAX_NUM_CPU_DEVICES": str(count), "JAX_PLATFORMS": "cpu", "RECJAX_CACHE": str(cache)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", *map(str, words)], env=env, **pipes)


def ended(processes, status=0):
    """Each process's output and notices."""
    try:
        outputs = [process.communicate(timeout=400) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [status] * len(processes), outputs
    return outputs


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def test_one_device_four_devices_and_two_processes_agree(tiny, tmp_path):
    address = free_address()
    runs = [start(tmp_path / f"cache{n}", MEASURES, tiny, tmp_path / f"devices{n}", count=n) for n in (1, 4)]
    outputs = ended(runs)
    outputs += ended(
        [start(tmp_path / f"own{n}", MEASURES, tiny, tmp_path / f"process{n}", address, n) for n in (0, 1)]
    )
    counts, (alone, *shared) = zip(*(json.loads(out.splitlines()[-1]) for out, _ in outputs), strict=True)
    assert counts == (1, 4, 2, 2)
    assert all(jnp.allclose(jnp.array(alone), jnp.array(each), atol=2e-3) for each in shared)
    assert (tmp_path / "process0" / "recjax.json").exists() and not (tmp_path / "process1").exists()
    # Each process has encoded its share of the texts, and no more.
    sizes = [
        sum(path.stat().st_size for path in tmp_path.glob(f"{name}/vectors/*/*")) for name in ("own0", "own1", "cache1")
    ]
    assert 0.3 * sizes[2] < min(sizes[:2]) <= max(sizes[:2]) < 0.7 * sizes[2]


def test_when_a_process_dies_the_other_says_so_and_the_run_resumes(shop, shop_file, tmp_path):
    def both():
        words = [
            "train",
            f"--data={shop_file}",
            f"--out={tmp_path}/model",
            "--model=mf",
            "--epochs=100",
            "--patience=100",
        ]
        words += ["--json", f"--coordinator_address={free_address()}", "--num_processes=2"]
        return [start(tmp_path / f"cache{n}", COMMAND, *words, f"--process_id={n}") for n in (0, 1)]

    first, second = both()
    while not list(tmp_path.glob("cache0/checkpoints/*/*[0-9]")) and first.poll() is None:
        time.sleep(0.02)
    second.kill()
    assert "Another process of this run has stopped" in ended([first], status=1)[0][1]
    (output, notices), _ = ended(both())
    assert "goes on after epoch" in notices
    whole = recjax.Recommender.fit(shop, "mf", epochs=100, patience=100).summary.validation["ratings"]["mf"]
    assert json.loads(output)["validation"]["ratings"]["mf"] == pytest.approx(whole, abs=1e-3)


def test_the_main_steps_lower_for_tpu_and_cuda(tiny, monkeypatch, tmp_path):
    lowered, parallel = {}, devices.parallel

    def lowering(function, *options, **named):
        run, name = parallel(function, *options, **named), getattr(function, "func", function).__name__

        def call(*arguments):
            if call not in lowered:
                traced = jax.jit(jax.pmap(function, devices.AXIS)).trace(*arguments)
                lowered[call] = name, [traced.lower(lowering_platforms=(p,)).as_text() for p in ("tpu", "cuda")]
            return run(*arguments)

        return call

    monkeypatch.setenv("RECJAX_CACHE", str(tmp_path))
    monkeypatch.setattr(devices, "parallel", lowering)
    for module, name in ((encoder, "_compiled"), (top_k, "_ranker")):
        monkeypatch.setattr(module, name, getattr(module, name).__wrapped__)
    shop = recjax.generate_shop(users=20, items=10, reviews=60, rationales=True)
    recjax.encode(["good"], tiny, precision="int8")
    for name in ("benefict", "se-bper", "gated"):
        recjax.Recommender.fit(shop, name, encoder=tiny, epochs=1, precision="bfloat16")
    names, texts = zip(*lowered.values(), strict=True)
    assert {"pool", "_run", "best"} <= set(names)
    # No step calls back to the host, and no shape is left open.
    assert not any("callback" in text or "<?" in text or "x?" in text for text in np.ravel(texts))
