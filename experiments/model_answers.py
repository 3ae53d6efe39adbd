"""Every model's answers on a small generated shop, as JSON, for `check_accelerator.py` to compare between devices."""

import json
import os
import tempfile
from pathlib import Path

import jax

import recjax
from recjax.cli.verb import OUT, Arguments, Flag, script
from recjax.compute import devices
from recjax.encoders.untrained import write_untrained
from recjax.io.files import write_text
from recjax.pipeline import registry

# Short, so that rounding has no time to grow into another model.
_SETTINGS = {"epochs": 2, "precision": "float32", "pretrain_epochs": 1, "pretrain_steps": 2, "alpha": 1}
_SETTINGS |= {"document_words": 64, "review_words": 16, "frozen_epochs": 1}
_ANSWERS = {
    registry.RATINGS: lambda model, shop: [each.prediction for each in model.predict(shop)],
    registry.TOP_N: lambda model, shop: [
        [entry.item for entry in each.items] for each in model.recommend_all(sorted(set(shop["user"])), reasons=False)
    ],
    registry.RATIONALES: lambda model, shop: [each.rationales for each in model.rank(shop)],
    registry.HIGHLIGHTS: lambda model, shop: [[each.text] for each in model.highlight(shop)],
    registry.OPINIONS: lambda model, shop: [[str(each.opinions)] for each in model.opinions(shop)],
}


def main(arguments: Arguments) -> None:
    """Train each model in float32, and write numbers for ratings and vectors, and lists for all else."""
    shop, device = recjax.generate_shop(users=60, items=40, reviews=500, rationales=True), jax.local_devices()[0]
    facts = {
        "devices": f"{jax.device_count()} × {device.device_kind}",
        "versions": f"recjax {recjax.__version__}, jax {jax.__version__}, {device.client.platform_version}",
        "default precision": "bfloat16" if devices.has_bfloat16() else "float32",
        "cuDNN attention": "ran" if devices.has_fused_attention(64) else "did not run",
    }
    answers, errors = {}, {}

    def record(name, work, *inputs):
        try:
            answers[name] = work(*inputs)
        except Exception as error:  # One model's failure is a row of the table, and the others still run.
            errors[name] = repr(error)
        # After each, so that a run which is cut short leaves what it has.
        write_text(
            Path(arguments.out, "answers.json"), json.dumps({"facts": facts, "answers": answers, "errors": errors})
        )

    def answer(task, name, settings):
        config = registry.create(task, name, _SETTINGS | settings)
        return _ANSWERS[task](recjax.Recommender.fit(shop, config), shop)

    def vectors(precision):
        return recjax.encode(shop["text"][:40], encoder, pooling="mean", precision=precision).ravel().tolist()

    with tempfile.TemporaryDirectory() as folder:
        os.environ["RECJAX_CACHE"] = f"{folder}/cache"
        # Heads as wide as BERT-base's, so that attention takes the same way.
        encoder = write_untrained(Path(folder), recjax.TransformerConfig(0, 128, 2, 2, 128), shop["text"])
        for precision in ("float32", "bfloat16", "int8"):
            record(f"encoder, {precision}", vectors, precision)
        models = {name: (task, name, {}) for task, folder in registry.TASKS.items() for name in folder.MODELS}
        models["benefict, tuned"] = registry.RATINGS, "benefict", {"fine_tune": True, "profile_reviews": 1}
        for label, (task, name, settings) in models.items():
            if name in (arguments.models or models):
                record(label, answer, task, name, settings | {"encoder": encoder})


if __name__ == "__main__":
    script("model_answers", main, Flag("models", "The models. Default: all.", list), OUT)
