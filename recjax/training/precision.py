"""Matrix products in the precision that the hardware is fastest at."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from recjax.errors import require_choice
from recjax.training import devices


def resolve(precision: str | None) -> str:
    """`precision`, or for None bfloat16 where the hardware has it and float32 elsewhere."""
    chosen = precision or ("bfloat16" if devices.has_bfloat16() else "float32")
    require_choice("precision", chosen, ("float32", "bfloat16"))
    return chosen


def product(
    a: Float[Array, "rows inner"], b: Float[Array, "inner columns"], dtype: str
) -> Float[Array, "rows columns"]:
    """a @ b in float32, with its factors in `dtype`."""
    # "highest" keeps a GPU or a TPU from rounding float32 factors.
    return jnp.dot(a, b, precision="highest") if dtype == "float32" else _half_product(a, b)


@jax.custom_vjp
def _half_product(a: Float[Array, "rows inner"], b: Float[Array, "inner columns"]) -> Float[Array, "rows columns"]:
    """a @ b in bfloat16, summed in float32. JAX's own rule would do the backward products in float32."""
    return jnp.dot(a.astype(jnp.bfloat16), b.astype(jnp.bfloat16), preferred_element_type=jnp.float32)


def _half_product_backward(operands: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    a, b = operands
    return _half_product(cotangent, b.T).astype(a.dtype), _half_product(a.T, cotangent).astype(b.dtype)


_half_product.defvjp(lambda a, b: (_half_product(a, b), (a, b)), _half_product_backward)
