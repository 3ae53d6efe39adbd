"""SE-BPER+: SE-BPER from an encoder that was first tuned to rank rationales (Xu et al. 2022, Eq. 13 and 14)."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from recjax.compute.precision import Dense
from recjax.compute.ragged import Ragged
from recjax.data.rows import SIDES, Rows
from recjax.encoders.tuning import encode_distinct, token_table
from recjax.errors import require_at_least, require_choice
from recjax.io.files import cache_folder
from recjax.progress import log
from recjax.rationales.model import bpr_loss, mentions, triples
from recjax.rationales.se_bper import SeBper, Vectors, mean_vectors
from recjax.training import loop
from recjax.training.checkpoints import fingerprint, kept
from recjax.training.model import Schedule
from recjax.training.sampling import contains


class PretrainingHead(nn.Module):
    """f(p_u, q_i, e), one linear layer.

    The "linear" head is Eq. 14, on [p; q; e]. In a difference of two rationales its p and q cancel. The "product"
    head works on [p ⊙ e; q ⊙ e; e], where they do not.
    """

    kind: str = "linear"

    @nn.compact
    def __call__(
        self,
        user: Float[Array, "batch hidden"],
        item: Float[Array, "batch hidden"],
        rationales: Float[Array, "batch candidates hidden"],
    ) -> Float[Array, "batch candidates"]:
        partner = rationales if self.kind == "product" else jnp.ones_like(rationales)
        return Dense(1)(jnp.concatenate([user[:, None] * partner, item[:, None] * partner, rationales], -1))[..., 0]


@dataclasses.dataclass(frozen=True)
class SeBperPlus(SeBper):
    """SE-BPER+. A pretraining epoch is `pretrain_steps` batches at most; 0 lifts that limit."""

    pretrain_head: str = "linear"
    pretrain_epochs: int = 3
    pretrain_steps: int = 500
    pretrain_batch_size: int = 32
    pretrain_negatives: int = 16
    encoder_learning_rate: float = 5e-6
    head_learning_rate: float = 1e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("pretrain_head", self.pretrain_head, ("linear", "product"))
        require_at_least(1, pretrain_epochs=self.pretrain_epochs, pretrain_negatives=self.pretrain_negatives)
        require_at_least(1, pretrain_batch_size=self.pretrain_batch_size)

    def rationale_vectors(self, train: Rows, seed: int) -> Vectors:
        """e_[CLS] after pretraining. They are cached, so that a search over the later settings pretrains once."""
        encoder, settings = self.text_encoder(), self._pretraining_settings()
        description = f"{settings} {seed} {encoder.files.revision} {encoder.dtype} {list(train.phrases)}"

        def pretrain() -> dict[str, Vectors]:
            trained = loop.train(self.pretraining(train), settings, seed)
            losses = ", ".join(f"{epoch.loss:.4f}" for epoch in trained.history)
            log.info("Pretraining took %.0f s. Its loss in each epoch: %s.", trained.history[-1].seconds, losses)
            return {"vectors": encoder.encode_with(trained.params["encoder"], train.phrases)}

        return kept(
            cache_folder("pretrained") / f"{fingerprint(description, triples(train), type(self))}.npz", pretrain
        )["vectors"]

    def _pretraining_settings(self) -> Schedule:
        """This model with every setting that pretraining does not use at its default."""
        names = ("encoder", "max_tokens", "pooling", "precision", "encoder_learning_rate")
        used = {name: value for name, value in vars(self).items() if name in names or name.startswith("pretrain_")}
        loops: dict[str, Any] = {"epochs": self.pretrain_epochs, "batch_size": self.pretrain_batch_size}
        return SeBperPlus(learning_rate=self.head_learning_rate, **used | loops)

    def pretraining(self, train: Rows) -> loop.Task:
        """Eq. 13, with the log-sigmoid of each difference, which bounds it.

        A batch shares one uniform draw of rationales, so few texts need encoding. Each triple's negatives are those
        of the draw that neither its user nor its item has.
        """
        encoder, head, examples = self.text_encoder(), PretrainingHead(self.pretrain_head), triples(train)
        module = encoder.tunable()
        fixed: dict[str, Any] = {side: Ragged.of_columns(history) for side, history in mentions(train).items()}
        fixed |= {"triples": examples, "tokens": token_table(encoder, train.phrases)}

        def data_from(vectors: Vectors) -> PyTree:
            return fixed | {"means": mean_vectors(train, vectors)}

        def init(key: Array) -> PyTree:
            blank = np.zeros((1, module.config.hidden_size))
            return {"encoder": encoder.files.params(), "head": head.init(key, blank, blank, blank[None])["params"]}

        def draw(data: PyTree, numbers: Array, key: Array) -> loop.Batch:
            batch = {name: column[numbers] for name, column in data["triples"].items()}
            shared = jax.random.randint(key, (self.pretrain_negatives,), 0, len(train.phrases))
            negatives = jnp.tile(shared, (len(numbers), 1))
            by_user, by_item = (contains(data[side], batch[side], negatives) for side in SIDES)
            candidates = jnp.concatenate([batch["rationale"][:, None], negatives], axis=1)
            return batch | {"candidates": candidates, "real": ~(by_user | by_item)}

        def loss(params: PyTree, data: PyTree, batch: loop.Batch) -> Array:
            most = len(batch["candidates"]) + self.pretrain_negatives
            vectors = encode_distinct(
                module, params["encoder"], data["tokens"], batch["candidates"], most, self.pooling
            )
            means = (data["means"][side][batch[side]] for side in SIDES)
            scores: Any = head.apply({"params": params["head"]}, *means, vectors)
            return bpr_loss(scores, where=batch["real"]) / self.pretrain_negatives

        return loop.Task(
            len(examples["row"]),
            data_from(encoder.encode(train.phrases).vectors),
            init,
            draw,
            loss,
            rates={"encoder": self.encoder_learning_rate},
            refresh=lambda params: data_from(encoder.encode_with(params["encoder"], train.phrases)),
            steps_per_epoch=self.pretrain_steps,
        )
