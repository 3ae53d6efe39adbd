"""The quirks of known exports, in one table. What a column's name and content tell by themselves needs no entry."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from recjax.data.scale import RatingScale
from recjax.io.columns import plain


class Export(NamedTuple):
    """One kind of file.

    Attributes:
        signature: The columns by which it is known.
        columns: Each role's column, where names mislead. None means that the file has no such column.
        scale: Its rating scale. A 0 below that means "not rated".
        guests: Further user ids that stand for many people.
        skip: For a column, the values that mark a row as spam or as not for show.
        replies: A column that is not 0 where a row answers a review and is none itself.
        category_separator: What parts an item's categories.
    """

    name: str
    signature: Sequence[str]
    columns: Mapping[str, str | None] = {}
    scale: RatingScale | None = None
    guests: Sequence[str] = ()
    skip: Mapping[str, Sequence[str]] = {}
    replies: str | None = None
    category_separator: str | None = None


_FIVE_STARS = RatingScale(1, 5)
_HIDDEN = ("spam", "trash", "rejected", "unpublished", "hidden")

EXPORTS = (
    Export(
        "WooCommerce",
        ["comment_post_ID"],
        {"item": "comment_post_ID", "text": "comment_content", "time": "comment_date_gmt"},
        _FIVE_STARS,
        guests=["0"],
        skip={"comment_approved": ["0", "post-trashed", *_HIDDEN]},
        replies="comment_parent",
    ),
    Export("Shopify Product Reviews", ["product_handle", "state"], scale=_FIVE_STARS, skip={"state": _HIDDEN}),
    Export("Judge.me", ["curated"], scale=_FIVE_STARS, skip={"curated": ["spam"]}),
    Export("Yotpo", ["review_score", "published"], skip={"published": ["false"]}),
    Export("Loox, Stamped and other moderated reviews", ["status"], skip={"status": _HIDDEN}),
    Export(
        "Goodreads, one reader's library",
        ["Book Id", "My Rating"],
        {"user": None, "title": "Title", "summary": None, "time": "Date Added"},
        _FIVE_STARS,
    ),
    Export("Goodreads, reviews", ["book_id", "review_id", "n_votes"], {"time": "date_added"}, _FIVE_STARS),
    Export("Goodreads, shelves", ["book_id", "is_read"], scale=_FIVE_STARS),
    Export("Book-Crossing", ["ISBN", "Book-Rating"], {"rating": "Book-Rating"}, RatingScale(1, 10)),
    Export("Steam, from its API", ["author.steamid"], {"time": "timestamp_created"}),
    Export("Steam, from the McAuley Lab", ["username", "hours", "products"], {"user": "username"}),
    Export("Google Play", ["userName", "thumbsUpCount"], {"time": "at"}, _FIVE_STARS),
    Export("RecBole", ["item_id:token"], category_separator=" "),
    Export("Olist", ["customer_unique_id"], {"user": "customer_unique_id"}),
    Export("Datafiniti", ["id", "reviews.rating"], {"item": "id", "title": "name"}),
    Export("Rotten Tomatoes", ["critic", "rtid"], {"item": "rtid", "title": "title", "summary": None}),
)


def export_of(header: Sequence[str]) -> Export:
    """The quirks of all the exports whose signature `header` has, as one."""
    present = set(map(plain, header))
    found = [export for export in EXPORTS if present.issuperset(map(plain, export.signature))]
    return Export(
        ", ".join(export.name for export in found),
        (),
        {role: name for export in found for role, name in export.columns.items()},
        next((export.scale for export in found if export.scale), None),
        [guest for export in found for guest in export.guests],
        {name: values for export in found for name, values in export.skip.items()},
        next((export.replies for export in found if export.replies), None),
        next((export.category_separator for export in found if export.category_separator), None),
    )
