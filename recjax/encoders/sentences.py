"""What a model's sentence-transformers files ask for around its encoder: a prompt, a pooling and later steps."""

import dataclasses
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from recjax.compute.linear import unit_vectors
from recjax.encoders import pretrained
from recjax.encoders.encoder import POOLINGS, Encoder
from recjax.encoders.weights import Tensors
from recjax.errors import InputError, require, require_choice

Vectors = Float[np.ndarray, "texts width"]

_REMEDY = "With --pooling=cls or --pooling=mean, recjax leaves those files unread and gives the bare encoder's vectors."
_ACTIVATIONS: dict[str, Callable[[Vectors], Vectors]] = {"Tanh": np.tanh, "Identity": np.asarray}
_OLDER_POOLINGS = {"cls_token": "cls", "mean_tokens": "mean"}


@dataclasses.dataclass(frozen=True)
class SentenceEncoder:
    """An encoder with what comes before and after it. With no more than the encoder, it gives that one's vectors."""

    encoder: Encoder
    steps: Sequence[Callable[[Vectors], Vectors]] = ()
    prompts: Mapping[str, str] = dataclasses.field(default_factory=dict)
    default_prompt: str = ""
    pools_prompt: bool = True
    lower_case: bool = False

    def encode(self, texts: Sequence[str], prompt: str | None = None, prompt_name: str | None = None) -> Vectors:
        """Each text's vector. `prompt` goes before each text, or else the model's own of `prompt_name`."""
        require(prompt is None or prompt_name is None, "Give a prompt or a prompt's name, not both.")
        if prompt_name is not None:
            require(self.prompts, f"No prompts of {self.encoder.name} were read. Give the words with --prompt.")
            require_choice("prompt_name", prompt_name, self.prompts)
            prompt = self.prompts[prompt_name]
        prompt = self.default_prompt if prompt is None else prompt
        require(
            self.pools_prompt or not prompt,
            f"{self.encoder.name} leaves its prompt out of the pooling, which recjax cannot do. {_REMEDY}",
        )
        if prompt or self.lower_case:
            texts = [(prompt + text).lower() if self.lower_case else prompt + text for text in texts]
        vectors = self.encoder.encode(texts).vectors
        for step in self.steps:
            vectors = step(vectors)
        return vectors


def as_published(encoder: Encoder) -> SentenceEncoder:
    """`encoder` under the pooling, the length and the further modules of its files. Without such files it stays."""
    try:
        return _read(encoder)
    except InputError as error:
        raise InputError(f"{error} {_REMEDY}") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"The sentence-transformers files of {encoder.name} are damaged ({error!r}). {_REMEDY}"
        ) from error


def _read(encoder: Encoder) -> SentenceEncoder:
    def settings(*parts: str) -> Any:
        path = pretrained.further_file(encoder.name, encoder.files, "/".join(filter(None, parts)))
        return json.loads(path.read_bytes()) if path else {}

    if not (modules := settings("modules.json")):
        return SentenceEncoder(encoder)
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    require(
        kinds[:2] == ["Transformer", "Pooling"] and set(kinds[2:]) <= {"Dense", "Normalize"},
        f"{encoder.name} has the modules {', '.join(kinds)}. recjax runs Transformer, Pooling, Dense and Normalize.",
    )
    whole, transformer = settings("config_sentence_transformers.json"), settings("sentence_bert_config.json")
    pooling = settings(modules[1]["path"], "config.json")
    require(pooling, f"{encoder.name} lacks the settings of its pooling, {modules[1]['path']}/config.json.")
    steps: list[Callable[[Vectors], Vectors]] = [
        _dense(encoder, module["path"], settings(module["path"], "config.json")) if kind == "Dense" else unit_vectors
        for kind, module in zip(kinds[2:], modules[2:], strict=True)
    ]
    if width := whole.get("truncate_dim"):
        steps.append(lambda vectors: vectors[:, :width])
    length = transformer.get("max_seq_length") or settings("tokenizer_config.json").get("model_max_length", np.inf)
    length = int(min(length, encoder.files.config.max_position_embeddings))
    prompts = {name: prompt or "" for name, prompt in (whole.get("prompts") or {}).items()}
    return SentenceEncoder(
        dataclasses.replace(encoder, pooling=_pooling(encoder.name, pooling), max_tokens=length),
        steps,
        prompts,
        prompts.get(whole.get("default_prompt_name"), ""),
        pooling.get("include_prompt", True),
        transformer.get("do_lower_case", False),
    )


def _pooling(name: str, settings: Mapping[str, Any]) -> str:
    """Older files have a switch for each mode, and newer ones a name or a list."""
    switched = [key.removeprefix("pooling_mode_") for key, on in settings.items() if on is True and "_mode_" in key]
    modes = settings.get("pooling_mode") or [_OLDER_POOLINGS.get(mode, mode) for mode in switched] or "mean"
    mode = modes if isinstance(modes, str) else " and ".join(modes)
    require(mode in POOLINGS, f"{name} pools by {mode}, and recjax only by {' or '.join(POOLINGS)}.")
    return mode


def _dense(encoder: Encoder, folder: str, settings: Mapping[str, Any]) -> Callable[[Vectors], Vectors]:
    activation = settings.get("activation_function", "Tanh").rpartition(".")[2]
    path = pretrained.further_file(encoder.name, encoder.files, f"{folder}/model.safetensors")
    if path is None or activation not in _ACTIVATIONS or settings.get("use_residual"):
        raise InputError(f"{folder} of {encoder.name} is not a plain linear or tanh layer in model.safetensors.")
    tensors, outputs = Tensors(path), settings["out_features"]
    kernel = tensors.get("linear.weight", outputs, settings["in_features"]).T
    bias = tensors.get("linear.bias", outputs) if settings.get("bias", True) else 0
    return lambda vectors: _ACTIVATIONS[activation](vectors @ kernel + bias)
