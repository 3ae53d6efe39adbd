"""A generated shop with planted tastes, for the demo, the tests and large benchmarks."""

import random

import numpy as np
import pyarrow as pa

from recjax.data import shop_words as words
from recjax.data import times
from recjax.data.items import Items
from recjax.data.reviews import Reviews
from recjax.data.scale import RatingScale
from recjax.errors import require_at_least

_ASPECTS = len(words.DEPARTMENTS[0].aspects)
_MENTIONS = 3
_FIRST_SECOND = 1_600_000_000


def generate_shop(
    users: int = 300, items: int = 80, reviews: int = 3000, seed: int = 0, rationales: bool = False
) -> Reviews:
    """Up to `reviews` invented reviews, no pair twice.

    Each user shops mostly in one department and cares about some aspects more than others; each item is good or bad
    in each aspect. A rating follows the item's quality in what the user cares about, and the text speaks of those
    aspects. With `rationales`, the planted phrases come as a column too.
    """
    require_at_least(1, users=users, items=items, reviews=reviews)
    generator, departments = np.random.default_rng(seed), len(words.DEPARTMENTS)
    cares = generator.dirichlet(np.full(_ASPECTS, 0.5), users)
    quality = generator.normal(0.3, 0.8, (items, _ASPECTS)) + generator.normal(0, 0.5, (items, 1))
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
    facts = zip(item.tolist(), ratings.tolist(), mentioned.tolist(), pleased.tolist(), strict=True)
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
    writer: random.Random, item: int, rating: int, aspects: list[int], pleased: list[bool]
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
    sentences.append(writer.choice(words.VERDICTS[rating - 1]))
    return " ".join(sentence[0].upper() + sentence[1:] for sentence in sentences if sentence), phrases
