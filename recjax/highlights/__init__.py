"""Ways of marking the telling part of a review, by name."""

from recjax.highlights import attention, textrank, tfidf
from recjax.highlights.model import Highlighter

MODELS: dict[str, type[Highlighter]] = {
    "attention": attention.Attention,
    "tfidf": tfidf.Tfidf,
    "textrank": textrank.TextRank,
}
DEFAULT = "attention"
