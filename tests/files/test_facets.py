import subprocess
import sys
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contrasort.configuration.errors import InputError
from contrasort.files.facets import read_facets

DAYS = [date(2024, 1, 3) + timedelta(5 * step) for step in range(70)]


def read(cells, name="column", **options):
    [facet] = read_facets({name: cells}, **options)
    return facet


def days_of(facet):
    return [date(1970, 1, 1) + timedelta(day) for day in facet.positions]


def spelled(pattern, days=DAYS):
    return [day.strftime(pattern).format(d=day.day, m=day.month) for day in days]


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d", "%Y-%m-%d 23:59:01", "%Y-%m-%dT23:30:00.123Z", "%Y-%m-%dT23:30:00-08:00", "%Y/%m/%d"),
        *("%d/%m/%Y", "%m/%d/%Y", "{d}.{m}.%Y", "%d-%m-%y", "{m}/{d}/%y 3:04 PM", "%d.%m.%Y, 14:05"),
        *("{d} %b %Y", "%B {d}, %Y", "%d-%b-%y", "%A, {d}th of %B %Y", "%b {d}, %Y at 3:04pm"),
        *("%a, %d %b %Y 10:00:00 +0000", "%a %b %d 20:19:24 +0000 %Y", "%Y-%m-%d 10:00:00 UTC"),
        *("%Y%m%d", "%Y%m%d.0", "%Y%m%dT101500Z", "%Y年{m}月{d}日", "%Y/%m/%d 3:04:05 PM GMT+1"),
        *("%d-%m-%Y 23.58", "%A, %B {d}, %Y at 11:58:41 PM Eastern Standard Time"),
    ],
)
def test_the_usual_spellings_give_the_day_as_written(pattern):
    assert days_of(read(spelled(pattern))) == DAYS


@pytest.mark.parametrize(
    "cells",
    [
        ["4. März 2024", "20. Oktober 2024"],
        [
            "Montag, 4. März 2024 um 23:58:41 Mitteleuropäische Normalzeit",
            "Sonntag, 20. Oktober 2024 um 07:03",
        ],
        ["lundi 4 mars 2024 à 10h30", "20 oct. 2024"],
        ["4 de marzo de 2024, 10:30", "20 de octubre de 2024 a las 10:30"],
        ["4 марта 2024 г., 10:30", "20 октября 2024 г."],
        ["04-mrt-24", "20-okt-24"],
    ],
)
def test_months_are_read_in_other_languages_whatever_format_is_given(cells):
    for options in ({}, {"date_format": "%d. %B %Y"}):
        assert days_of(read(cells, **options)) == [date(2024, 3, 4), date(2024, 10, 20)]


@pytest.mark.parametrize(
    "cells",
    [
        ["Wave 2023", "Wave 2024"],
        ["Model 1200", "Model 2400"],
        ["18 to 24", "25 to 34"],
        ["18 bis 24", "25 bis 34"],
        ["1900 till 2000", "2001 till 2020"],
    ],
)
def test_a_number_beside_a_word_is_no_date(cells):
    assert read(cells).kind == "category"


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        *(
            ("x", cells, ["Nov 2023", "Dec 2023", "Jan 2024", "Feb 2024"])
            for cells in (
                ["2023-11", "2023-12", "2024-02"],
                ["11/2023", "12/2023", "2/2024"],
                ["Nov-23", "Dec-23", "Feb-24"],
                ["November 2023", "December 2023", "February 2024"],
                ["2023-11-30", "2023-12-31", "2024-02-29"],
                pd.PeriodIndex(["2023-11", "2023-12", "2024-02"], freq="M"),
            )
        ),
        ("month", ["202312", "202401"], ["Dec 2023", "Jan 2024"]),
        ("x", ["2023-Q4", "Q1 2024", "2024Q2", "q3 '24"], ["Q4 2023", "Q1 2024", "Q2 2024", "Q3 2024"]),
        ("x", ["2024-W01", "2024-W02"], ["week of 1 Jan 2024", "week of 8 Jan 2024"]),
        (
            "x",
            pd.period_range("2024-01-01", periods=2, freq="W"),
            ["week of 1 Jan 2024", "week of 8 Jan 2024"],
        ),
        ("Fiscal Year", [2021.0, 2023.0, 2022.0], ["2021", "2022", "2023"]),
        ("created_at", ["1709510400", "1709683199"], ["4 Mar 2024", "5 Mar 2024"]),
        ("timestamp", [1709510400000, 1709683199000], ["4 Mar 2024", "5 Mar 2024"]),
        ("OrderDate", ["45355", "45356.75"], ["4 Mar 2024", "5 Mar 2024"]),
    ],
)
def test_periods_and_numbered_dates(name, cells, values):
    facet = read(cells, name)
    assert (facet.kind, facet.values) == ("time", values)


@pytest.mark.parametrize(
    ("name", "cells"),
    [("price", ["2021", "2022"]), ("response_time", ["45355", "45356"]), ("x", ["2024.5", "2024.1"])],
)
def test_numbers_are_dates_only_under_a_name_that_says_so(name, cells):
    assert read(cells, name).kind == "number"


def test_an_order_that_no_row_settles_needs_a_format():
    cells = ["03/04/2024", "05/04/2024 10:30", "2024-04-07"]
    with pytest.raises(
        InputError, match=r"'when' are ambiguous: '03/04/2024'.*'%d/%m/%Y' or '%m/%d/%Y' with.*date.format"
    ):
        read(cells, "when")
    assert days_of(read(cells, date_format="%d/%m/%Y")) == [date(2024, 4, day) for day in (3, 5, 7)]
    assert days_of(read(cells, date_format="%m/%d/%Y %H:%M"))[:2] == [date(2024, 3, 4), date(2024, 5, 4)]
    assert days_of(read([*cells, "13/04/2024"]))[0] == date(2024, 4, 3)


def test_a_short_year_that_may_come_first_is_not_guessed():
    cells = spelled("%y/%m/%d")
    with pytest.raises(InputError, match="%y/%m/%d"):
        read(cells)
    assert days_of(read(cells, date_format="%y/%m/%d")) == DAYS


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (spelled("%d/%m/%Y") + spelled("%m/%d/%Y"), {}, "both as %d/%m/%Y and as %m/%d/%Y"),
        (
            spelled("%d/%m/%Y"),
            {"date_format": "%m/%d/%Y"},
            "cannot be read as dates, such as '13/01/2024' in row 3",
        ),
        (spelled("%d/%m/%Y"), {"date_format": "DD/MM/YYYY"}, "strftime pattern"),
        (spelled("%d/%m/%Y"), {"date_format": "%Q"}, "strftime pattern"),
        (spelled("%Y, day %j"), {}, "cannot be read as dates.*date.format"),
        (["", " ", None, "#N/A"], {}, "is blank"),
        (["North", "north ", ""], {}, "only the value 'North'"),
        (["5", "5.0"], {}, "only one value"),
        (["2024-03-04 10:00", "2024-03-04 11:00"], {}, "only one day"),
    ],
)
def test_a_column_that_cannot_be_used_is_refused(cells, options, message):
    with pytest.raises(InputError, match=message):
        read(cells, "date", **options)


@pytest.mark.parametrize(("name", "pattern"), [("x", "T-{}"), ("x", "{}"), ("order_id", "{}7")])
def test_ids_are_refused(name, pattern):
    with pytest.raises(InputError, match=r"differs in nearly every row.*Choose a column"):
        read([pattern.format(row) for row in range(1, 100)], name)


def test_a_format_leaves_other_columns_alone_and_says_if_it_fits_none(caplog):
    columns = {"sent": spelled("%Y, day %j"), "closed": spelled("%b %d %Y"), "rating": ["1", "2"] * 35}
    sent, closed, rating = read_facets(columns, date_format="%Y, day %j")
    assert days_of(sent) == days_of(closed) == DAYS and rating.kind == "number" and not caplog.text
    read(["1", "2"], date_format="%d/%m/%Y")
    assert "fits no cell" in caplog.text


@pytest.mark.parametrize(
    ("days", "rows", "first", "count"),
    [
        (30, 6000, "1 Jan 2024", 30),
        (366, 6000, "week of 1 Jan 2024", 53),
        (366, 2000, "Jan 2024", 12),
        (3650, 6000, "Q1 2024", 40),
        (9000, 6000, "2024", 25),
    ],
)
def test_periods_suit_the_span_and_the_rows(days, rows, first, count):
    facet = read(np.datetime64("2024-01-01") + np.linspace(0, days - 1, rows).round().astype(int))
    assert (facet.values[0], len(facet.values), facet.codes[-1]) == (first, count, count - 1)


def test_strays_and_unreadable_cells_are_counted_and_flatten_nothing(caplog):
    odd = ["1900-01-01"] * 20 + ["9999-12-31", "2014-05-05", "2024-02-30", "unknown", ""]
    facet = read(spelled("%Y-%m-%d") + odd, "day", place=lambda row: f"line {row + 2}")
    assert (facet.values[0], facet.values[-1]) == ("Jan 2024", "Dec 2024")
    assert (
        (facet.codes[:70] >= 0).all()
        and (facet.codes[70:] == -1).all()
        and np.isnan(facet.positions[70:]).all()
    )
    assert "2 rows with no readable date, such as '2024-02-30' in line 94" in caplog.text
    assert "22 rows dated far from the rest, such as '1900-01-01' in line 72" in caplog.text


def test_a_small_earlier_wave_is_no_stray():
    assert (read(["2022-03-01"] * 10 + spelled("%Y-%m-%d")).codes >= 0).all()


def test_pandas_columns():
    stamps = pd.Series(pd.to_datetime(["2024-03-04 23:30", None, "2024-03-05 00:30"]))
    frame = pd.DataFrame(
        {
            "zoned": stamps.dt.tz_localize("America/New_York"),
            "objects": [datetime(2024, 3, 4, 5), None, np.datetime64("2024-03-05T10:00")],
            "floats": np.array([0.1, np.nan, 2], np.float32),
            "counts": pd.array([1, None, 2], "Int64"),
            "flags": pd.array([True, None, False], "boolean"),
            7: pd.Categorical(["a", None, "b"]),
        }
    ).set_axis([9, 8, 7])
    facets = read_facets(frame)
    assert all(facet.codes.tolist() == [0, -1, 1] for facet in facets)
    days = ["4 Mar 2024", "5 Mar 2024"]
    assert [facet.values for facet in facets] == [
        days,
        days,
        ["0.1", "2"],
        ["1", "2"],
        ["True", "False"],
        ["a", "b"],
    ]


@pytest.mark.parametrize(
    ("cells", "numbers", "first"),
    [
        (["1,234.50", "12,34,567", "7", "(3)"], [1234.5, 1234567, 7, -3], "-3"),
        (["1.234,50 €", "0,5 €", "1\u00a0000 €", "1.500"], [1234.5, 0.5, 1000, 1500], "€0.5"),
        (["$1,200", "-$3"], [1200, -3], "-$3"),
        (["12.5%", "7 %"], [12.5, 7], "7%"),
        (["0,125", "1,250"], [0.125, 1.25], "0.125"),
        (["CHF 12'000", "−1e3"], [12000, -1000], "-1000 CHF"),
    ],
)
def test_numbers_as_typed(cells, numbers, first):
    facet = read(cells)
    assert (facet.kind, facet.positions.tolist(), facet.values[0]) == ("number", numbers, first)


def test_a_rating_keeps_its_values_and_counts_other_answers(caplog):
    facet = read(["10", "2", "2.0", "Don't know", "1"])
    assert (facet.values, facet.codes.tolist()) == (["1", "2", "10"], [2, 1, 1, -1, 0])
    assert "1 row with no readable number" in caplog.text


def test_many_numbers_get_round_ranges():
    assert read([*range(100)] * 2).values == ["0 to 19", "20 to 39", "40 to 59", "60 to 79", "80 or more"]
    mostly_zero = read([0] * 900 + [0.5 + step for step in range(100)])
    assert mostly_zero.values[:2] == ["under 0.5", "0.5 to under 30"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Zip", ["10001", "94110"]),
        ("x", ["02134", "94110"]),
        ("customerId", ["20240304", "20240305"]),
        ("app version", ["1.2.10", "1.3.11"]),
        ("children", ["1", "2", "3"] * 9 + ["4+"]),
        ("month", ["March", "May"]),
        ("age", ["18-24", "25-34"]),
    ],
)
def test_codes_are_no_quantities(name, cells):
    facet = read(cells, name)
    assert (facet.kind, sorted(facet.values)) == ("category", sorted(set(cells)))


def test_categories_merge_variants_and_pool_the_rare():
    facet = read(["new  york", "New York", "New York", "NA", ""])
    assert (facet.values, facet.codes.tolist(), facet.has_rest) == (
        ["New York", "NA"],
        [0, 0, 0, 1, -1],
        False,
    )
    facet = read([f"town {number}" for number in [*range(70), *range(10, 70)]])
    assert (facet.values[-1], facet.has_rest) == ("(10 others)", True)
    assert facet.codes[:11].tolist() == [60] * 10 + [0]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.dates(date(1990, 1, 1), date(2040, 1, 1)), min_size=2, max_size=12, unique=True),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "{d}.{m}.%y", "%m-%d-%y", "{d} %B %Y"]),
)
def test_dates_are_read_rightly_or_refused(days, pattern):
    try:
        facet = read(spelled(pattern, days))
    except InputError as error:
        assert "ambiguous" in str(error)
    else:
        assert days_of(facet) == days and len(facet.values) <= 62


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e12, 1e12), min_size=2, max_size=40, unique=True))
def test_every_range_holds_rows_in_order(numbers):
    facet = read(numbers * 2)
    assert (np.diff(facet.codes[np.argsort(facet.positions)]) >= 0).all()
    assert set(facet.codes) == set(range(len(facet.values)))


PIECES = [*"0123456789-/.,:TQW%$e( ٣²", "2024", "9999", "0001", "12", "Mar", "pm", "1e999", "nan", "inf"]
CELLS = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(CELLS, max_size=5), st.sampled_from(["date", "year", "x"]))
def test_any_cells_give_bins_or_a_message(cells, name):
    try:
        facet = read(cells, name)
    except InputError as error:
        assert repr(name) in str(error)
    else:
        assert len(facet.codes) == len(cells) and 0 < facet.codes.max() < len(facet.values)


@pytest.mark.parametrize(
    ("name", "pattern", "given"),
    [("week", "%G-%V", None), ("x", "Week %W %Y", "Week %W %Y"), ("date", "%Y%m%d%H%M%S", None)],
)
def test_weeks_and_stamps_are_not_taken_for_months_or_numbers(name, pattern, given):
    mondays = [date(2024, 1, 1) + timedelta(weeks=week) for week in range(12)]

    assert days_of(read(spelled(pattern, mondays), name, date_format=given)) == mondays


def test_a_columns_name_tells_months_from_versions():
    assert days_of(read(["09.2023", "10.2023"], "Month")) == [date(2023, 9, 1), date(2023, 10, 1)]
    assert read(["4.1", "4.10"], "appVersionName").values == ["4.1", "4.10"]
    for cells in (["2023-09-30", "2023-10-31"], ["30.09.2023", "31.10.2023"], ["30 Sep 2023", "31 Oct 2023"]):
        assert days_of(read(cells, "release")) == [date(2023, 9, 30), date(2023, 10, 31)]
    assert read(["4.1", "4.25"], "build_duration").kind == "number"


def test_an_option_may_list_things_in_brackets():
    cells = ["Web", "Social (X, Y)", "Web, Social (X, Y)"]

    assert [facet.values[0] for facet in read_facets({"via": cells})] == ["Web", "Social (X, Y)"]


def test_importing_is_light():
    code = "import sys, contrasort.files.facets; assert not {'numpy', 'dateutil'} & {*sys.modules}"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
