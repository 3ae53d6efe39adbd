"""A generated shop with planted tastes, for the demo, the tests and large benchmarks."""

import random
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from jaxtyping import Bool, Float

from recjax.data import shop_words as words
from recjax.data import times
from recjax.data.items import Items
from recjax.data.reviews import Reviews
from recjax.data.scale import RatingScale
from recjax.errors import require_at_least

_ASPECTS = len(words.DEPARTMENTS[0].aspects)
_MENTIONS = 3
_BUILD, _FAULTY_BELOW, _FAILURES = 1, -0.6, 0.5
_FIRST_SECOND = 1_600_000_000


class Planted(NamedTuple):
    """What a shop's reviews are made from. Aspects are in the order of `shop_words`, and begin with price and build.

    Attributes:
        cares: Each user's share of interest in each aspect.
        quality: How good each item is in each aspect. Above 0, most reviewers praise it.
        faulty: The items that many reviewers report to have failed.
    """

    cares: Float[np.ndarray, "users aspects"]
    quality: Float[np.ndarray, "items aspects"]
    faulty: Bool[np.ndarray, " items"]


def plant(generator: np.random.Generator, users: int, items: int) -> Planted:
    cares = generator.dirichlet(np.full(_ASPECTS, 0.5), users)
    quality = generator.normal(0.3, 0.8, (items, _ASPECTS)) + generator.normal(0, 0.5, (items, 1))
    return Planted(cares, quality, quality[:, _BUILD] < _FAULTY_BELOW)


def generate_shop(
    users: int = 300, items: int = 80, reviews: int = 3000, seed: int = 0, rationales: bool = False
) -> Reviews:
    """Up to `reviews` invented reviews, no pair twice.

    Each user shops mostly in one department and cares about some aspects more than others; each item is good or bad
    in each aspect. A rating follows the item's quality in what the user cares about, and the text speaks of those
    aspects, and at times of a fault, a rival or the delivery.
    With `rationales`, the planted phrases come as a column too.
    """
    require_at_least(1, users=users, items=items, reviews=reviews)
    generator, departments = np.random.default_rng(seed), len(words.DEPARTMENTS)
    cares, quality, faulty = plant(generator, users, items)
    generosity, favourite = generator.normal(0, 0.4, users), generator.integers(departments, size=users)

    draws = 2 * reviews
    user = generator.integers(users, size=draws)
    department = np.where(generator.random(draws) < 0.85, favourite[user], generator.integers(departments, size=draws))
    shelf = (generator.random(draws) ** 1.5 * -(-items // departments)).astype(int)
    item = (shelf * departments + department) % items
    kept = np.sort(np.unique(user * items + item, return_index=True)[1])[:reviews]
    user, item = user[kept], item[kept]

    felt = quality[item] + generator.normal(0, 0.25, (len(kept), _ASPECTS))
    liking = 3.5 + generosity[user] + 1.2 * (cares[user] * felt).sum(1) + generator.normal(0, 0.3, len(kept))
    ratings = np.clip(np.rint(liking), 1, 5).astype(int)
    mentioned = np.argsort(-np.log(cares[user] + 1e-9) - generator.gumbel(size=felt.shape), axis=1)[:, :_MENTIONS]
    pleased = np.take_along_axis(felt, mentioned, axis=1) > 0

    writer = random.Random(seed)
    failed = faulty[item] & (ratings <= 3) & (generator.random(len(kept)) < _FAILURES)
    facts = zip(*(column.tolist() for column in (item, ratings, mentioned, pleased, failed)), strict=True)
    texts, phrases = zip(*(_write(writer, *fact) for fact in facts), strict=True)
    string, shelved = pa.large_string(), range(items)
    ids = pa.array([f"{_product(number)}-{number:02}" for number in shelved], string)
    titles = [f"{_product(number).replace('-', ' ').capitalize()} No. {number}" for number in shelved]
    table = {
        "user": pa.array([f"customer-{number:03}" for number in user.tolist()], string),
        "item": ids.take(item),
        "rating": pa.array(ratings, pa.float64()),
        "text": pa.array(texts, string),
        "time": pa.array(1000 * (_FIRST_SECOND + 60 * np.arange(len(kept))), times.DATE),
    }
    if rationales:
        table["rationales"] = pa.array(phrases, pa.large_list(string))
    catalogue = Items.of(pa.table({"item": ids, "title": pa.array(titles, string)}))
    return Reviews(pa.table(table), {role: role for role in (*table, "title")}, RatingScale(1, 5), catalogue)


def _product(item: int) -> str:
    shelf, department = divmod(item, len(words.DEPARTMENTS))
    products = words.DEPARTMENTS[department].products
    return products[shelf % len(products)]


def _write(
    writer: random.Random, item: int, rating: int, aspects: list[int], pleased: list[bool], failed: bool
) -> tuple[str, list[str]]:
    """A review's text, and the phrases in it."""
    department = words.DEPARTMENTS[item % len(words.DEPARTMENTS)]
    phrases = [
        writer.choice(department.aspects[aspect].praise if good else department.aspects[aspect].complaints)
        for aspect, good in zip(aspects, pleased, strict=True)
    ][: writer.randint(1, _MENTIONS)]
    opening = writer.choice(words.OPENINGS).format(
        use=writer.choice(department.uses), product=_product(item).replace("-", " "), count=writer.randint(2, 11)
    )
    sentences = [opening]
    if len(phrases) > 1:
        sentences.append(
            writer.choice(words.AGREEING if pleased[0] == pleased[1] else words.CONTRASTING).format(*phrases)
        )
    if len(phrases) != 2:
        sentences.append(writer.choice(words.FRAMES).format(phrases[-1]))
    sentences.append(writer.choice(words.FAULTS if failed else words.ASIDES).format(count=writer.randint(2, 9)))
    sentences.append(writer.choice(words.VERDICTS[rating - 1]))
    return " ".join(sentence[0].upper() + sentence[1:] for sentence in sentences if sentence), phrases
