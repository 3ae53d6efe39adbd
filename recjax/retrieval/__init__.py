"""Models that make top-N lists, by name."""

from recjax.retrieval import blend, ease, popularity
from recjax.retrieval.model import RetrievalModel
from recjax.retrieval.next_item.model import NextItem

MODELS: dict[str, type[RetrievalModel]] = {
    "popularity": popularity.Popularity,
    "ease": ease.Ease,
    "blend": blend.Blend,
    "next-item": NextItem,
}
DEFAULT = "next-item"
BASELINES = ("popularity",)
