"""Setting the fields of frozen configs by name, as flags and keyword arguments do."""

import dataclasses
import difflib
import typing
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from recjax.encoders.encoder import UsesEncoder
from recjax.errors import InputError, require, require_choice
from recjax.training.model import Schedule

Config = TypeVar("Config")

_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
# These mean the same to every model that has them.
_COMMON = {"without", *(field.name for kind in (Schedule, UsesEncoder) for field in dataclasses.fields(kind))}
# These pass where nothing has them, so that one command serves all models.
_ALWAYS_KNOWN = ("encoder", "epochs")


class Target(NamedTuple):
    """A config that takes settings, with the question that it answers and its own name."""

    config: Any
    question: str
    name: str


def settings_of(config: Any) -> dict[str, Any]:
    return {field.name: getattr(config, field.name) for field in dataclasses.fields(config)}


def configure(config: Config, settings: Mapping[str, Any]) -> Config:
    """`config` with those of `settings` that it has a field for. Strings are read as the field's type."""
    known, types = settings_of(config), typing.get_type_hints(type(config))
    changes = {name: _typed(name, value, types[name]) for name, value in settings.items() if name in known}
    return dataclasses.replace(config, **changes)  # type: ignore[type-var]


def distribute(settings: Mapping[str, Any], targets: Sequence[Target]) -> list[dict[str, Any]]:
    """Each target's own settings.

    "ratings.l2" or "stacked.l2", like `ratings={"l2": ...}`, is for one question or one model. A bare name goes to all
    that have it, unless models of different questions mean different things by it. `without` gives each its own parts.
    """
    flat = {name: value for name, value in settings.items() if not isinstance(value, Mapping)}
    for scope, inner in settings.items():
        flat |= {f"{scope}.{name}": value for name, value in inner.items()} if isinstance(inner, Mapping) else {}
    own: list[dict[str, Any]] = [{} for _ in targets]
    for key, value in sorted(flat.items(), key=lambda entry: "." in entry[0]):
        scope, _, name = key.rpartition(".")
        if scope:
            require_choice(
                "question or model", scope, dict.fromkeys(each for t in targets for each in (t.question, t.name))
            )
        addressed = [n for n, target in enumerate(targets) if scope in ("", target.question, target.name)]
        having = [n for n in addressed if name in settings_of(targets[n].config)]
        if not having and key not in _ALWAYS_KNOWN:
            raise InputError(_unknown(name, [targets[n].config for n in addressed]))
        questions = list(dict.fromkeys(targets[n].question for n in having))
        require(
            len(questions) <= 1 or name in _COMMON,
            f"{name} means different things to {' and '.join(targets[n].name for n in having)}. Say which is meant: "
            f"{' or '.join(f'--{question}.{name}={value}' for question in questions)}.",
        )
        for n in having:
            own[n][name] = (
                _own_parts(str(value), targets[n], [targets[n] for n in having]) if name == "without" else value
            )
    return own


def _own_parts(without: str, target: Target, among: Sequence[Target]) -> str:
    parts = list(filter(None, without.split("+")))
    for part in parts:
        require_choice("part", part, dict.fromkeys(known for each in among for known in each.config.parts))
    return "+".join(part for part in parts if part in target.config.parts)


def _unknown(name: str, configs: Sequence[Any]) -> str:
    known = sorted({name for config in configs for name in settings_of(config)})
    close = difflib.get_close_matches(name, [*known, *_ALWAYS_KNOWN], n=1)
    remedy = f"Did you mean {close[0]}?" if close else f"The settings here are: {', '.join(known) or 'none'}."
    return f"Unknown setting {name!r} for these models. {remedy}"


def _typed(name: str, value: Any, annotation: Any) -> Any:
    kind, *optional = typing.get_args(annotation) or (annotation,)
    if optional and (value is None or (kind is not str and str(value).lower() == "none")):
        return None
    try:
        return _TRUTHS[str(value).lower()] if kind is bool else kind(str(value))
    except (KeyError, ValueError) as error:
        expected = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise InputError(f"{name} must be {expected}, not {value!r}.") from error
