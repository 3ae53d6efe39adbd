"""Finding a pretrained encoder, by Hugging Face name or in a folder, and opening its parts."""

import dataclasses
import functools
import hashlib
import json
import os
from pathlib import Path
from typing import Any

from jaxtyping import PyTree

from recjax.encoders.transformer import ACTIVATIONS, FlaxBertModel, TransformerConfig
from recjax.encoders.weights import FAMILIES, Family, Tensors, load_params
from recjax.errors import InputError, require, require_choice

BERT = "google-bert/bert-base-uncased"
ALBERT = "albert/albert-base-v2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_WEIGHTS = "model.safetensors"
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "spiece.model")
# A folder's revision is a digest of these, so a further name here would part stored models from their encoders.
_FILES = ("config.json", _WEIGHTS, "tokenizer_config.json", "special_tokens_map.json", *_VOCABULARIES)
_SENTENCE_FILES = ("modules.json", "*sentence_*.json", "*_Pooling/config.json")


@dataclasses.dataclass(frozen=True)
class Pretrained:
    """An encoder's files on disk. `revision` is its commit on the Hub, or a digest of a folder's files."""

    folder: Path
    revision: str

    @functools.cached_property
    def _settings(self) -> Any:
        return _open("AutoConfig", self.folder)

    @property
    def _first_position(self) -> int:
        return self._settings.pad_token_id + 1 if _family(self.folder).counts_from_padding else 0

    @functools.cached_property
    def config(self) -> TransformerConfig:
        settings = self._settings
        stated = settings.to_dict()
        aliases = {"intermediate_size": "hidden_dim", "hidden_act": "activation", **settings.attribute_map}
        names = {field.name: field.name for field in dataclasses.fields(TransformerConfig)}
        names |= {name: alias for name, alias in aliases.items() if name in names and alias in stated}
        config = TransformerConfig(**{name: stated[key] for name, key in names.items() if key in stated})
        require_choice("activation in config.json", config.hidden_act, ACTIVATIONS)
        return dataclasses.replace(
            config, max_position_embeddings=config.max_position_embeddings - self._first_position
        )

    @property
    def states_tokenizer(self) -> bool:
        """Whether the folder says how transformers is to set up the tokenizer. Otherwise that would guess."""
        return (self.folder / "tokenizer_config.json").exists()

    @functools.cached_property
    def tokenizer(self) -> Any:
        """The `tokenizers.Tokenizer`, set neither to pad nor to truncate."""
        backend = _open("AutoTokenizer", self.folder).backend_tokenizer if self.states_tokenizer else self._unstated()
        backend.no_padding()
        backend.no_truncation()
        # A review that says "[SEP]" means those five characters.
        backend.encode_special_tokens = True
        return backend

    def _unstated(self) -> Any:
        """tokenizer.json as it is. A bare vocabulary keeps the case of a text if it has capitals."""
        if (self.folder / "tokenizer.json").exists():
            return _open("PreTrainedTokenizerFast", self.folder).backend_tokenizer
        lowering = _open("AutoTokenizer", self.folder)
        if any(token.isalpha() and token != token.lower() for token in lowering.get_vocab()):
            return _open("AutoTokenizer", self.folder, do_lower_case=False).backend_tokenizer
        return lowering.backend_tokenizer

    def module(self, dtype: str = "float32") -> FlaxBertModel:
        """The Flax module that these weights fit."""
        return _family(self.folder).module(self.config, dtype)

    def tensors(self) -> Tensors:
        return Tensors(self.folder / _WEIGHTS)

    def params(self, dtype: str = "float32") -> PyTree:
        """The module's parameters, with kernels in `dtype`."""
        return load_params(self.tensors(), _family(self.folder), self.module(dtype), self._first_position)


def load_pretrained(name: str, dtype: str = "float32") -> tuple[FlaxBertModel, PyTree]:
    """The module and the variables of a pretrained encoder, ready for `module.apply(variables, input_ids)`."""
    pretrained = find(name)
    return pretrained.module(dtype), {"params": pretrained.params(dtype)}


def find(name: str, revision: str | None = None) -> Pretrained:
    """The encoder in the folder `name`, or else the one of that name on the Hub, downloaded once."""
    if not Path(name).is_dir():
        return _from_hub(name, revision)
    folder = Path(name).absolute()
    states = [(file, (folder / file).stat()) for file in _FILES if (folder / file).exists()]
    found = _from_folder(folder, tuple((file, state.st_size, state.st_mtime_ns) for file, state in states))
    require(
        revision in (None, found.revision),
        f"The encoder in {name} is not the one that this model was trained with. Put it back, or train again.",
    )
    return found


def pinned(name: str, revision: str | None = None) -> tuple[str, str]:
    """The encoder's name as it holds in any working folder, and its revision."""
    found = find(name, revision)
    return str(found.folder) if Path(name).is_dir() else name, found.revision


def further_file(name: str, found: Pretrained, file: str) -> Path | None:
    """Another file of the encoder `name`, downloaded once if need be, or None where it has no such file."""
    path = found.folder / file
    if path.exists() or Path(name).is_dir():
        return path if path.exists() else None
    import huggingface_hub as hub

    if hub.try_to_load_from_cache(name, file, revision=found.revision) is not None:
        return None  # The cache remembers that the Hub has none.
    try:
        return Path(hub.hf_hub_download(name, file, revision=found.revision))
    except Exception as error:
        # Behind a mirror, the Hub's client wraps the answer in another error.
        if any(
            isinstance(e, hub.errors.HfHubHTTPError) and e.response.status_code == 404 for e in (error, error.__cause__)
        ):
            return None
        raise InputError(f"huggingface.co could not be asked for {file} of {name} ({type(error).__name__}).") from error


@functools.cache
def _from_folder(folder: Path, states: tuple[tuple[str, int, int], ...]) -> Pretrained:
    _check(folder, str(folder))
    digest = hashlib.sha256()
    for file, _, _ in states:
        with (folder / file).open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return Pretrained(folder, digest.hexdigest())


@functools.cache
def _from_hub(name: str, revision: str | None) -> Pretrained:
    import huggingface_hub as hub

    try:
        weights = hub.try_to_load_from_cache(name, _WEIGHTS, revision=revision)
        folder = Path(weights).parent if isinstance(weights, str) else None
        if folder is None or not _has_vocabulary(folder) or not (folder / "config.json").exists():
            # The config comes first, so that an unsupported encoder is refused before its weights are fetched.
            _family(Path(hub.hf_hub_download(name, "config.json", revision=revision)).parent, name)
            folder = Path(hub.snapshot_download(name, revision=revision, allow_patterns=[*_FILES, *_SENTENCE_FILES]))
    except InputError:
        raise
    except Exception as error:  # The Hub's client passes on the errors of whichever HTTP library it stands on.
        raise InputError(
            f"The encoder {name!r} is no folder, and could not be fetched from huggingface.co "
            f"({type(error).__name__}). Check its name and the network, or give a folder that holds it."
        ) from error
    _check(folder, name)
    return Pretrained(folder, folder.name)


def _has_vocabulary(folder: Path) -> bool:
    return any((folder / file).exists() for file in _VOCABULARIES)


def _check(folder: Path, name: str) -> None:
    _family(folder, name)
    require((folder / _WEIGHTS).exists(), f"The encoder {name} has no {_WEIGHTS}. Save it in that format.")
    require(
        _has_vocabulary(folder),
        f"The encoder {name} has no tokenizer. Put its tokenizer.json and tokenizer_config.json beside its weights.",
    )


def _family(folder: Path, name: str = "") -> Family:
    try:
        config = dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"The encoder {name} has no readable config.json. Give a Hugging Face model.") from error
    kind = str(config.get("model_type"))
    require(
        kind in FAMILIES,
        f"The encoder {name} is of the unsupported type {kind!r}. recjax runs {', '.join(FAMILIES)}: try {MINILM}.",
    )
    plain = {"position_embedding_type": "absolute", "num_hidden_groups": 1, "inner_group_num": 1, "is_decoder": False}
    for key, value in plain.items():
        require(config.get(key, value) == value, f"The encoder {name} is unsupported: its {key} is not {value}.")
    return FAMILIES[kind]


def _open(loader: str, folder: Path, **options: Any) -> Any:
    # Otherwise the import advises installing PyTorch, which recjax does not use.
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    import transformers

    try:
        return getattr(transformers, loader).from_pretrained(folder, trust_remote_code=False, **options)
    except Exception as error:  # tokenizers raises a bare Exception for a file that it cannot parse.
        cause = str(error).partition("\n")[0]
        raise InputError(f"The encoder in {folder} cannot be opened ({cause}). Download or save it again.") from error
