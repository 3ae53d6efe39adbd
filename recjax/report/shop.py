"""What the report's pages show of the shop as a whole."""

import itertools

import numpy as np

from recjax.answers import trends
from recjax.answers.complaints import LOW_RATING, Complaints
from recjax.report.quality import quality
from recjax.report.views import View, Views, date, number

LEADERS = 5  # the length of each list on the first page

_COMMONEST, _COMPLAINTS, _ITEMS_PER_COMPLAINT, _MOST_RISES = 6, 18, 25, 100
_FEWEST_RATINGS, _PRIOR_RATINGS = 3, 5


def shop_view(views: Views, complaints: Complaints) -> View:
    """The figures of the first page, what the table has, and how good the model is."""
    model = views.model
    rows, names = model.rows, model.prepared.reasoner.tallies.names
    ratings, dates = rows.rated().ratings, rows.times[~np.isnan(rows.times)] if rows.dated else []
    has_text, reviews = "text" in model.reviews or "rationales" in model.reviews, int(views.is_review.sum())
    noun = "review" if has_text else "rating" if len(ratings) else "interaction"
    commonest = {
        name: [
            {"aspect": names[aspect], "count": int(complaints.totals[tone][aspect])}
            for aspect in complaints.commonest(tone)[:_COMMONEST]
        ]
        for name, tone in (("praised", 1), ("blamed", -1))
    }
    return {
        "customers": len(views.customers),
        "items": len(views.items),
        "events": len(rows),
        "reviews": reviews,
        "nouns": {"review": noun, "event": noun if reviews == len(rows) else "interaction"},
        "dates": [date(np.min(dates)), date(np.max(dates))] if len(dates) else None,
        "scale": rows.scale and [rows.scale.low, rows.scale.high],
        "rating": number(ratings.mean(dtype=float)) if len(ratings) else None,
        "ratings": views.histogram(ratings),
        "titled": "title" in model.reviews,
        "has_text": has_text,
        "makes_lists": views.makes_lists,
        **commonest,
        **_best_and_worst(views),
        "busiest_items": list(map(views.item_entry, views.items.by_activity[:LEADERS].tolist())),
        "busiest_customers": list(map(views.customer_entry, views.customers.by_activity[:LEADERS].tolist())),
        "quality": quality(model),
    }


def complaints_view(views: Views, complaints: Complaints) -> View:
    """The commonest complaints with the items that draw them, and the items that are getting worse."""
    names, worsening = views.model.prepared.reasoner.tallies.names, complaints.worsening()

    def blamed(aspect: int) -> View:
        items = itertools.islice(complaints.items(aspect), _ITEMS_PER_COMPLAINT)
        return {
            "aspect": names[aspect],
            "count": int(complaints.totals[-1][aspect]),
            "items": [
                {"item": views.item_name(item), "reviewers": reviewers} | views.counts(tally)
                for item, tally, reviewers in items
            ],
        }

    def worse(rise: trends.Rise) -> View:
        return {
            "item": views.item_name(rise.item),
            "aspect": None if rise.sign == LOW_RATING else names[rise.sign],
            "since": date(rise.since),
            "recent": [rise.recent, rise.recent_total],
            "earlier": [rise.earlier, rise.earlier_total],
        }

    return {
        "aspects": list(map(blamed, complaints.commonest(-1)[:_COMPLAINTS])),
        "worsening": worsening
        and {
            "rises": list(map(worse, worsening.rises[:_MOST_RISES])),
            "near_misses": list(map(worse, worsening.near_misses)),
            "tested": worsening.items_tested,
            "liked_from": views.model.rows.scale and views.model.rows.liked_from,
            "false_discovery_rate": trends.FALSE_DISCOVERY_RATE,
        },
    }


def _best_and_worst(views: Views) -> View:
    """By means shrunk toward the shop's, so that three ratings do not outrank three hundred."""
    items = views.items
    among = np.flatnonzero(items.rated >= _FEWEST_RATINGS)
    if not len(among):
        return {"best": [], "worst": []}
    counts, means = items.rated[among], items.mean_ratings[among]
    leads = (means - np.average(means, weights=counts)) * counts / (counts + _PRIOR_RATINGS)
    order = np.argsort(leads, kind="stable")
    ends = {"best": order[leads[order] > 0][::-1], "worst": order[leads[order] < 0]}
    return {name: list(map(views.item_entry, among[each[:LEADERS]].tolist())) for name, each in ends.items()}
