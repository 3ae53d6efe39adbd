"""RecTools' SASRec under the published protocol, scored after given times of training.

It needs an environment of its own, with `pip install "rectools[torch]" absl-py`, and does not import recjax.
"""

import time

import numpy as np
import pandas as pd
from absl import app, flags
from pytorch_lightning import Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel

DATA = flags.DEFINE_string("data", None, "A CSV file with user, item and position.", required=True)
SECONDS = flags.DEFINE_list("seconds", ["26", "130", "260"], "After how much training in all to score it.")
TEST = flags.DEFINE_boolean("test", False, "Score each user's last row, and not the one before.")
SETTINGS = {
    "loss": flags.DEFINE_string("loss", "sampled_softmax", "RecTools' loss."),
    "n_negatives": flags.DEFINE_integer("n_negatives", 16, "For a sampled loss."),
    "n_factors": flags.DEFINE_integer("n_factors", 64, "The width."),
    "n_blocks": flags.DEFINE_integer("n_blocks", 1, "The layers."),
    "session_max_len": flags.DEFINE_integer("session_max_len", 10, "The longest history."),
    "dropout_rate": flags.DEFINE_float("dropout_rate", 0.3, "The dropout."),
    "lr": flags.DEFINE_float("lr", 0.01, "The learning rate."),
}


def main(_) -> None:
    seed_everything(0, verbose=False)
    rows = pd.read_csv(DATA.value, dtype={"item": str}).rename(columns={"user": "user_id", "item": "item_id"})
    rows = rows.assign(weight=1.0, datetime=pd.to_datetime(rows["position"], unit="D"))
    steps = rows.sort_values("position").groupby("user_id").cumcount(ascending=False).reindex(rows.index)
    step = 0 if TEST.value else 1
    train, history, wanted = (
        Dataset.construct(rows[steps >= 2]),
        Dataset.construct(rows[steps > step]),
        rows[steps == step],
    )

    def trainer() -> Trainer:
        return Trainer(
            accelerator="cpu",
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )

    model = SASRecModel(n_heads=1, get_trainer_func=trainer, **{name: flag.value for name, flag in SETTINGS.items()})
    spent, epochs = 0.0, 0
    for seconds in map(float, SECONDS.value):
        while spent < seconds:
            started = time.perf_counter()
            model.fit_partial(train, min_epochs=1, max_epochs=1)
            spent, epochs = spent + time.perf_counter() - started, epochs + 1
        lists = model.recommend(wanted["user_id"], history, k=10, filter_viewed=True, on_unsupported_targets="ignore")
        ranks = lists.merge(wanted, on=["user_id", "item_id"])["rank"]
        ndcg, recall = 100 * (1 / np.log2(ranks + 1)).sum() / len(wanted), 100 * len(ranks) / len(wanted)
        print(f"{spent:.0f} s, {epochs} epochs: nDCG@10 {ndcg:.2f}%, Recall@10 {recall:.2f}%", flush=True)


if __name__ == "__main__":
    app.run(main)
