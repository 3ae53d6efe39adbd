"""Small inputs that several tests build."""

import numpy as np

import recjax
from recjax.data.rows import index_reviews


def rows_of(**columns):
    return index_reviews(recjax.read_reviews({name: list(values) for name, values in columns.items()}))[0]


def bert_tensors(vocab_size, hidden_size, num_hidden_layers, intermediate_size):
    """Random weights under the names that PyTorch's BertModel saves."""
    generator, hidden = np.random.default_rng(0), hidden_size
    tables = {"word": vocab_size, "position": 512, "token_type": 2}
    tensors = {
        f"embeddings.{name}_embeddings.weight": generator.normal(0, 1 if name == "word" else 0.1, (rows, hidden))
        for name, rows in tables.items()
    }
    norms, linears = ["embeddings.LayerNorm"], {}
    for layer in (f"encoder.layer.{depth}." for depth in range(num_hidden_layers)):
        norms += [layer + "attention.output.LayerNorm", layer + "output.LayerNorm"]
        squares = ("attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense")
        linears |= {layer + name: (hidden, hidden) for name in squares}
        linears |= {
            layer + "intermediate.dense": (intermediate_size, hidden),
            layer + "output.dense": (hidden, intermediate_size),
        }
    for name in norms:
        tensors |= {f"{name}.weight": np.ones(hidden), f"{name}.bias": np.zeros(hidden)}
    for name, shape in linears.items():
        tensors |= {
            f"{name}.weight": generator.normal(0, shape[1] ** -0.5, shape),
            f"{name}.bias": generator.normal(0, 0.02, shape[0]),
        }
    # Strong attention outputs, so that [CLS] depends on the text, as it does in a trained model.
    tensors |= {name: 4 * tensor for name, tensor in tensors.items() if name.endswith("attention.output.dense.weight")}
    return {name: tensor.astype(np.float32) for name, tensor in tensors.items()}
