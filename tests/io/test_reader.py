import csv
import gzip
import io
import json

import hypothesis
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import strategies as st

from recjax import InputError, read_reviews
from recjax.data import mapped
from recjax.io import records, streams

CLEAN = {
    "user": ["007", "Zoë", "007", "NA"],
    "item": ["0439893577", "b", "b", "1e5"],
    "rating": [5.0, 3.5, 1.0, 4.0],
    "text": ['Said "wow", twice; really', "Café crème\non two lines", "", "It’s fine"],
}
RECORDS = [dict(zip(CLEAN, row, strict=True)) for row in zip(*CLEAN.values(), strict=True)]
FRAME = pd.DataFrame(CLEAN)
CSV = FRAME.to_csv(index=False)
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def workbook():
    file = io.BytesIO()
    FRAME.to_excel(file, index=False, startrow=2)
    return file.getvalue()


FILES = {
    "csv": CSV.encode(),
    "gzip": gzip.compress(CSV.encode()),
    "tabs": FRAME.to_csv(index=False, sep="\t").encode(),
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=",").encode(),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "title and empty rows": ("Export, 2026\n\n" + CSV.replace("\n007", "\n,,,\n\n007") + "\n\n").encode(),
    "other names": CSV.replace("user,item,rating,text", "Reviewer ID,ASIN,STARS,Review_Text").encode(),
    "index column": FRAME.to_csv().encode(),
    "json lines": JSON_LINES.encode(),
    "json lines under a comment": ("# export\n```json\n" + JSON_LINES + "```\n").encode(),
    "no-break spaces": CSV.replace(" ", "\xa0").encode(),
    "json array": json.dumps(RECORDS, indent=2).encode(),
    "json under a key": json.dumps({"count": 4, "reviews": RECORDS}).encode(),
    "json by pandas": FRAME.to_json().encode(),
    "python literals": "\n".join(map(repr, RECORDS)).encode(),
    "parquet": FRAME.to_parquet(),
    "gzipped parquet": gzip.compress(FRAME.to_parquet()),
    "xlsx": workbook(),
}


@pytest.fixture
def read(tmp_path):
    def written_and_read(content, **options):
        (tmp_path / "reviews").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_reviews(tmp_path / "reviews", **options)

    return written_and_read


@pytest.mark.parametrize("form", FILES)
@pytest.mark.parametrize("large", [False, True])
def test_every_form_of_a_file_gives_the_clean_table(read, form, large, monkeypatch):
    if large:  # Several blocks, and a table that goes to disk.
        monkeypatch.setattr(mapped, "ROWS_PER_BLOCK", 2)
        monkeypatch.setattr(mapped, "MAPPED_FROM_BYTES", 1)
        monkeypatch.setattr(records, "_BLOCK_CHARACTERS", 3)
    reviews = read(FILES[form])
    assert reviews.table.to_pydict() == CLEAN
    assert reviews.skipped == {}
    assert list(reviews.texts()[np.array([3, 0, 1, 3])][1:]) == [CLEAN["text"][row] for row in (0, 1, 3)]


def test_tables_in_memory():
    import datasets

    shuffled_back = datasets.Dataset.from_list(RECORDS[::-1]).select([3, 2, 1, 0])
    for source in (CLEAN, RECORDS, FRAME, FRAME.set_index("user"), pa.table(CLEAN), shuffled_back):
        assert read_reviews(source).table.to_pydict() == CLEAN


def test_a_gap_in_numeric_ids_does_not_turn_them_into_floats():
    reviews = read_reviews(pd.DataFrame({"user": [1, None, 3], "item": [7, 8, 9]}))
    assert (reviews["user"], reviews.skipped) == (["1", "3"], {"no user": 1})


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("4.0 out of 5 stars", 4),
        ("3/5", 3),
        ("1 star", 1),
        ("4½", 4.5),
        ("★★★☆☆", 3),
        (" -2 ", -2),
        ("87", 87),
        ("４．５", 4.5),
        (".5", 0.5),
    ],
)
def test_ratings_as_people_write_them(cell, value):
    assert read_reviews({"user": ["a"], "item": ["b"], "rating": [cell]})["rating"] == [value]


def test_short_utf8_is_not_taken_for_another_encoding(read):
    assert read("user,item,text\na,b,½y\na,c,x™\n")["text"] == ["½y", "x™"]


def test_markup_in_text():
    texts = ["Tom &amp; Jerry<br />&#34;fun&#34;", "a?x=1&copy=2 &nothing; <b>", "\ud83d"]
    reviews = read_reviews({"user": "abc", "item": "abc", "text": texts})
    assert reviews["text"] == ['Tom & Jerry\n"fun"', texts[1], "\ufffd"]


def test_skipped_rows_are_counted_by_reason(read):
    overview = read("user,item,rating\na,x,5\n,x,4\nb,,3\nc,y,N/A\nd,y,2\n").overview()
    assert (overview.rows, overview.reviews, overview.users, overview.mean_rating) == (5, 3, 3, 3.5)
    assert overview.skipped == {"no user": 1, "no item": 1} and overview.rated == 2


def test_tabs_without_quoting(read):
    assert read('user\titem\ttext\na\tx\t"Great" cable\nb\ty\t6" long\n')["text"] == ['"Great" cable', '6" long']


def test_column_flags_settle_names(read):
    reviews = read("who,user,ean\na,b,c\n", columns={"user": "who", "item": "EAN"})
    assert reviews.table.to_pydict() == {"user": ["a"], "item": ["c"]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("user,item,rating\n", "is empty"),
        ("user,rating\na,5\n", "no item column.*--item_column"),
        ("user,item,Item\na,b,c\n", "2 columns named"),
        ("user,item,rating\na,x,5\nb,y,great\n", "line 3.*'great'.*not a number"),
        ("user,item,rating\na,x,inf\n", "not a number"),
        ("user,item,rating\na,x,4/5\nb,x,8/10\n", "mix scales"),
        ("user,item,text\na,x,good, cheap\n", "line 2 has 4 cells"),
        ('user,item,text\na,x,"never closed\nb,y,z\n', "line 2: a quotation mark"),
        (gzip.compress(CSV.encode())[:-12], "cut-off"),
        (FRAME.to_parquet()[:-20], "damaged Parquet"),
        (JSON_LINES[:-9], "line 4 is not JSON"),
        (json.dumps(RECORDS)[:-1], "line 1 is not JSON"),
        ('{"user": ' + "[" * 100_000, "nested too deeply"),
        ("{'user': __import__('os').getcwd()}", "not a plain Python literal"),
        ('{"user": ["a"], "item": "b"}\n{"user": "a", "item": "b"}', "line 1.*should be one value"),
        (json.dumps({"user": "a", "item": "b", "text": "x" * 1_000_001}), "longer than the limit"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "content",
)
def test_bad_input_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ("MAX_FILE_BYTES", gzip.compress(b"user,item\n" + b"a,b\n" * 10_000)),
        ("_SWELLING_FROM_BYTES", gzip.compress(b"user,item\n" + b"a,b\n" * 100_000)),
        ("MAX_LINE_CHARACTERS", "user,item\na,b" + "," * 10_000),
        ("MAX_LINE_CHARACTERS", json.dumps({"user": "a", "item": "b", "other": "x" * 20_000})),
        ("MAX_LINE_CHARACTERS", repr({"user": "a", "item": "b", "other": "x" * 10_000})),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "content",
)
def test_input_past_a_limit_is_refused(read, monkeypatch, limit, content):
    monkeypatch.setattr(records, "_BLOCK_CHARACTERS", 100)
    assert len(read(content))
    monkeypatch.setattr(streams, limit, 10_000)
    with pytest.raises(InputError, match="the limit of"):
        read(content)


def test_a_column_that_only_late_records_have_is_read(monkeypatch):
    monkeypatch.setattr(mapped, "ROWS_PER_BLOCK", 2)
    assert read_reviews([*RECORDS, RECORDS[0] | {"item": "c", "summary": "Late"}])["summary"] == [""] * 4 + ["Late"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("shift", range(3))
def test_the_encoding_is_told_by_letters_far_into_a_file(read, monkeypatch, encoding, shift):
    monkeypatch.setattr(streams, "_BLOCK_BYTES", 64)
    texts = ["x" * (200 + shift), "déjà vu à Noël, €5 " * 9]
    assert read("user;item;text\na;b;{}\na;c;{}\n".format(*texts).encode(encoding))["text"] == texts


ids = st.text("ab01é,;\"'", min_size=1, max_size=5)
texts = st.text(st.characters(codec="utf-8", exclude_characters="\r<&\x00\xa0"), max_size=30).filter(
    lambda t: not t.isspace()
)


@hypothesis.given(
    st.lists(st.tuples(ids, ids, st.integers(-9, 99), texts), min_size=1, max_size=8, unique_by=lambda row: row[:2]),
    st.sampled_from(",;\t|"),
)
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([list(CLEAN), *rows])
    hypothesis.assume(any(row[3] for row in rows))
    reviews = read_reviews(path, need=list(CLEAN), rating_scale=(-9, 99))
    assert list(zip(*(reviews[role] for role in CLEAN), strict=True)) == rows


@hypothesis.given(st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from("vwxyz")), min_size=1, max_size=25))
def test_k_core_equals_peeling_by_hand(pairs):
    left = set(pairs)
    for _ in pairs:
        left = {(u, i) for u, i in left if sum(u == a for a, _ in left) >= 2 and sum(i == b for _, b in left) >= 2}
    hypothesis.assume(left)
    core = read_reviews([{"user": user, "item": item} for user, item in pairs], k_core=2)
    assert list(zip(core["user"], core["item"], strict=True)) == [pair for pair in dict.fromkeys(pairs) if pair in left]


@pytest.mark.parametrize(
    ("name", "rows", "columns"),
    [
        ("Gift_Cards_5.json.gz", 2972, ("reviewerID", "asin", "overall")),
        ("Musical_instruments_reviews.csv", 499, ("reviewerID", "asin", "overall")),
        ("amazon2023_software_1000.jsonl", 1000, ("user_id", "parent_asin", "rating")),
        ("yelp_academic_dataset_review.json", 500, ("user_id", "business_id", "stars")),
        ("yelp_coffee.csv", 2687, ("user_id", "business_id", "stars")),
    ],
)
def test_public_files_need_no_flags(real_data, name, rows, columns):
    reviews = read_reviews(real_data / "formats" / name)
    assert (reviews.overview().rows, tuple(reviews.columns.values())[:3]) == (rows, columns)


def test_public_file_without_items(real_data):
    with pytest.raises(InputError, match="no item column"):
        read_reviews(real_data / "formats" / "python_literals_no_item_column.json")
