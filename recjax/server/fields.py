"""The fields of each request. They are plain values, and none is ever opened as a path or a data set."""

import reprlib
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, field_validator, model_validator

from recjax.errors import require
from recjax.server import limits

# A shop's ids are often whole numbers in its JSON.
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.NAME_CHARACTERS),
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
K = Annotated[int, Field(ge=1, le=limits.K, description="How long the list is at most.")]
Items = Annotated[list[Name], Field(max_length=limits.ITEMS, fail_fast=True)]


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known(cls, given: Any) -> Any:
        for name in given if isinstance(given, dict) else ():
            if name not in cls.model_fields:
                raise ValueError(f"Unknown field {reprlib.repr(name)}. Choose from: {', '.join(cls.model_fields)}")
        return given


class Item(Fields):
    item: Name


class Pair(Item):
    user: Name


class Pairs(Fields):
    pairs: list[Pair] = Field(max_length=limits.PAIRS, fail_fast=True)


class Event(Item):
    """A purchase, a click or a review that the model need not know."""

    rating: Number | None = Field(None, description="On the model's scale.")
    text: str | None = Field(None, max_length=limits.TEXT_CHARACTERS)
    time: Name | Number | None = Field(None, description="A date such as 2024-03-01T12:00:00Z, or Unix time.")


class Filters(Fields):
    k: K = 10
    category: Name | None = Field(None, description="The only category whose items may be listed.")
    want: list[Name] = Field([], max_length=limits.WANTED, fail_fast=True, description="Aspects to favour.")

    @field_validator("want", mode="before")
    @classmethod
    def _between_commas(cls, given: Any) -> Any:
        listed = [given] if isinstance(given, str) else given
        if isinstance(listed, list) and all(isinstance(each, str) for each in listed):
            return [word for word in ",".join(listed).split(",") if word.strip()]
        return given


class Choices(Fields):
    candidates: Items | None = Field(None, description="The only items that may be listed.")
    exclude: Items = Field([], description="Items that may not be listed.")


class Likeness(Filters, Item):
    pass


class PostedLikeness(Choices, Likeness):
    pass


class Listing(Filters):
    user: Name | None = Field(None, description="Without a user and a history, the list is for an anonymous visitor.")
    reasons: bool = Field(True, description="Whether to add causes, aspects and quotes.")
    include_seen: bool = Field(False, description="Whether the user's own items may be listed.")


class PostedListing(Choices, Listing):
    history: list[Event] = Field([], max_length=limits.HISTORY, fail_fast=True)

    @field_validator("history")
    @classmethod
    def _short_enough(cls, history: list[Event]) -> list[Event]:
        characters = sum(len(event.text or "") for event in history)
        require(
            characters <= limits.TEXT_CHARACTERS, f"Its texts may have {limits.TEXT_CHARACTERS:,} characters in all"
        )
        return history


class Refusal(BaseModel):
    error: str = Field(description="The cause and the remedy.")


def message_of(error: dict[str, Any]) -> str:
    """One of pydantic's errors as a sentence that names the field, such as history[2].rating."""
    if error["type"] == "json_invalid":
        return f"The body is not JSON: {error['ctx']['error']}, at character {error['loc'][-1]}."
    place, *path = error["loc"]
    # The branches of a union add their types to the path.
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path if "-" not in str(step))
    return f"{''.join(steps).lstrip('.') or place}: {error['msg'].removeprefix('Value error, ')}."
