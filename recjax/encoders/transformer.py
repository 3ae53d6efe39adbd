"""BERT (Devlin et al. 2019) and ALBERT (Lan et al. 2020) as linen modules that share one layer."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from recjax.compute.precision import contraction, int8_product, product

ACTIVATIONS = {
    "gelu": lambda x: 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5)),
    "gelu_new": jax.nn.gelu,
    "gelu_pytorch_tanh": jax.nn.gelu,
    "relu": jax.nn.relu,
}
_initial = nn.initializers.normal(0.02)
# (Φ(x) - 1/2) / x in powers of x², highest first: a minimax fit of GELU on [-4, 4], with Φ held to 0 and 1 at the ends.
_NORMAL_CDF = (2.2588183e-8, -1.58882577e-6, 4.77638582e-5, -8.12187183e-4, 8.7636895e-3, -6.45544088e-2, 0.397870264)


def polynomial_gelu(x: Float[Array, "..."]) -> Float[Array, "..."]:
    """GELU within 0.0002, which is bfloat16's own error at 0.1, in half the time of the error function."""
    near = jnp.clip(x, -4, 4)
    series = jnp.full_like(x, _NORMAL_CDF[0])
    for coefficient in _NORMAL_CDF[1:]:
        series = series * near**2 + coefficient
    return x * (0.5 + near * series)


@dataclasses.dataclass(frozen=True)
class TransformerConfig:
    """An encoder's sizes, under their Hugging Face names. The defaults are BERT-base's."""

    vocab_size: int = 30522
    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    max_position_embeddings: int = 512
    hidden_act: str = "gelu"
    layer_norm_eps: float = 1e-12
    embedding_size: int = 128  # ALBERT only


class EncoderOutput(NamedTuple):
    """What an encoder gives. Under `jit`, only the parts that are used get computed."""

    last_hidden_state: Float[Array, "batch queries hidden"]
    hidden_states: tuple[Float[Array, "batch _ hidden"], ...]
    attentions: tuple[Float[Array, "batch heads _ tokens"], ...]


class Linear(nn.Module):
    """An affine map that multiplies in `dtype` and accumulates in 32 bits."""

    features: int
    dtype: str

    @nn.compact
    def __call__(self, x: Float[Array, "... inputs"]) -> Float[Array, "... features"]:
        kernel = self.param("kernel", _initial, (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        if self.dtype == "int8":
            steps, sums = (self.param(name, nn.initializers.ones, (self.features,)) for name in ("steps", "sums"))
            rows = int8_product(x.reshape(-1, x.shape[-1]), kernel, steps, sums)
        else:
            rows = product(x.reshape(-1, x.shape[-1]), kernel, self.dtype)
        return (rows + bias).reshape(*x.shape[:-1], self.features)


class Layer(nn.Module):
    """Self-attention and a feed-forward block, each followed by a residual sum and a layer norm."""

    config: TransformerConfig
    dtype: str
    fused_attention: Literal["cudnn", "xla"] | None

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "batch tokens hidden"],
        texts: Int[Array, "batch tokens"],
        queries: Int[Array, "batch queries"] | None,
    ) -> tuple[Float[Array, "batch queries hidden"], Float[Array, "batch heads queries tokens"]]:
        config, heads = self.config, self.config.num_attention_heads
        fused = Linear(3 * config.hidden_size, self.dtype, name="query_key_value")(x)
        fused = fused * np.repeat([(config.hidden_size / heads) ** -0.5, 1, 1], config.hidden_size).astype(np.float32)
        # Without the barrier, XLA makes one mask for all layers, as large as the scores of all heads.
        asking, _ = jax.lax.optimization_barrier((texts, jax.lax.stop_gradient(x)))
        query, key, value = fused.reshape(*texts.shape, 3, heads, -1).transpose(2, 0, 3, 1, 4)
        if queries is not None:
            x = jnp.take_along_axis(x, queries[:, :, None], axis=1)
            query = jnp.take_along_axis(query, queries[:, None, :, None], axis=2)
            asking = jnp.take_along_axis(texts, queries, axis=1)

        together = asking[:, None, :, None] == texts[:, None, None, :]
        einsum = functools.partial(contraction, dtype=self.dtype)
        scores = einsum("bhqd,bhkd->bhqk", query, key) + jnp.where(together, 0.0, -1e9)
        weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(-1, keepdims=True)))
        # Dividing after the product touches a head's width per query, and not every key.
        total = weights.sum(-1, keepdims=True)
        if self.fused_attention and queries is None:
            q, k, v = (part.swapaxes(1, 2).astype(jnp.bfloat16) for part in (query, key, value))
            context = jax.nn.dot_product_attention(
                q, k, v, mask=together, scale=1.0, implementation=self.fused_attention
            )
        else:
            context = (einsum("bhqk,bhkd->bhqd", weights, value) / total).swapaxes(1, 2)

        x += Linear(config.hidden_size, self.dtype, name="attention_output")(context.reshape(x.shape).astype(x.dtype))
        x = nn.LayerNorm(config.layer_norm_eps, name="attention_norm")(x)
        rough = config.hidden_act == "gelu" and self.dtype != "float32"
        activation = polynomial_gelu if rough else ACTIVATIONS[config.hidden_act]
        wide = activation(Linear(config.intermediate_size, self.dtype, name="intermediate")(x))
        x += Linear(config.hidden_size, self.dtype, name="output")(wide)
        return nn.LayerNorm(config.layer_norm_eps, name="output_norm")(x), weights / total


class Embeddings(nn.Module):
    """Word and position vectors. A review is one segment, so one segment vector serves."""

    config: TransformerConfig
    width: int

    @nn.compact
    def __call__(self, ids: Int[Array, "batch tokens"], positions: Int[Array, "#batch tokens"]) -> Array:
        words = self.param("words", _initial, (self.config.vocab_size, self.width))
        places = self.param("positions", _initial, (self.config.max_position_embeddings, self.width))
        segment = self.param("segment", _initial, (self.width,))
        summed = jnp.take(words, ids, axis=0) + segment + jnp.take(places, positions, axis=0)
        return nn.LayerNorm(self.config.layer_norm_eps, name="norm")(summed)


class FlaxBertModel(nn.Module):
    """BERT's encoder, and so RoBERTa's, without dropout. `dtype` is the precision of the matrix products.

    With `fused_attention`, attention runs in bfloat16 through that implementation of `jax.nn.dot_product_attention`.
    """

    config: TransformerConfig
    dtype: str = "float32"
    fused_attention: Literal["cudnn", "xla"] | None = None

    @nn.compact
    def __call__(
        self,
        input_ids: Int[Array, "batch tokens"],
        attention_mask: Int[Array, "batch tokens"] | None = None,
        position_ids: Int[Array, "batch tokens"] | None = None,
        queries: Int[Array, "batch queries"] | None = None,
    ) -> EncoderOutput:
        """Encodes rows of tokens.

        A token attends to those with the same value in `attention_mask`. So 1 and 0 mark text and padding as usual,
        and 1, 2, 3, ... with restarting `position_ids` pack several texts into a row. With `queries`, the last layer
        is computed at those places alone.
        """
        texts = jnp.ones_like(input_ids) if attention_mask is None else attention_mask
        x = self.embed(input_ids, jnp.arange(input_ids.shape[1])[None] if position_ids is None else position_ids)
        states, attentions = [x], []
        for depth, layer in enumerate(self.layers(), start=1):
            x, attention = layer(x, texts, queries if depth == self.config.num_hidden_layers else None)
            states.append(x)
            attentions.append(attention)
        return EncoderOutput(x, tuple(states), tuple(attentions))

    @nn.nowrap
    def embed(self, ids: Array, positions: Array) -> Array:
        return Embeddings(self.config, self.config.hidden_size, name="embeddings")(ids, positions)

    @nn.nowrap
    def layers(self) -> Sequence[Layer]:
        # Not scanned: on a CPU, slicing each layer out of stacked weights costs a quarter of the speed.
        names = (f"layer_{depth}" for depth in range(self.config.num_hidden_layers))
        return [Layer(self.config, self.dtype, self.fused_attention, name=name) for name in names]


class FlaxAlbertModel(FlaxBertModel):
    """ALBERT's encoder: narrow embeddings, projected up, and one layer applied again and again."""

    @nn.nowrap
    def embed(self, ids: Array, positions: Array) -> Array:
        narrow = Embeddings(self.config, self.config.embedding_size, name="embeddings")(ids, positions)
        return Linear(self.config.hidden_size, self.dtype, name="projection")(narrow)

    @nn.nowrap
    def layers(self) -> Sequence[Layer]:
        return [Layer(self.config, self.dtype, self.fused_attention, name="layer_0")] * self.config.num_hidden_layers
