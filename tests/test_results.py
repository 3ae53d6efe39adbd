import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from recjax.results import Highlight, as_json


@given(st.text())
def test_json_is_one_line_of_ascii_that_gives_the_text_back(text):
    line = as_json(Highlight(0, [[0, 1]], text + "\u2028\x9b😀", None, "not shown"))
    assert line.isascii() and len(line.splitlines()) == 1
    assert json.loads(line) == {"row": 0, "spans": [[0, 1]], "text": text + "\u2028\x9b😀", "tone": None}


def test_json_has_no_nan():
    assert as_json([float("nan"), np.float32("inf"), np.float64("nan"), np.int64(3)]) == "[null,null,null,3]"
