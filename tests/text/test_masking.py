import pytest

from recjax.text.masking import masked, masked_in_place


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("jane.doe@example.co.uk", "j***@example.co.uk"),
        ("J <jd@example.com>", "J <***@example.com>"),
        ("@jane", "@jane"),
    ],
)
def test_an_id(name, shown):
    assert masked(name) == masked(shown) == shown


def test_prose_keeps_its_length():
    assert masked_in_place("Ask (jo.e@example.com) for 12@3.50.") == "Ask (j***@example.com) for 12@3.50."
