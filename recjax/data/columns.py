"""Which column of a table plays which role."""

import dataclasses
import re
from collections.abc import Mapping, Sequence

from recjax.errors import InputError, require

# Best first: Amazon 2023 has both `parent_asin` and `asin`, and only the first is the product.
USUAL_NAMES = {
    "user": "user user_id reviewer_id customer_id author_id member_id client_id uid reviewer customer author "
    "user_name reviewer_name customer_name",
    "item": "item item_id parent_asin asin product_id business_id hotel_id offering_id listing_id movie_id book_id "
    "app_id sku iid product business hotel movie book product_name item_name",
    "rating": "rating overall stars star_rating review_rating review_score overall_rating user_rating ratings score",
    "text": "text review_text review review_body review_content body content comment comments reviews",
    "summary": "summary review_title review_summary review_headline headline title",
    "time": "time timestamp unix_review_time date review_date review_time created_at created",
    "rationales": "rationales",
    "title": "item_title product_title movie_title book_title item_name product_name business_name hotel_name name",
}


def plain(name: object) -> str:
    """A column's name without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


@dataclasses.dataclass(frozen=True)
class Wanted:
    """The columns that a caller reads: the usual names of each role, the names it has settled, the roles it needs."""

    usual: Mapping[str, str]
    settled: Mapping[str, str] = dataclasses.field(default_factory=dict)
    needed: Sequence[str] = ()

    def names(self, role: str) -> list[str]:
        """The plain names that `role` may have, best first."""
        if role in self.settled:
            return [plain(self.settled[role])]
        taken = {plain(name) for name in self.settled.values()}
        return [name for name in map(plain, self.usual[role].split()) if name not in taken]

    def roles_in(self, header: Sequence[object]) -> int:
        """How many roles a row would fill if it were the header."""
        present = set(map(plain, header))
        return sum(not present.isdisjoint(self.names(role)) for role in self.usual)

    def pick(self, header: Sequence[object], source: str) -> dict[str, int]:
        """The place in `header` of each role that it fills."""
        present, places = [plain(name) for name in header], {}
        for role in self.usual:
            name = next((name for name in self.names(role) if name in present), None)
            if name is None:
                if role in self.needed or role in self.settled:
                    raise InputError(self._missing(role, header, source))
                continue
            matches = [place for place, other in enumerate(present) if other == name]
            if role in self.settled:
                matches = [place for place in matches if header[place] == self.settled[role]] or matches
            require(len(matches) == 1, f"{source} has {len(matches)} columns named {header[matches[0]]!r}. Rename one.")
            places[role] = matches[0]
        return places

    def _missing(self, role: str, header: Sequence[object], source: str) -> str:
        listed = ", ".join(repr(str(name)[:40]) for name in header[:30])
        if role in self.settled:
            return f"{source} has no column {self.settled[role]!r}. Its columns are: {listed}."
        flag = f", or point to it with --{role}_column" if role in USUAL_NAMES else ""
        return f"{source} has no {role} column. Its columns are: {listed}. Name that column {role!r}{flag}."
