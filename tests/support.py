"""Small inputs that several tests build."""

import recjax
from recjax.data.rows import index_reviews


def rows_of(**columns):
    return index_reviews(recjax.read_reviews({name: list(values) for name, values in columns.items()}))[0]
