"""Hugging Face safetensors to the parameters of recjax's encoders."""

import dataclasses
import re
from pathlib import Path

import numpy as np
import safetensors
from jaxtyping import PyTree

from recjax.compute.precision import quantized
from recjax.encoders.transformer import FlaxAlbertModel, FlaxBertModel
from recjax.errors import InputError, require


@dataclasses.dataclass(frozen=True)
class Family:
    """A kind of checkpoint: its module, and what it calls the parts of a layer."""

    module: type[FlaxBertModel]
    layer: str
    projections: tuple[str, str, str]
    rest: tuple[str, str, str, str, str]  # attention output and norm, intermediate, output and norm
    has_segments: bool = True
    counts_from_padding: bool = False  # whether the first position is the one after the padding token's id


FAMILIES = {
    "bert": Family(
        FlaxBertModel,
        "encoder.layer.{}.",
        ("attention.self.query", "attention.self.key", "attention.self.value"),
        (
            "attention.output.dense",
            "attention.output.LayerNorm",
            "intermediate.dense",
            "output.dense",
            "output.LayerNorm",
        ),
    ),
    "albert": Family(
        FlaxAlbertModel,
        "encoder.albert_layer_groups.0.albert_layers.0.",
        ("attention.query", "attention.key", "attention.value"),
        ("attention.dense", "attention.LayerNorm", "ffn", "ffn_output", "full_layer_layer_norm"),
    ),
    "distilbert": Family(
        FlaxBertModel,
        "transformer.layer.{}.",
        ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        ("attention.out_lin", "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
        has_segments=False,
    ),
}
FAMILIES |= dict.fromkeys(("roberta", "xlm-roberta"), dataclasses.replace(FAMILIES["bert"], counts_from_padding=True))


class Tensors:
    """A safetensors file, read strictly: a missing or misshapen tensor is an error that names it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._file = safetensors.safe_open(path, "np")
        except safetensors.SafetensorError as error:
            raise InputError(f"{path} is damaged ({error}). Download it again.") from error
        stored = self._file.keys()
        self._stored = {_plain(name): name for name in stored}

    def get(self, name: str, *shape: int | None) -> np.ndarray:
        """The tensor `name` in float32. None in `shape` admits any size."""
        require(name in self._stored, f"{self._path} has no tensor {name}. Check that it fits its config.json.")
        tensor = self._file.get_tensor(self._stored[name])
        fits = tensor.ndim == len(shape) and all(a in (None, b) for a, b in zip(shape, tensor.shape, strict=True))
        require(fits, f"In {self._path}, {name} has the shape {tensor.shape}, and config.json asks for {shape}.")
        return tensor.astype(np.float32, copy=False)

    def linear(self, names: list[str], inputs: int, outputs: int, dtype: str = "float32") -> PyTree:
        """The affine maps `names`, side by side as one."""
        parts = [self.get(f"{name}.weight", outputs, inputs) for name in names]
        bias = np.concatenate([self.get(f"{name}.bias", outputs) for name in names])
        if dtype == "int8":
            return quantized(np.concatenate(parts).T) | {"bias": bias}
        return {"kernel": np.ascontiguousarray(np.concatenate([part.astype(dtype) for part in parts]).T), "bias": bias}

    def norm(self, name: str, width: int) -> PyTree:
        return {"scale": self.get(f"{name}.weight", width), "bias": self.get(f"{name}.bias", width)}


def _plain(name: str) -> str:
    """A tensor's name without the task model's prefix, and without TensorFlow's words for a norm's parameters."""
    name = re.sub(rf"^({'|'.join(FAMILIES)})\.", "", name)
    return name.replace(".gamma", ".weight").replace(".beta", ".bias")


def load_params(tensors: Tensors, family: Family, module: FlaxBertModel, first_position: int = 0) -> PyTree:
    """The parameters of `module`, with kernels in the precision that it multiplies in.

    The vectors of positions before `first_position` are dropped, so that every family counts from 0.
    """
    config, dtype = module.config, module.dtype
    hidden, wide = config.hidden_size, config.intermediate_size
    shared = isinstance(module, FlaxAlbertModel)
    width = config.embedding_size if shared else hidden
    positions = first_position + config.max_position_embeddings
    params = {
        "embeddings": {
            "words": tensors.get("embeddings.word_embeddings.weight", config.vocab_size, width),
            "positions": tensors.get("embeddings.position_embeddings.weight", positions, width)[first_position:],
            "segment": (
                tensors.get("embeddings.token_type_embeddings.weight", None, width)[0]
                if family.has_segments
                else np.zeros(width, np.float32)
            ),
            "norm": tensors.norm("embeddings.LayerNorm", width),
        }
    }
    if shared:
        params["projection"] = tensors.linear(["encoder.embedding_hidden_mapping_in"], width, hidden, dtype)
    for depth in range(1 if shared else config.num_hidden_layers):
        prefix = family.layer.format(depth)
        attention_output, attention_norm, intermediate, output, output_norm = (prefix + name for name in family.rest)
        params[f"layer_{depth}"] = {
            "query_key_value": tensors.linear([prefix + name for name in family.projections], hidden, hidden, dtype),
            "attention_output": tensors.linear([attention_output], hidden, hidden, dtype),
            "attention_norm": tensors.norm(attention_norm, hidden),
            "intermediate": tensors.linear([intermediate], hidden, wide, dtype),
            "output": tensors.linear([output], wide, hidden, dtype),
            "output_norm": tensors.norm(output_norm, hidden),
        }
    return params
