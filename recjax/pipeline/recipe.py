"""What to train: the models as they were asked for, before validation rows settle anything."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from recjax.errors import require, require_seed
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
        optional: The tasks that are left out, and not refused, if the table cannot serve them.
    """

    models: dict[str, Model]
    extractor: Extractor
    seed: int
    optional: frozenset[str]


def recipe_for(model: str | Model | Sequence[str | Model] | None, settings: Mapping[str, Any], seed: int) -> Recipe:
    """The recipe for some models, by name or as configs. "default" among them, or None, fills the other tasks."""
    require_seed(seed)
    listed = (
        model.split(",") if isinstance(model, str) else [model] if isinstance(model, Model) else model or ["default"]
    )
    named = [each.strip() if isinstance(each, str) else each for each in listed]
    asked: dict[str, Model] = {}
    for each in (each for each in named if each != "default"):
        task = registry.task_of(each if isinstance(each, str) else registry.name_of(each), TASKS)
        require(task not in asked, f"Two of these models are for {task}. Name one for each question, or use compare.")
        asked[task] = registry.create(task, each, {}) if isinstance(each, str) else each
    # BENEFICT's highlights come from the pass that encodes its reviews.
    attends = isinstance(asked.get(registry.RATINGS), Benefict) and HIGHLIGHTS not in asked
    optional = [
        task for task in TASKS if "default" in named and task not in asked and not (attends and task == HIGHLIGHTS)
    ]
    asked |= {task: registry.create(task, "default", {}) for task in optional}
    own, extractor = settings_for(list(asked.items()), settings, extracting=RATIONALES in asked)
    models = {task: configure(config, each) for (task, config), each in zip(asked.items(), own, strict=True)}
    if attends:
        shared = {name: getattr(models[registry.RATINGS], name) for name in ENCODER_SETTINGS}
        models[HIGHLIGHTS] = registry.create(HIGHLIGHTS, "attention", shared)
    return Recipe({task: models[task] for task in TASKS if task in models}, extractor, seed, frozenset(optional))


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
