import atexit
import json
import os
import shutil
import tempfile
from pathlib import Path

import hypothesis
import jax
import pytest

import recjax
from recjax.cli.main import main
from recjax.data.rows import Rows
from recjax.encoders import pretrained
from recjax.encoders.untrained import write_untrained

# The tests compile much and compute little.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
jax.config.update("jax_disable_most_optimizations", True)
if (0, 10) <= jax.__version_info__ < (0, 11):  # The older emitters compile a quarter faster.
    os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_cpu_use_fusion_emitters=false"

# Workers and the processes that they start share what any of them has compiled.
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp(prefix="recjax-xla-")
    atexit.register(shutil.rmtree, os.environ["JAX_COMPILATION_CACHE_DIR"], ignore_errors=True)
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.02"
jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECJAX_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shop():
    return recjax.generate_shop(users=100, items=40, reviews=1200)


@pytest.fixture(scope="session")
def shop_rows():
    return Rows.of(recjax.generate_shop(users=100, items=40, reviews=1200, rationales=True))


@pytest.fixture(scope="session")
def shop_file(shop, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "shop.csv"
    shop.to_pandas().to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def tiny(shop, tmp_path_factory):
    """The folder of a small BERT with random weights, whose vocabulary has the shop's words and all letters."""
    config = recjax.TransformerConfig(0, 32, num_hidden_layers=2, num_attention_heads=4, intermediate_size=48)
    return write_untrained(tmp_path_factory.mktemp("encoder"), config, shop["text"])


@pytest.fixture(scope="session")
def hub():
    """Passes on the name of a pretrained model, or skips the test where it cannot be fetched. CI never skips."""

    def fetched(name):
        try:
            pretrained.find(name)
        except recjax.InputError:
            if os.environ.get("CI"):
                raise
            pytest.skip(f"{name} cannot be fetched")
        return name

    return fetched


@pytest.fixture(scope="session")
def model(shop, hub):
    hub(pretrained.MINILM)
    return recjax.Recommender.fit(shop)


@pytest.fixture(scope="session")
def model_dir(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    model.save(folder)
    return folder


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("RECJAX_TEST_DATA"):
        pytest.skip("RECJAX_TEST_DATA is not set")
    return Path(os.environ["RECJAX_TEST_DATA"])


@pytest.fixture
def run(capsys):
    """Runs a verb with --json, and returns its records."""

    def command(verb, *words, **flags):
        capsys.readouterr()
        main([verb, *words, *(f"--{name}={value}" for name, value in flags.items()), "--json"])
        return [json.loads(line, parse_constant=pytest.fail) for line in capsys.readouterr().out.splitlines()]

    return command
