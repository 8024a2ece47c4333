import numpy as np
import pandas as pd
import pytest

T, D = pd.Timestamp, pd.Timedelta


@pytest.fixture
def column(read):
    """Read cells, given with bars between them, as one column of a CSV file."""

    def column(cells, delimiter=",", kind=None, **options):
        rows = [f'"{cell}"{delimiter}z' for cell in cells.split("|")]
        frame = read("\n".join([f"x{delimiter}y", *rows]), types=kind and {"x": kind}, **options)
        return [None if pd.isna(value) else value for value in frame["x"]]

    return column


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1||?|NA|N/A|NaN|n/a|NULL|2", [1, *[None] * 7, 2]),
        ("NA|US|None|?", ["NA", "US", "None", None]),
        ("+1|.5|1e-3|-inf", [1, 0.5, 0.001, -np.inf]),
        ("1,234.5|12,34,567|1 000|1'000", [1234.5, 1234567, 1000, 1000]),
        ("1.234,5|1\u00a0234|,5", [1234.5, 1234, 0.5]),
        ("$1,200|-$5|$-6|($7.50)|0", [1200, -5, -6, -7.5, 0]),
        ("5,5 €|7 €", [5.5, 7]),
        ("\u22125|(6)|7-", [-5, -6, -7]),
        ("1.1%|7 %|-0.07%", [0.011, 0.07, -0.0007]),
        ("01234|10115|501", ["01234", "10115", "501"]),
        ("0|0.5|0.05|1e5|2.5E3|3E2", [0, 0.5, 0.05, 1e5, 2500, 300]),
        ("01.17|1.17|008.45", ["01.17", "1.17", "008.45"]),
        ("41E0207|410E0206|1700003", ["41E0207", "410E0206", "1700003"]),
        ("9007199254740992|9007199254740993", ["9007199254740992", "9007199254740993"]),
        ("1700000000000000000|1800000000000000000", [1.7e18, 1.8e18]),
        ("1/31/99|31 Jan 05", [T("1999-01-31"), T("2005-01-31")]),
        (
            "2|3|4|5more|2|3|4|5more|5more",
            ["2", "3", "4", "5more", "2", "3", "4", "5more", "5more"],
        ),
        ("36 months|60 months", ["36 months", "60 months"]),
        ("1.2.10|1.3.11", ["1.2.10", "1.3.11"]),
        ("TRUE|false|NA", [True, False, None]),
        ("yes|no", ["yes", "no"]),
        ("2024-01-31|2024-01-31T13:05:00.5", [T("2024-01-31"), T("2024-01-31 13:05:00.5")]),
        (
            "2024-01-31 13:00+02:00|2024-01-31T13:00Z",
            [T("2024-01-31 11:00"), T("2024-01-31 13:00")],
        ),
        ("2024/1/31 13:00:00 UTC|NA", [T("2024-01-31 13:00"), None]),
        ("31.01.2024|01.02.2024 7:30", [T("2024-01-31"), T("2024-02-01 07:30")]),
        ("1/31/24 1:05 PM|1/2/24", [T("2024-01-31 13:05"), T("2024-01-02")]),
        ("31 Jan 2024|January 31, 2024|31-JAN-24", [T("2024-01-31")] * 3),
        ("1 days 02:00:00|0:30:00|2 days, 0:00:01", [D("26h"), D("30min"), D("2D1s")]),
        ("09:30|-1 days +23:00:00", [D("9.5h"), D("-1h")]),
    ],
)
def test_spellings(column, cells, expected):
    found = column(cells)
    assert found == expected
    assert [isinstance(value, bool) for value in found] == [
        v is True or v is False for v in expected
    ]


def test_numbers_are_correctly_rounded(column):
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=2000) * 10.0 ** rng.integers(-300, 300, 2000)).tolist()
    cells = [*map(repr, numbers), "9007199254740993", "2.2250738585072011e-308", "0." + "3" * 40]
    expected = list(map(float, cells))
    assert column("|".join(cells)) == expected
    assert column("|".join(cells).replace(".", ","), ";") == expected
    assert column("$" + "|$".join(cells)) == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("1|2|abc|4", "line 4, column 'x': 'abc' is not a number.*set its type to nominal"),
        ("1|2|1e999", "'1e999' is not a number"),
        ("|".join(f"{i}|unknown" for i in range(30)), "'unknown' is not a number"),
        ("1.5|2.5|3,5", "'3,5' is not a number"),
        ("$1|$2|€3", "'€3' is not a number"),
        ("1%|2%|3", "'3' is not a number"),
        ("1.5 kg|2 kg", "'1.5 kg' is not a number"),
        ("2024-01-31|2024-02-30|2024-03-01", "'2024-02-30' is not a date"),
        ("1/31/99|2/20/68", "line 3, column 'x': '2/20/68'.*set first_year"),
        ("31-Jan-65 9:30", "two centuries"),
        ("31/01/2024|01/31/2024", "is not a date"),
        ("01/01/2024|01/02/2024", "line 3, column 'x': '01/02/2024'.*set dayfirst"),
    ],
)
def test_no_silent_retyping(column, cells, message):
    with pytest.raises(ValueError, match=message):
        column(cells)
    assert column(cells, kind="nominal") == cells.split("|")


def test_first_year(column):
    years = [
        [day.year for day in column("1/31/45|1/31/05|1/31/2070", first_year=y)]
        for y in (1900, 1945, 1946)
    ]
    assert years == [[1945, 1905, 2070], [1945, 2005, 2070], [2045, 2005, 2070]]


def test_dayfirst(column):
    assert column("01/02/2024", dayfirst=True) == [T("2024-02-01")]
    assert column("01/02/2024", dayfirst=False) == [T("2024-01-02")]


@pytest.mark.parametrize(
    ("cell", "delimiter", "expected"),
    [("1.234", ",", 1.234), ("1,234", ",", 1234), ("1,234", ";", 1.234), ("1.234", "\t", 1.234)],
)
def test_the_delimiter_suggests_the_decimal_mark(column, cell, delimiter, expected):
    assert column(cell + "|5", delimiter) == [expected, 5]


@pytest.mark.parametrize(("cell", "delimiter"), [("1.234", ";"), ("1,234", "\t")])
def test_an_open_decimal_mark_needs_the_option(column, cell, delimiter):
    with pytest.raises(ValueError, match=r"line 2, column 'x'.*set decimal"):
        column(cell + "|5", delimiter)
    assert {column(cell, delimiter, decimal=mark)[0] for mark in ".,"} == {1.234, 1234}


def test_other_columns_settle_the_decimal_mark_even_if_skipped(read):
    assert read("a;b\n1.234;0,5\n", kinds={"a": "numeric"})["a"][0] == 1234
    assert read("a;b\n1.234;0.5\n", kinds={"a": "numeric"})["a"][0] == 1.234


@pytest.mark.parametrize(
    ("cells", "levels", "expected"),
    [
        ("TRUE|false|1|NA", [False, True], [True, False, True, None]),
        ("2.0|01|7|NA", [1, 2], [2, 1, 7.0, None]),
        ("0,50|1e0", [0.5, 1.0], [0.5, 1.0]),
        ("9007199254740993", [2**53, 2**53 + 1], [2**53 + 1]),
        ("true|1.0|01|NA", ["TRUE", "01", "NA"], ["TRUE", "TRUE", "01", "NA"]),
        ("1|1.0|01", ["1", "1.0"], ["1", "1.0", "01"]),
        ("é|b", ["e\u0301", " b"], ["e\u0301", " b"]),
    ],
)
def test_cells_match_levels_by_value(column, cells, levels, expected):
    assert column(cells, kind=levels) == expected


def test_a_word_among_numeric_levels_is_located(column):
    with pytest.raises(ValueError, match="line 3, column 'x': 'two' is not a value like 1"):
        column("1|two", kind=[1, 2])
