"""Setting the fields of frozen configs by name, as flags and keyword arguments do."""

import dataclasses
import difflib
import typing
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

from recjax.errors import InputError

Config = TypeVar("Config")

_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def settings_of(config: Any) -> dict[str, Any]:
    return {field.name: getattr(config, field.name) for field in dataclasses.fields(config)}


def configure(config: Config, settings: Mapping[str, Any]) -> Config:
    """`config` with those of `settings` that it has a field for. Strings are read as the field's type."""
    known, types = settings_of(config), typing.get_type_hints(type(config))
    changes = {name: _typed(name, value, types[name]) for name, value in settings.items() if name in known}
    return dataclasses.replace(config, **changes)  # type: ignore[type-var]


def require_known(settings: Collection[str], configs: Sequence[Any], also: Collection[str] = ()) -> None:
    """Refuses a setting that none of `configs` has."""
    known = sorted({name for config in configs for name in settings_of(config)} | set(also))
    for name in settings:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            remedy = f"Did you mean {close[0]}?" if close else f"The settings here are: {', '.join(known)}."
            raise InputError(f"Unknown setting {name!r} for these models. {remedy}")


def _typed(name: str, value: Any, annotation: Any) -> Any:
    kind, *optional = typing.get_args(annotation) or (annotation,)
    if value is None and optional:
        return None
    try:
        return _TRUTHS[str(value).lower()] if kind is bool else kind(str(value))
    except (KeyError, ValueError) as error:
        expected = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise InputError(f"{name} must be {expected}, not {value!r}.") from error
