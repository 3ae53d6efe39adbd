import datetime

import pytest

import recjax
from recjax import InputError, read_reviews
from recjax.data.rows import Rows

DAYS = [datetime.date(2020, 2, 1), datetime.date(2020, 1, 13), datetime.date(2020, 3, 2)]


def dated(cells, **options):
    return read_reviews({"user": range(len(cells)), "item": range(len(cells)), "time": cells}, **options)


@pytest.mark.parametrize(
    "cells",
    [
        DAYS,
        ["2020-02-01", "2020-01-13T10:00:00Z", "2020-03-02 08:00"],
        ["2020-02-01 10:00:00 UTC", "2020-01-13 10:00:00 -0500", "2020-03-02 10:00:00 +01:00"],
        ["01/02/2020", "13/01/2020", "02/03/2020"],
        ["02/01/2020", "01/13/2020", "03/02/2020"],
        ["2/1/20 9:30 PM", "1/13/20 9:30 AM", "3/2/20 1:00 PM"],
        ["01.02.2020", "13.01.2020", "2020-03-02"],
        ["2020/02/01", "2020/01/13", "2020/03/02"],
        ["02 1, 2020", "01 13, 2020", "03 2, 2020"],
        ["Feb 1, 2020", "Jan 13, 2020", "2 March 2020"],
        ["Sat Feb 01 07:44:10 -0700 2020", "Mon Jan 13 07:44:10 -0700 2020", "Mon Mar 02 07:44:10 -0700 2020"],
        ["1580515200", "1578873600", "1583107200"],
        [1580515200000, 1578873600000, 1583107200000],
        [43862, 43843, 43892],
        [20200201, 20200113, 20200302],
    ],
)
def test_dates_in_any_spelling_are_the_same_days(cells):
    assert [time.date() for time in dated(cells)["time"]] == DAYS


def test_models_see_dates_as_seconds_and_positions_as_they_are():
    dates, positions = Rows.of(dated(DAYS)), Rows.of(dated([2, 1, 3]))
    assert (dates.dated, dates.times.tolist()) == (True, [1580515200, 1578873600, 1583107200])
    assert (positions.dated, positions.times.tolist()) == (False, [2, 1, 3])


@pytest.mark.parametrize(("cell", "flag"), [("01/02/2020", "--date_order"), ("soon", "--time_column")])
def test_training_goes_on_without_unclear_dates_and_names_the_flag(cell, flag, tmp_path, run, capsys):
    (tmp_path / "reviews.csv").write_text("user,item,date\n" + "".join(f"u{n},x,{cell}\n" for n in range(20)))
    recjax.cli.main.main(["train", f"--data={tmp_path}/reviews.csv", f"--out={tmp_path}/model", "--model=popularity"])
    assert flag in capsys.readouterr().err and "time" not in recjax.Recommender.load(tmp_path / "model").reviews
    with pytest.raises(InputError, match="needs a date in each row"):
        recjax.compare(tmp_path / "reviews.csv", "popularity", split="time")


def test_the_order_is_settled_by_a_flag_or_by_the_models_own_dates():
    assert dated(["01/02/2020"], date_order="day_first")["time"][0].date() == DAYS[0]
    assert dated(["01/02/2020"], like=dated(["13/01/2020"]))["time"][0].date() == DAYS[0]
    assert dated(["02/01/2020"], like=dated(["01/13/2020"]))["time"][0].date() == DAYS[0]


def test_a_repeat_purchase_is_kept_even_if_its_date_is_not_read():
    assert len(read_reviews({"user": "aaa", "item": "xxx", "date": ["01/02/2020", "03/02/2020", "01/02/2020"]})) == 2
