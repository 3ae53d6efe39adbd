"""Every model by task and name, and which of them a request and a table call for."""

from collections.abc import Iterable, Mapping
from typing import Any

from recjax import highlights, ratings, rationales, retrieval
from recjax.data.reviews import Reviews
from recjax.errors import InputError, require, require_choice
from recjax.ratings.benefict import Benefict
from recjax.rationales.extraction.extractor import Extractor
from recjax.settings import configure, require_known
from recjax.training.model import Model

RATINGS, TOP_N, RATIONALES, HIGHLIGHTS = "ratings", "top_n", "rationales", "highlights"
ENCODER_SETTINGS = ("encoder", "max_tokens", "precision", "revision")

# Each of these has MODELS, a name table, and DEFAULT. The predictors also have BASELINES.
PREDICTORS: dict[str, Any] = {RATINGS: ratings, TOP_N: retrieval, RATIONALES: rationales}
TASKS: dict[str, Any] = PREDICTORS | {HIGHLIGHTS: highlights}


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


def require_settings(settings: Mapping[str, Any], models: Iterable[Model], extracting: bool) -> None:
    """Refuses a setting that nothing here has. `encoder` and `epochs` always pass, so one command serves all."""
    require_known(settings, [*models, *[Extractor()] * extracting], also=("encoder", "epochs"))


def answerable(reviews: Reviews, model: Model) -> bool:
    """Whether the table has the columns that `model` needs. Rationales can come from text."""
    return all(role in reviews or (role == "rationales" and "text" in reviews) for role in model.needs)


def require_answerable(reviews: Reviews, model: Model) -> None:
    wanted = " and ".join("rationales or text" if role == "rationales" else role for role in model.needs)
    require(
        answerable(reviews, model),
        f"{name_of(model)} needs a filled column for {wanted}, and the table has {', '.join(reviews.columns)}. "
        "Point to it with a flag such as --text_column or --rating_column, or choose another model.",
    )


def lineup(model: str | Model | None, settings: Mapping[str, Any]) -> dict[str, Model]:
    """The models to train for a request, by task."""
    if model is None or model == "default":
        return {task: create(task, "default", settings) for task in TASKS}
    task = task_of(model if isinstance(model, str) else name_of(model), TASKS)
    chosen = create(task, model, settings) if isinstance(model, str) else configure(model, settings)
    if isinstance(chosen, Benefict):
        # BENEFICT's highlights come from the pass that encodes its reviews.
        shared = {name: getattr(chosen, name) for name in ENCODER_SETTINGS}
        return {task: chosen, HIGHLIGHTS: create(HIGHLIGHTS, "attention", shared)}
    return {task: chosen}
