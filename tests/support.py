"""Small inputs that several tests build."""

import recjax
from recjax.data.rows import Rows


def rows_of(**columns):
    return Rows.of(recjax.read_reviews({name: list(values) for name, values in columns.items()}))
