"""Choosing the settings on validation rows."""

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


def climb(model: Kind, factors: Mapping[str, float], loss: Callable[[Kind], float], most_steps: int = 4) -> Kind:
    """`model` after a line search on each field in turn: it is multiplied, or else divided, while `loss` falls."""
    cached, best = functools.cache(loss), model
    for name, factor in factors.items():
        start = best
        for step in (factor, 1 / factor):
            for _ in range(most_steps):
                tried = dataclasses.replace(best, **{name: float(f"{getattr(best, name) * step:.2g}")})  # type: ignore[arg-type]
                if cached(best) <= cached(tried):
                    break
                best = tried
            if best != start:
                break
    return best
