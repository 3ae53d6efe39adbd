import json
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
from scipy import special

import recjax
from recjax.encoders import pretrained
from recjax.encoders.encoder import Encoder
from recjax.encoders.transformer import polynomial_gelu
from recjax.evaluation import judge

PYTORCH = np.load(Path(__file__).with_name("pytorch_outputs.npz"))


ROBERTAS = ["FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"]


@pytest.mark.parametrize("name", [pretrained.BERT, pretrained.ALBERT, pretrained.MINILM, *ROBERTAS])
def test_real_weights_agree_with_pytorch(hub, name):
    module, variables = recjax.load_pretrained(hub(name))
    assert type(module) is (recjax.FlaxAlbertModel if name == pretrained.ALBERT else recjax.FlaxBertModel)
    stored = {key.partition(" ")[2]: PYTORCH[key] for key in PYTORCH if key.startswith(name.split("/")[1])}
    output, real = jax.jit(module.apply)(variables, stored["ids"], stored["mask"]), stored["mask"] > 0
    assert jnp.abs(output.last_hidden_state - stored["last_hidden_state"])[real].max() < 1e-4
    assert jnp.abs(jnp.stack(output.hidden_states)[..., ::64] - stored["hidden_states"])[:, real].max() < 1e-4
    attention = jnp.stack([output.attentions[0], output.attentions[-1]])
    assert jnp.abs(attention - stored["attentions"]).swapaxes(2, 3)[:, real].max() < 1e-4

    fast = recjax.encode(PYTORCH["texts"], name, pooling="cls", precision="bfloat16")
    exact = stored["last_hidden_state"][:, 0]
    assert ((fast * exact).sum(1) / np.linalg.norm(fast, axis=1) / np.linalg.norm(exact, axis=1)).min() > 0.999


@pytest.mark.parametrize("name", [pretrained.MINILM, pretrained.MULTILINGUAL])
def test_encode_agrees_with_sentence_transformers(hub, name):
    vectors, expected = recjax.encode(PYTORCH["sentences"], hub(name)), PYTORCH[f"sentences by {name}"]
    assert (np.linalg.norm(vectors - expected, axis=1) / np.linalg.norm(expected, axis=1)).max() < 0.01


def test_roberta_has_two_positions_fewer_than_its_table(hub):
    assert len(Encoder(hub(ROBERTAS[0]), max_tokens=600).tokenize(["word " * 600])[0].ids) == 512


def test_a_folder_without_tokenizer_config_reads_as_its_tokenizer_does(hub, tiny, tmp_path):
    whole, text = pretrained.find(hub(pretrained.MULTILINGUAL)), "The Café isn't GOOD."
    for file in ("config.json", "tokenizer.json", "model.safetensors"):
        (tmp_path / file).symlink_to(whole.folder / file)
    assert pretrained.find(str(tmp_path)).tokenizer.encode(text).ids == whole.tokenizer.encode(text).ids

    cased = shutil.copytree(tiny, tmp_path / "cased")
    (cased / "vocab.txt").write_text((cased / "vocab.txt").read_text() + "\nThe")
    assert [Encoder(str(each)).tokenize(["The"])[0].tokens[1] for each in (tiny, cased)] == ["the", "The"]


def test_the_sentiment_model_agrees_with_pytorch(hub):
    logits = PYTORCH["sentiment logits"]
    odds = judge.sentiment(PYTORCH["texts"].tolist(), hub(judge.SENTIMENT_MODEL))
    assert jnp.allclose(odds, logits[:, 1] - logits[:, 0], atol=0.05)


def test_gradients_agree_with_finite_differences(tiny):
    module, variables = recjax.load_pretrained(tiny)

    @jax.jit
    def output(scale):
        scaled = jax.tree.map(lambda leaf: scale * leaf, variables["params"]["layer_0"])
        params = variables["params"] | {"layer_0": scaled}
        return module.apply({"params": params}, jnp.array([[2, 9, 30, 3]])).last_hidden_state[0, 0, 0]

    assert jnp.allclose(jax.grad(output)(1.0), (output(1.01) - output(0.99)) / 0.02, rtol=0.02, atol=1e-3)


def change_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


def drop_tensor(folder):
    tensors = safetensors.numpy.load((folder / "model.safetensors").read_bytes())
    del tensors["encoder.layer.1.output.dense.bias"]
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (drop_tensor, "no tensor encoder.layer.1.output.dense.bias"),
        (lambda folder: change_config(folder, intermediate_size=50), "intermediate.dense.weight has the shape"),
        (lambda folder: change_config(folder, model_type="gpt2"), "unsupported type 'gpt2'"),
        (lambda folder: change_config(folder, position_embedding_type="relative_key"), "position_embedding_type"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "damaged"),
        (lambda folder: (folder / "vocab.txt").unlink(), "no tokenizer"),
        (shutil.rmtree, "is no folder"),
    ],
)
def test_loading_is_strict(tiny, tmp_path, damage, cause):
    folder = shutil.copytree(tiny, tmp_path / "encoder")
    damage(folder)
    with pytest.raises(recjax.InputError, match=cause):
        recjax.load_pretrained(str(folder))


def test_the_polynomial_gelu_is_as_near_as_it_says():
    x = np.linspace(-60, 60, 120_001, dtype=np.float32)
    assert np.abs(polynomial_gelu(x) - x * special.ndtr(x)).max() < 2e-4


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05)])
def test_gradients_under_vmap_are_those_of_each_text(tiny, dtype, tolerance):
    files, ids = Encoder(tiny).files, jnp.array([[2, 7, 9, 3], [2, 8, 3, 0]])

    def gradient(dtype, row):
        def first_state(params):
            return files.module(dtype).apply({"params": params}, row[None], row[None] > 0).last_hidden_state[0, 0, 0]

        return jax.grad(first_state)(files.params())["layer_0"]["intermediate"]["kernel"]

    together = jax.jit(jax.vmap(lambda row: gradient(dtype, row)))(ids)
    alone = jnp.stack([jax.jit(gradient, static_argnums=0)("float32", row) for row in ids])
    assert jnp.linalg.norm(together - alone) < tolerance * jnp.linalg.norm(alone)
