"""A BERT with random weights, for tests and for benchmarks without a network."""

import dataclasses
import json
import re
import string
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import safetensors.numpy

from recjax.encoders.transformer import TransformerConfig
from recjax.encoders.weights import FAMILIES


def write_untrained(folder: Path, config: TransformerConfig, texts: Iterable[str]) -> str:
    """Writes an encoder whose vocabulary has all letters and the words of `texts`, and returns its name."""
    letters = list(string.ascii_lowercase + string.digits)
    words = sorted({word for text in texts for word in re.findall(r"\w+|\S", text.lower())} | {*letters, "'", "?"})
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *(f"##{letter}" for letter in letters)]
    config = dataclasses.replace(config, vocab_size=max(config.vocab_size, len(vocabulary)))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.txt").write_text("\n".join(vocabulary), encoding="utf-8")
    (folder / "config.json").write_text(json.dumps({"model_type": "bert", **vars(config)}), encoding="utf-8")
    safetensors.numpy.save_file(_tensors(config), folder / "model.safetensors")
    return str(folder)


def _tensors(config: TransformerConfig) -> dict[str, np.ndarray]:
    generator, hidden, wide = np.random.default_rng(0), config.hidden_size, config.intermediate_size
    tables = {"word": config.vocab_size, "position": config.max_position_embeddings, "token_type": 2}
    tensors = {
        f"embeddings.{name}_embeddings.weight": generator.normal(0, 1 if name == "word" else 0.1, (rows, hidden))
        for name, rows in tables.items()
    }
    family, norms = FAMILIES["bert"], ["embeddings.LayerNorm"]
    for layer in map(family.layer.format, range(config.num_hidden_layers)):
        attention_output, attention_norm, intermediate, output, output_norm = (layer + name for name in family.rest)
        norms += [attention_norm, output_norm]
        shapes = dict.fromkeys([*(layer + name for name in family.projections), attention_output], (hidden, hidden))
        for name, shape in (shapes | {intermediate: (wide, hidden), output: (hidden, wide)}).items():
            # Strong attention outputs, so that [CLS] depends on the text, as it does in a trained model.
            tensors[f"{name}.weight"] = generator.normal(
                0, (4 if name == attention_output else 1) * shape[1] ** -0.5, shape
            )
            tensors[f"{name}.bias"] = generator.normal(0, 0.02, shape[0])
    for name in norms:
        tensors |= {f"{name}.weight": np.ones(hidden), f"{name}.bias": np.zeros(hidden)}
    return {name: tensor.astype(np.float32) for name, tensor in tensors.items()}
