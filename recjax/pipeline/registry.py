"""Every model by task and name, and which of them a table can serve."""

from collections.abc import Mapping
from typing import Any

from recjax import highlights, opinions, ratings, rationales, retrieval
from recjax.data.reviews import Reviews
from recjax.errors import InputError, require, require_choice
from recjax.pipeline.settings import configure
from recjax.training.model import Model

RATINGS, TOP_N, RATIONALES, HIGHLIGHTS, OPINIONS = "ratings", "top_n", "rationales", "highlights", "opinions"
ENCODER_SETTINGS = ("encoder", "max_tokens", "precision", "revision")

# Each of these has MODELS, a name table, and DEFAULT. The predictors also have BASELINES.
PREDICTORS: dict[str, Any] = {RATINGS: ratings, TOP_N: retrieval, RATIONALES: rationales}
TASKS: dict[str, Any] = PREDICTORS | {HIGHLIGHTS: highlights, OPINIONS: opinions}


def task_of(name: str, among: Mapping[str, Any] = PREDICTORS) -> str:
    tasks = {known: task for task, folder in among.items() for known in folder.MODELS}
    require_choice("model", name, tasks)
    return tasks[name]


def name_of(model: Model) -> str:
    for folder in TASKS.values():
        for name, kind in folder.MODELS.items():
            if kind is type(model):
                return str(name)
    raise InputError(f"{type(model).__name__} has no name. Add it to MODELS in its folder's __init__.py.")


def create(task: str, name: str, settings: Mapping[str, Any]) -> Any:
    """The model of this name, or the task's default for "default", with those of `settings` that it has."""
    folder = TASKS[task]
    require_choice("method" if task == HIGHLIGHTS else f"{task} model", name, [*folder.MODELS, "default"])
    return configure(folder.MODELS[folder.DEFAULT if name == "default" else name](), settings)


def answerable(reviews: Reviews, model: Model) -> bool:
    """Whether the table has the columns that `model` needs. Rationales can come from text."""
    return all(role in reviews or (role == "rationales" and "text" in reviews) for role in model.needs)


def needs_of(model: Model) -> str:
    """The columns that `model` needs, for a message."""
    return " and ".join(
        {"rationales": "review text", "text": "review text"}.get(role, f"{role}s") for role in model.needs
    )


def require_answerable(reviews: Reviews, model: Model) -> None:
    require(
        answerable(reviews, model),
        f"{name_of(model)} needs a column with {needs_of(model)}, and the table has {', '.join(reviews.columns)}. "
        "Point to it with a flag such as --text_column or --rating_column, or choose another model.",
    )
