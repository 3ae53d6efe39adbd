"""What to train: the models as they were asked for, before validation rows settle anything."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from recjax.errors import require_seed
from recjax.pipeline import registry
from recjax.pipeline.registry import ENCODER_SETTINGS, HIGHLIGHTS, RATIONALES, TASKS
from recjax.pipeline.settings import Target, configure, distribute
from recjax.ratings.benefict import Benefict
from recjax.rationales.extraction.extractor import Extractor
from recjax.training.model import Model

_PATHS = ("encoder", "topic_encoder", "word_vectors")


@dataclasses.dataclass(frozen=True)
class Recipe:
    """A model keeps its recipe, so that `update` can train it again.

    Attributes:
        models: The config for each task.
        optional: Whether a task that the table cannot serve is left out, and not refused.
    """

    models: dict[str, Model]
    extractor: Extractor
    seed: int
    optional: bool


def recipe_for(model: str | Model | None, settings: Mapping[str, Any], seed: int) -> Recipe:
    """The recipe for one model, by name or as a config, or else for every task's default."""
    require_seed(seed)
    if model is None or model == "default":
        asked = {task: registry.create(task, "default", {}) for task in TASKS}
    elif isinstance(model, str):
        task = registry.task_of(model, TASKS)
        asked = {task: registry.create(task, model, {})}
    else:
        asked = {registry.task_of(registry.name_of(model), TASKS): model}
    own, extractor = settings_for(list(asked.items()), settings, extracting=RATIONALES in asked)
    models = {task: configure(config, each) for (task, config), each in zip(asked.items(), own, strict=True)}
    if isinstance(rater := models.get(registry.RATINGS), Benefict):
        # BENEFICT's highlights come from the pass that encodes its reviews.
        models[HIGHLIGHTS] = registry.create(
            HIGHLIGHTS, "attention", {name: getattr(rater, name) for name in ENCODER_SETTINGS}
        )
    return Recipe(models, extractor, seed, optional=model in (None, "default"))


def settings_for(
    models: Sequence[tuple[str, Model]], settings: Mapping[str, Any], extracting: bool
) -> tuple[list[dict[str, Any]], Extractor]:
    """The settings of each (task, model), and the extractor, which uses their `encoder` unless it is given its own."""
    targets = [Target(model, task, registry.name_of(model)) for task, model in models]
    own = distribute(settings, [*targets, *[Target(Extractor(), "extraction", "extractor")] * extracting])
    shared = {"topic_encoder": settings["encoder"]} if "encoder" in settings else {}
    extractor = configure(Extractor(), _anchored(shared | own[-1])) if extracting else Extractor()
    return list(map(_anchored, own[: len(models)])), extractor


def _anchored(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` with the paths of files made absolute, so that they hold in any working folder."""
    paths = {name: Path(str(value)) for name, value in settings.items() if name in _PATHS and value}
    return {**settings, **{name: str(path.absolute()) for name, path in paths.items() if path.exists()}}
