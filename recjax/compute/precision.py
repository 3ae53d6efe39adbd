"""Matrix products in a stated precision. Left to itself, a GPU or a TPU rounds float32 factors to 10 or 7 bits."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int8

from recjax.compute import devices
from recjax.errors import require_choice

Dense = functools.partial(nn.Dense, precision="highest")
matmul = functools.partial(jnp.matmul, precision="highest")


def resolve(precision: str | None) -> str:
    """`precision`, or for None bfloat16 where the hardware has it and float32 elsewhere."""
    chosen = precision or ("bfloat16" if devices.has_bfloat16() else "float32")
    require_choice("precision", chosen, ("float32", "bfloat16"))
    return chosen


def product(
    a: Float[Array, "rows inner"], b: Float[Array, "inner columns"], dtype: str
) -> Float[Array, "rows columns"]:
    """a @ b in float32, with its factors in `dtype`."""
    return matmul(a, b) if dtype == "float32" else _half_product(a, b)


def contraction(axes: str, a: Array, b: Array, dtype: str) -> Array:
    """`jnp.einsum` in float32, with its factors in `dtype`. int8 is for weights, so here it means the default."""
    if resolve(None if dtype == "int8" else dtype) == "float32":
        return jnp.einsum(axes, a, b, precision="highest")
    return jnp.einsum(axes, a.astype(jnp.bfloat16), b.astype(jnp.bfloat16), preferred_element_type=jnp.float32)


def quantized(kernel: Float[np.ndarray, "inner columns"]) -> dict[str, np.ndarray]:
    """`kernel` in int8, with the size of a step in each column and each column's sum."""
    steps = np.maximum(np.abs(kernel).max(0), 1e-12) / 127
    levels = np.rint(kernel / steps)
    return {"kernel": levels.astype(np.int8, order="C"), "steps": steps, "sums": levels.sum(0) * steps}


def int8_product(
    a: Float[Array, "rows inner"],
    kernel: Int8[Array, "inner columns"],
    steps: Float[Array, " columns"],
    sums: Float[Array, " columns"],
) -> Float[Array, "rows columns"]:
    """a @ a `quantized` kernel. Each row of a is rounded to 255 levels between its own least and greatest value."""
    low, high = a.min(1, keepdims=True), a.max(1, keepdims=True)
    step = jnp.maximum(high - low, 1e-12) / 254
    # 0 is one of the levels, because most of a GELU's values are next to it.
    middle = jnp.rint((high + low) / 2 / step)
    levels = jnp.clip(jnp.rint(a * (1 / step)) - middle, -128, 127).astype(jnp.int8)
    return (jnp.dot(levels, kernel, preferred_element_type=jnp.int32) * steps + middle * sums) * step


@jax.custom_vjp
def _half_product(a: Float[Array, "rows inner"], b: Float[Array, "inner columns"]) -> Float[Array, "rows columns"]:
    """a @ b in bfloat16, summed in float32. JAX's own rule would do the backward products in float32."""
    return jnp.dot(to_bfloat16(a), to_bfloat16(b), preferred_element_type=jnp.float32)


def to_bfloat16(x: Array) -> Array:
    """`x.astype(bfloat16)`, without a gradient.

    On a CPU, XLA's own conversion keeps the loop that it ends, such as a GELU, to a third of its speed. Integer
    arithmetic rounds in the same way, to the nearest and then to the even.
    """

    def by_bits(x: Array) -> Array:
        bits = jax.lax.bitcast_convert_type(x, jnp.uint32)
        upper = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
        return jax.lax.bitcast_convert_type(upper.astype(jnp.uint16), jnp.bfloat16)

    if x.dtype != jnp.float32:
        return x.astype(jnp.bfloat16)
    return jax.lax.platform_dependent(x, cpu=by_bits, default=lambda x: x.astype(jnp.bfloat16))


def _half_product_backward(operands: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    a, b = operands
    return _half_product(cotangent, b.T).astype(a.dtype), _half_product(a.T, cotangent).astype(b.dtype)


_half_product.defvjp(lambda a, b: (_half_product(a, b), (a, b)), _half_product_backward)
