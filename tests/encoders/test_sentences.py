import json
import shutil

import numpy as np
import pytest
import safetensors.numpy

import recjax
from recjax.encoders import pretrained

TEXTS = ["The sound is great.", "It broke, and the case is far too heavy to carry."]
KERNEL, BIAS = np.split(np.random.default_rng(0).normal(0, 0.2, (33, 8)).astype(np.float32), [32])


def write(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))


@pytest.fixture
def folder(tiny, tmp_path):
    """The tiny encoder with a prompt, a limit of 12 tokens, mean pooling, a dense layer and unit length."""
    folder = shutil.copytree(tiny, tmp_path / "encoder")
    paths = {"Transformer": "", "Pooling": "1_Pooling", "Dense": "2_Dense", "Normalize": "3_Normalize"}
    write(folder / "modules.json", [{"type": f"sentence_transformers.models.{k}", "path": p} for k, p in paths.items()])
    write(folder / "sentence_bert_config.json", {"max_seq_length": 12})
    prompts = {"prompts": {"query": "q ", "document": "d "}, "default_prompt_name": "document"}
    write(folder / "config_sentence_transformers.json", prompts)
    write(folder / "1_Pooling/config.json", {"pooling_mode": "mean"})
    write(
        folder / "2_Dense/config.json", {"in_features": 32, "out_features": 8, "activation_function": "torch.nn.Tanh"}
    )
    weights = {"linear.weight": KERNEL.T.copy(), "linear.bias": BIAS[0]}
    safetensors.numpy.save_file(weights, folder / "2_Dense/model.safetensors")
    return folder


@pytest.mark.parametrize(("options", "words"), [({}, "d "), ({"prompt_name": "query"}, "q "), ({"prompt": ""}, "")])
def test_the_files_are_followed(folder, tiny, options, words):
    means = recjax.encode([words + text for text in TEXTS], tiny, pooling="mean", max_tokens=12)
    expected = np.tanh(means @ KERNEL + BIAS)
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert np.allclose(recjax.encode(TEXTS, str(folder), **options), expected, atol=1e-5)


def test_a_named_pooling_and_the_models_do_not_read_them(folder, tiny):
    assert np.array_equal(recjax.encode(TEXTS, str(folder), pooling="cls"), recjax.encode(TEXTS, tiny))
    assert pretrained.find(str(folder)).revision == pretrained.find(tiny).revision


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("1_Pooling/config.json", {"pooling_mode_max_tokens": True}, "pools by max_tokens"),
        ("1_Pooling/config.json", {"pooling_mode": ["cls", "mean"]}, "pools by cls and mean"),
        ("1_Pooling/config.json", {"include_prompt": False}, "leaves its prompt out"),
        ("2_Dense/config.json", {"activation_function": "torch.nn.GELU"}, "not a plain linear or tanh layer"),
        ("modules.json", [{"type": "Router"}], "has the modules Router"),
        ("modules.json", [3], "are damaged"),
    ],
)
def test_what_cannot_be_followed_is_refused_with_a_way_out(folder, file, content, cause):
    write(folder / file, content)
    with pytest.raises(recjax.InputError, match=f"{cause}.*--pooling=cls"):
        recjax.encode(TEXTS, str(folder))


def test_an_unknown_prompt_is_refused_with_the_known_ones(folder):
    with pytest.raises(recjax.InputError, match="query"):
        recjax.encode(TEXTS, str(folder), prompt_name="question")
