"""Ways of marking the telling part of a review, by name."""

from recjax.highlights import attention, textrank, tfidf, verdict
from recjax.highlights.model import Highlighter

MODELS: dict[str, type[Highlighter]] = {
    "verdict": verdict.Verdict,
    "attention": attention.Attention,
    "tfidf": tfidf.Tfidf,
    "textrank": textrank.TextRank,
}
DEFAULT = "verdict"
