"""Models that rank rationales, by name."""

from recjax.rationales import bper, bper_plus, counts, gated, pitf, rand, se_bper, se_bper_plus
from recjax.rationales.model import RationaleModel

MODELS: dict[str, type[RationaleModel]] = {
    "rand": rand.Rand,
    "counts": counts.Counts,
    "gated": gated.Gated,
    "pitf": pitf.Pitf,
    "bper": bper.Bper,
    "bper+": bper_plus.BperPlus,
    "bper-large": bper.BperLarge,
    "se-bper": se_bper.SeBper,
    "se-bper+": se_bper_plus.SeBperPlus,
}
DEFAULT = "gated"
BASELINES = ("counts",)
