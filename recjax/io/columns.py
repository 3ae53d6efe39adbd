"""Which role a column's name suggests."""

import dataclasses
import functools
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_LONGEST_NAME, _MOST_WORDS = 80, 6


class Names(NamedTuple):
    """The names of one role.

    Attributes:
        patterns: Regular expressions over a name's words, best first. In them "_" stands for an optional space, and
            a leading "~" for any words before.
        never: Words that rule a name out, as "average" does for a rating.
    """

    patterns: Sequence[str]
    never: str = ""


_WHO = "user reviewer customer author member client buyer shopper reader critic rater player listener visitor guest"
_WHO += " profile account person"
_WHAT = "item product business hotel offering listing movie film book app game beer wine recipe restaurant place"
_WHAT += " gmap venue anime course article clothing drug video joke song track album artist"
_ANY_WHO, _ANY_WHAT = (f"({'|'.join(words.split())})" for words in (_WHO, _WHAT))
_ID = "(id|uuid|uid|key|code|number|no)"
_OWN = "((reviews?|comment|my|your|user|customer|reviewer)_)?"
_STARS = "(ratings?|stars?|score|overall|grade)"
_NOT_THE_REVIEW = "reply replies replied response answer seller vendor owner merchant developer"

E_MAIL = "~e_mail(_address)?"
ITEM_NAME = f"{_ANY_WHAT}_(name|title)"
COUNT = "((play|listen|view|click|purchase|watch|order)_counts?|plays|listens|views|clicks|count|quantity|qty|weight)"

REVIEW_NAMES = {
    "user": Names(
        [
            "user",
            *(f"{who}_id" for who in _WHO.split()),
            "uid",
            f"~{_ANY_WHO}_(unique_|steam_)?{_ID}",
            "steam_id",
            E_MAIL,
            *(f"{_OWN}{who}s?" for who in _WHO.split()),
            *(f"~{who}_(display_|full_)?name" for who in _WHO.split()),
            "~(display|nick|screen)_name",
        ],
        f"{_NOT_THE_REVIEW} book store shop support",
    ),
    # Amazon 2023 has both `parent_asin` and `asin`, and only the first is the product.
    "item": Names(
        [
            *"item item_id parent_asin asin".split(),
            *(f"{what}_id" for what in _WHAT.split()),
            "sku",
            "iid",
            *(f"~{what}_{_ID}" for what in _WHAT.split()),
            f"{_ANY_WHAT}_(handle|slug)",
            "~(asins?|sku|isbn(_1[03])?|ean|upc|gtin|stock_code|imdb(_id)?|handle)",
            *_WHAT.split(),
            f"{_ANY_WHAT}_(url|link)",
            ITEM_NAME,
        ],
        "user author reviewer order twitter related similar",
    ),
    "rating": Names(
        [
            *"rating overall stars star_rating review_rating review_score overall_rating user_rating".split(),
            "ratings",
            "score",
            f"{_OWN}(overall_)?(star_)?{_STARS}(_(value|overall|given|out of|of|\\d+|to))*",
            f"{_ANY_WHAT}_{_STARS}|rate|bewertung|sterne|nota|puntuaci[oó]n|valoraci[oó]n|voto|beoordeling",
            "~(recommend(ed|s|ation)?|voted_up|thumbs_up|liked?|fresh)(_ind)?",
            f"{_OWN}(sentiment|verdict|label|polarity)",
        ],
        "average avg mean count total num helpful weighted predicted",
    ),
    "text": Names(
        [
            *"text review_text review review_body review_content body content comment comments reviews".split(),
            f"{_OWN}(comment_)?(text|body|content|message|comments?|review|feedback)",
            "~(text|body|content|message|comments?|review|feedback|quote|opinion)",
        ],
        f"{_NOT_THE_REVIEW} num count total n at per product item",
    ),
    "summary": Names(
        [
            *"summary review_title review_summary review_headline headline".split(),
            "(reviews?|comment)_(comment_)?(title|summary|headline|heading|subject)",
            "title",
        ]
    ),
    "time": Names(
        [
            *"time timestamp unix_review_time date review_date review_time created_at created".split(),
            f"{_OWN}(timestamp|time|date|datetime|created|posted|published|submitted)(_(created|at|on|utc|gmt|ms))*",
            "at|ts|~(timestamp|time|date|datetime)(_(utc|gmt|added|posted|published|submitted))?",
            "position|sequence|seq|step",
        ],
        f"{_NOT_THE_REVIEW} release birth play delivery shipping cook prep signup publication",
    ),
    "rationales": Names(["rationales"]),
    "weight": Names([COUNT, "hours(_played)?|play_time(_forever)?"]),
    "title": Names([ITEM_NAME, "name"]),
    "categories": Names([f"({_ANY_WHAT}_|site_)?(categor(y|ies)|genres?)(_(name|lv1))?"]),
    "description": Names([f"{_ANY_WHAT}_description"]),
}
ITEM_NAMES = {
    "item": Names([*REVIEW_NAMES["item"].patterns[:-1], "id"], REVIEW_NAMES["item"].never),
    "title": Names(["title", *REVIEW_NAMES["title"].patterns]),
    "categories": Names([*REVIEW_NAMES["categories"].patterns, "main_cat(egory)?", "class", "tags"]),
    "description": Names([f"({_ANY_WHAT}_)?(description|desc|overview|synopsis)"]),
}


@functools.lru_cache(maxsize=4096, typed=True)
def plain(name: object) -> str:
    """A column's name without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


@functools.lru_cache(maxsize=4096)
def words_in(name: str) -> str:
    """The words of a name, joined by spaces: "reviews.doRecommend" gives "reviews do recommend"."""
    untyped = re.sub(r":(token|float)(_seq)?$", "", name.strip()[:_LONGEST_NAME])  # as RecBole writes them
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", untyped))).casefold()


def matches(pattern: str, name: str) -> bool:
    return bool(_compiled((pattern,)).fullmatch(words_in(name)))


@functools.cache
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    spelled = (pattern.replace("_", " ?").replace("~", "(?:.* )?") for pattern in patterns)
    return re.compile("|".join(f"(?P<rank{rank}>{pattern})" for rank, pattern in enumerate(spelled)))


@dataclasses.dataclass(frozen=True)
class Wanted:
    """The columns that a caller reads.

    Attributes:
        names: The names of each role to read.
        needed: The roles that must have a column.
        settled: The user's own names for some roles. "none" means that the role has no column.
        remembered: The names that a model was trained with. They go first where a table has them.
    """

    names: Mapping[str, Names]
    needed: Sequence[str] = ()
    settled: Mapping[str, str] = dataclasses.field(default_factory=dict)
    remembered: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def rank(self, role: str, name: str) -> int | None:
        """How well `name` suits `role`, the lower the better. None if it does not."""
        for rank, given in ((-3, self.settled), (-2, self.remembered)):
            if role in given and plain(given[role]) == plain(name):
                return rank
        patterns, never = self.names[role]
        words = words_in(name)
        match = _compiled(tuple(patterns)).fullmatch(words)
        if match is None or words.count(" ") >= _MOST_WORDS or not set(never.split()).isdisjoint(words.split()):
            return None
        return int(str(match.lastgroup).removeprefix("rank"))

    def roles_in(self, row: Sequence[object]) -> int:
        """How many roles a row would fill if it were the header."""
        given = {plain(name) for name in (*self.settled.values(), *self.remembered.values())}
        roles = [_compiled(tuple(names.patterns)) for names in self.names.values()]
        names = [name for name in map(str, row[:200]) if len(name) <= _LONGEST_NAME]
        names = [
            name for name in names if plain(name) in given or any(role.fullmatch(words_in(name)) for role in roles)
        ]
        return sum(any(self.rank(role, name) is not None for name in names) for role in self.names)
