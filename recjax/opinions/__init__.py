"""Models that find what each clause of a review praises or complains of, by name."""

from recjax.opinions import aspects
from recjax.opinions.model import OpinionModel

MODELS: dict[str, type[OpinionModel]] = {"aspects": aspects.Aspects}
DEFAULT = "aspects"
