"""The report as one HTML file that works offline."""

import base64
import gzip
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import orjson

from recjax.errors import require_at_least, whole_number
from recjax.io.files import PathLike, require_output_file, write_text
from recjax.io.reader import read_ids
from recjax.progress import log
from recjax.recommender import Recommender
from recjax.report.contents import contents
from recjax.report.shell import report_shell
from recjax.report.views import Views

_UNKNOWN_NAMED = 5


def write_report(
    model: Recommender,
    path: PathLike,
    users: Any = None,
    *,
    user: str | None = None,
    k: int = 5,
    most_users: int | None = None,
    most_items: int | None = None,
    columns: Mapping[str, str] | None = None,
) -> None:
    """Writes a page that holds review text and user ids. A small shop is in it whole.

    It has a list of k items for `user` and each of `users`, or else for `most_users` who range from the most active to
    the least. The `most_items` most reviewed items have a full page, and every other item that is shown a brief one.
    """
    path, k = Path(path).expanduser(), whole_number("k", k)
    require_output_file(path, ".html")
    require_at_least(1, most_users=most_users, most_items=most_items)
    views, names = Views(model), None
    if user is not None or users is not None:
        tables = [each for each in (None if user is None else [user], users) if each is not None]
        names = list(dict.fromkeys(name for each in tables for name in read_ids(each, "user", columns, model.reviews)))
        _point_out_unknown(views, names)
    held = contents(views, names, k, most_users, most_items)
    # The first page can be drawn from the plain part while the browser unpacks the rest.
    first = {
        "shop": held.shop,
        "held": {
            "customers": [page["id"] for page in held.customers],
            "known": sum(page["known"] for page in held.customers),
            "items": len(held.items),
            "events": len(held.reviews),
        },
        "opens_on": views.customers.alias_of(names[0]) if names and user is not None else None,
    }
    rest = held._asdict() | {"shop": None, "reviews": [each | {"item": each["item"]["id"]} for each in held.reviews]}
    packed = base64.b64encode(gzip.compress(orjson.dumps(rest), 6, mtime=0)).decode()
    write_text(path, report_shell("file").render(first=first, packed=packed))
    if names is None and (len(held.customers) < len(views.customers) or len(held.reviews) < len(model.rows)):
        log.info(
            "The report holds %s users and %s rows. `recjax serve` shows all, and --user or --users chooses others.",
            f"{len(held.customers):,} of {len(views.customers):,}",
            f"{len(held.reviews):,} of {len(model.rows):,}",
        )


def _point_out_unknown(views: Views, names: Sequence[str]) -> None:
    if unknown := [views.customers.alias_of(name) for name in names if views.customers.find(name) is None]:
        more = f" and {len(unknown) - _UNKNOWN_NAMED:,} more" if len(unknown) > _UNKNOWN_NAMED else ""
        log.warning("Not in the model, and marked as unknown: %s%s.", ", ".join(unknown[:_UNKNOWN_NAMED]), more)
