"""A CPU multiplies float32 as float32 whatever is asked, so only the lowered programs show what a TPU would round."""

import os
import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np

from recjax.compute.precision import to_bfloat16

EVERY_MODEL = """
import sys, recjax
from recjax.pipeline import registry
shop, tiny = recjax.generate_shop(users=20, items=12, reviews=120, rationales=True), sys.argv[1]
small = dict(encoder=tiny, epochs=1, precision="float32", pretrain_epochs=1, pretrain_steps=1, alpha=1, factors=4)
small |= dict(document_words=8, review_words=8, word_dimensions=4, filters=4)
verbs = dict(
    ratings=lambda model: model.predict(shop),
    top_n=lambda model: model.recommend_all(shop["user"][:3], reasons=False),
    rationales=lambda model: model.rank(shop),
    highlights=lambda model: model.highlight(shop),
    opinions=lambda model: model.opinions(shop),
)
for task, folder in registry.TASKS.items():
    for name in folder.MODELS:
        own = {key: value for key, value in small.items() if key != "factors" or "se-" not in name}
        verbs[task](recjax.Recommender.fit(shop, registry.create(task, name, own)))
recjax.encode(shop, tiny, pooling="mean", precision="float32")
"""


def test_rounding_to_bfloat16_equals_numpys():
    # Every upper half, with the lower halves on and around a tie.
    bits = np.arange(2**16, dtype=np.uint32)[:, None] << 16 | np.uint32([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF])
    values = bits.view(np.float32)
    values = np.append(values[~np.isnan(values)], np.float32([np.nan, -np.nan]))
    assert np.array_equal(jax.jit(to_bfloat16)(values), values.astype(jnp.bfloat16), equal_nan=True)


def test_no_float32_product_of_any_model_is_left_to_the_default(tiny, tmp_path):
    subprocess.run([sys.executable, "-c", EVERY_MODEL, tiny], env=os.environ | {"JAX_DUMP_IR_TO": tmp_path}, check=True)
    products = [
        (path.name, line.strip())
        for path in tmp_path.iterdir()
        for line in re.findall(r".*stablehlo\.(?:dot|convolution).*xf32>.*->.*", path.read_text())
    ]
    assert len(products) > 100
    assert [product for product in products if "HIGHEST" not in product[1]] == []
