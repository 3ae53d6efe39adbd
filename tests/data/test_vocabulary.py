import pyarrow as pa
import pytest

from recjax.data.vocabulary import Vocabulary


@pytest.mark.parametrize("size", [3, 20_000])
def test_ids_have_one_index_however_many_are_asked_and_how_often(size):
    vocabulary = Vocabulary([f"id {n}" for n in range(size)])
    for times in (1, 1, 1, 1, 4000, 1, 1):
        asked = ["id 2", "other", None, "id 0"] * times
        for ids in (asked, pa.chunked_array([asked], pa.large_string())):
            assert vocabulary.index(ids).tolist() == [2, size, size, 0] * times
