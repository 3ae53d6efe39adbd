import numpy as np
import pytest

from recjax import InputError, read_reviews
from recjax.data.rows import Rows

STARS = [5, 4, 5, 3, 1, 5, 4, 2, 5, 4]


def rated(ratings, **options):
    return read_reviews({"user": range(len(ratings)), "item": range(len(ratings)), "rating": ratings}, **options)


@pytest.mark.parametrize(
    ("ratings", "scale", "liked"),
    [
        (STARS, [1, 5], {4, 5}),
        ([4, 5] * 20, [1, 5], {4, 5}),
        ([0.5, 2, 3.5, 4, 5], [0.5, 5], {4, 5}),
        ([0, 1, 2, 3, 4, 5] * 5, [0, 5], {4, 5}),
        ([2 * stars for stars in STARS], [1, 10], {8, 10}),
        ([20 * stars for stars in STARS], [0, 100], {80, 100}),
        ([1, 2, 3] * 40, [1, 3], {3}),
        (list(range(1, 8)) * 5, [1, 7], {6, 7}),
        ([-9.5, -2, 0, 6, 9.5], [-9.5, 9.5], {6, 9.5}),
        ([-1, 1] * 5, [-1, 1], {1}),
        ([1] * 20, [0, 1], {1}),
        ([True, False], [0, 1], {1}),
        (["Recommended", "Not Recommended"], [0, 1], {1}),
        (["3/10", "4/10"], [1, 10], set()),
    ],
)
def test_the_scale_and_what_is_liked(ratings, scale, liked):
    reviews = rated(ratings)
    rows = Rows.of(reviews)
    assert (reviews.overview().scale, set(rows.ratings[rows.is_liked()])) == (scale, liked)


@pytest.mark.parametrize("stray", [55, 6, 10, 0, -1, 4500])
@pytest.mark.parametrize("copies", [1, 30])
def test_one_stray_value_is_named_and_moves_no_scale(stray, copies):
    with pytest.raises(InputError, match=f"row 3: the rating '{stray}'.*off the scale of 1 to 5"):
        rated([*STARS[:2], stray, *STARS * copies])


def test_a_heap_of_zeros_is_asked_about_and_the_scale_settles_it():
    ratings = STARS + [0] * 6
    with pytest.raises(InputError, match='"not rated", give --rating_scale=1,5'):
        rated(ratings)
    assert [rated(ratings, rating_scale=scale).overview().rated for scale in ((1, 5), (0, 5))] == [10, 16]


def test_play_counts_are_weights_and_no_stars():
    plays = (np.random.default_rng(0).pareto(1, 200) + 1).astype(int)
    reviews = rated(plays)
    assert "rating" not in reviews and Rows.of(reviews).weights.tolist() == plays.tolist()


def test_new_rows_are_held_to_the_models_scale():
    assert rated([1] * 20, like=rated(STARS)).overview().scale == [1, 5]
    for ratings in ([8], [True], ["4/10"]):
        with pytest.raises(InputError, match="1 to 5"):
            rated(ratings, like=rated(STARS))
