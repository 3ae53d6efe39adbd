"""Models that make top-N lists, by name."""

from recjax.retrieval import ease, popularity
from recjax.retrieval.model import RetrievalModel

MODELS: dict[str, type[RetrievalModel]] = {
    "popularity": popularity.Popularity,
    "ease": ease.Ease,
}
DEFAULT = "ease"
BASELINES = ("popularity",)
