"""Damaged and hostile files give a table or an `InputError`, in a process whose time and memory are capped."""

import csv
import io
import subprocess
import sys
from pathlib import Path

import hypothesis
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import strategies as st

from recjax import InputError, read_reviews
from recjax.io import delimited, quoting, streams

CAPPED = """
import resource, sys, recjax, pandas, pyarrow.parquet, openpyxl
from pathlib import Path
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
resource.setrlimit(resource.RLIMIT_DATA, (4 * 2**30,) * 2)
for path in sorted(Path(sys.argv[1]).iterdir()):
    print(path.name, end=" ", flush=True)
    try:
        print(len(recjax.read_reviews(path)))
    except recjax.InputError as error:
        print("limit" if "the limit of" in str(error) else "refused")
"""
PIECES = [b'"', b",", b"\t", b"\n", b"\r", b"::", b"\x00", b"\xff", b"{", b"[", b"]", b"}"]
PIECES += [b"\\", b"'", b"&#", b"<br", b"-", b"1e999", b" " * 3000]


def outcomes(folder):
    ended = subprocess.run([sys.executable, "-c", CAPPED, folder], capture_output=True, text=True)
    assert ended.returncode == 0, (ended.stdout[-100:], ended.stderr[-2000:])
    return dict(line.split() for line in ended.stdout.splitlines())


def test_mutated_files(tmp_path):
    generator, cases = np.random.default_rng(0), sorted((Path(__file__).parent / "cases").iterdir())
    for number in range(600):
        content = bytearray(cases[number % len(cases)].read_bytes())
        for _ in range(generator.integers(1, 6)):
            place = generator.integers(len(content) // generator.choice([1, 10]) + 1)
            content[place : place + generator.choice([0, 1, 30])] = PIECES[generator.integers(len(PIECES))]
        (tmp_path / f"{number}").write_bytes(content)
    found = list(outcomes(tmp_path).values())
    assert len(found) == 600 and 100 < found.count("refused") < 500


def test_files_that_are_built_to_cost_much(tmp_path):
    long = 500_000
    for column, cell in {
        "rating": "4" + " " * long + "x",
        "stars": "1" * long + "x",
        "text": "<br" + " " * long + "&" * (long // 2),
        "date": "1/" * (long // 2),
        "rationales": "['" + "' " * (long // 2),
        "categories": "[" * long,
    }.items():
        (tmp_path / column).write_text(f'user,item,{column}\na,x,"{cell}"\n')
    (tmp_path / "quotes").write_text("user\titem\ttext\n" + 'a\tx\t"open\n' * 50_000)
    (tmp_path / "wide").write_text("user,item" + ",c" * long + "\na,x\n")
    (tmp_path / "keys").write_text("".join(f'{{"user": "a", "item": "x", "k{n}": 1}}\n' for n in range(50_000)))
    (tmp_path / "nested").write_text(
        '{"user": "a", "item": "x"}\n' * 20_000 + '{"user": "a", "more": ' + "[" * long + "\n"
    )
    repeated = pa.DictionaryArray.from_arrays(np.zeros(10_000, np.int32), ["x" * 900_000])
    table = pa.table({"user": ["a"] * 10_000, "item": ["x"] * 10_000, "text": repeated})
    pq.write_table(table, tmp_path / "parquet", compression="zstd", store_schema=False)
    assert (tmp_path / "parquet").stat().st_size < 50_000
    found = outcomes(tmp_path)
    assert [found[name] for name in ("parquet", "wide", "keys", "rating", "nested")] == ["limit"] * 3 + ["refused"] * 2
    assert found["text"] == found["date"] == found["quotes"] == "1"


def test_parquet_of_shared_prefixes_is_counted_too(tmp_path, monkeypatch):
    table = pa.table({"user": ["a"] * 900, "item": ["x"] * 900, "text": ["x" * 10_000] * 900})
    pq.write_table(table, tmp_path / "delta", use_dictionary=False, column_encoding={"text": "DELTA_BYTE_ARRAY"})
    assert read_reviews(tmp_path / "delta")["text"] == ["x" * 10_000]
    monkeypatch.setattr(streams, "_SWELLING_FROM_BYTES", 10**6)
    with pytest.raises(InputError, match="the limit of"):
        read_reviews(tmp_path / "delta")


@hypothesis.settings(max_examples=150)
@hypothesis.given(st.lists(st.lists(st.text('ab,"\n ', max_size=4), min_size=3, max_size=3), max_size=4), st.booleans())
def test_arrow_and_the_csv_module_read_a_file_alike(tmp_path_factory, rows, quoted):
    path, written = tmp_path_factory.getbasetemp() / "either.csv", io.StringIO()
    csv.writer(written, lineterminator="\n").writerows(rows)
    body = written.getvalue() if quoted else "".join(",".join(row) + "\n" for row in rows)
    path.write_text(f"user,item,text\n{body}", newline="")

    def outcome():
        try:
            reviews = read_reviews(path)
        except InputError as error:
            return str(error)
        return reviews.table.to_pydict(), reviews.skipped

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quoting, "_BLOCK_BYTES", 5)
        either = outcome()
        patch.setattr(delimited, "_by_arrow", lambda *_: None)
        assert outcome() == either
