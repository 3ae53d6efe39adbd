"""Models that make top-N lists, by name."""

from recjax.retrieval import blend, ease, popularity
from recjax.retrieval.model import RetrievalModel

MODELS: dict[str, type[RetrievalModel]] = {
    "popularity": popularity.Popularity,
    "ease": ease.Ease,
    "blend": blend.Blend,
}
DEFAULT = "blend"
BASELINES = ("popularity",)
