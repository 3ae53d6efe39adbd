"""The errors that are no fault of recjax."""

import numbers
from collections.abc import Collection


class InputError(ValueError):
    """Something that the user can mend. The message names the cause and the remedy."""


class EmptyTableError(InputError):
    """A source has no rows."""


class ClusterError(RuntimeError):
    """Another process of a run on several machines has stopped."""


def require(condition: object, message: str) -> None:
    """Raises `InputError(message)` unless `condition` holds."""
    if not condition:
        raise InputError(message)


def require_rows(condition: object, source: object, detail: str = "") -> None:
    if not condition:
        raise EmptyTableError(f"{source} is empty{detail}.")


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuses a value that is not among `choices`, and lists them."""
    require(value in choices, f"Unknown {name} {value!r}. Choose from: {', '.join(choices)}.")


def require_at_least(least: float, **values: float | None) -> None:
    """Refuses any value that is below `least` or is not finite. None passes."""
    for name, value in values.items():
        require(value is None or least <= value < float("inf"), f"{name} must be at least {least}, not {value}.")


def whole_number(name: str, value: object, least: int = 1) -> int:
    """`value` as an int. 3.0 passes, and 2.5 or "3" does not."""
    if not isinstance(value, numbers.Real) or not float(value).is_integer():
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    require_at_least(least, **{name: int(float(value))})
    return int(float(value))


def require_seed(seed: int) -> None:
    require(0 <= seed < 2**32, f"seed must be from 0 to {2**32 - 1}, not {seed}.")
