"""Choosing the settings of a closed-form model on validation rows."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from recjax.training.model import Model

Kind = TypeVar("Kind", bound=Model)


def choose(model: Kind, grid: Mapping[str, Sequence[Any]], loss: Callable[[Kind], float] | None) -> Kind:
    """`model` with each field of `grid` that is None set to the value of least `loss`, by coordinate descent.

    The search starts at each field's middle value, which is also the answer where there is no `loss`.
    """
    grid = {name: values for name, values in grid.items() if getattr(model, name) is None}
    best = dataclasses.replace(model, **{name: values[len(values) // 2] for name, values in grid.items()})
    if loss is None:
        return best
    cached, before = functools.cache(loss), None
    while best != before:
        before = best
        for name, values in grid.items():
            best = min([best, *(dataclasses.replace(best, **{name: value}) for value in values)], key=cached)
    return best
