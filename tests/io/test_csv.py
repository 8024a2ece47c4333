import csv
import gzip
import io
import random

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from imbtree.io import _csv, read_table

PLAIN = """city,amount,note,label
Zürich,1234.5,x,good
São Paulo,?,y,bad
NA,-20.25,,good
Zürich,7,x,bad
"""
EXPECTED = pd.DataFrame(
    {
        "city": pd.Categorical(["Zürich", "São Paulo", "NA", "Zürich"]),
        "amount": [1234.5, None, -20.25, 7],
        "note": pd.Categorical(["x", "y", None, "x"]),
        "label": pd.Categorical(["good", "bad", "good", "bad"]),
    }
)
HEADER, *ROWS = LINES = PLAIN.splitlines()
EUROPEAN = PLAIN.replace(",", ";").replace(".", ",")


def quoted(quote):
    return "\n".join(",".join(quote + cell + quote for cell in line.split(",")) for line in LINES)


FORMS = {
    "plain": PLAIN,
    "no final line end": PLAIN.strip(),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "sep line": "sep=;\n" + EUROPEAN,
    "bom": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "utf-16 without bom": PLAIN.encode("utf-16-le"),
    "cp1252": EUROPEAN.encode("cp1252"),
    "gzip": gzip.compress(PLAIN.encode("cp1252")),
    "split accent": PLAIN.replace("ü", "u\u0308", 1),
    "title": "Loans\n" + PLAIN,
    "title with commas": "Loans, by city, 2024\n\n" + PLAIN,
    "padded title": "Loans,,,\nExported,2024-01-31,,\n,,,\n" + PLAIN,
    "comments": "# loans\n# by city, by year, all\n" + PLAIN,
    "group names": "Where,,What,\n" + PLAIN,
    "blank rows": "\n" + PLAIN.replace("\n", "\n\n") + " \xa0\n,,,\n",
    "spaces": PLAIN.replace(",", " , "),
    "quotes": quoted('"'),
    "spaces before quotes": quoted('"').replace(",", ", "),
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "trailing separators in rows": HEADER + "\n" + ",\n".join([*ROWS, ""]),
    "trailing separator in header": PLAIN.replace("\n", ",\n", 1),
    "empty first column": "".join(f",{line}\n" for line in LINES),
    "saved index": EXPECTED.to_csv(),
    "index saved twice": "Unnamed: 0" + EXPECTED.to_csv(),
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms(read, request, form):
    assert_frame_equal(read(FORMS[form]), EXPECTED)
    request.getfixturevalue("small_chunks")
    assert_frame_equal(read(FORMS[form]), EXPECTED)


@pytest.mark.parametrize("word", ["naïve", "Tromsø", "España", "it\u2019s", "5€ off", "µm"])
def test_one_accent_is_enough_for_cp1252(read, word):
    assert read(f"a,b\n{word},1\nx,2\n".encode("cp1252"))["a"][0] == word


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_down_the_file(read, encoding):
    frame = read(("a,b\n" + "x,1\n" * 100_000 + "café,2\n").encode(encoding))
    assert frame["a"].iloc[-1] == "café"


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("cp1250", "Győr Pécs Hódmezővásárhely"),
        ("cp1251", "Москва Казань Самара"),
        ("cp1253", "Αθήνα Πάτρα"),
        ("cp1250", "Łódź Kraków Gdańsk"),
        ("cp932", "大阪 横浜 札幌"),
    ],
)
def test_another_code_page_must_be_named(read, encoding, cities):
    content = "".join(f"{city},1\n" for city in cities.split()).encode(encoding)
    content = b"city,amount\n" + content * 5
    assert list(read(content, encoding=encoding)["city"]) == cities.split() * 5
    with pytest.raises(ValueError, match="not all utf-8; set encoding"):
        read(content, encoding="utf-8")


@pytest.mark.parametrize(("encoding", "city"), [("mac-roman", "Besançon"), ("cp932", "東京、大阪")])
def test_text_that_cannot_be_cp1252_is_refused(read, encoding, city):
    with pytest.raises(ValueError, match="set encoding"):
        read(f"city,amount\n{city},1\nx,2\n".encode(encoding))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("words", ["½ ¼", "CONCEIÇÃO AÇÕES", "Þór Ísafjörður", "µg/m³ °C"])
def test_unicode_and_cp1252_need_no_option(read, encoding, words):
    content = "a,b\n" + "".join(f"{word},1\n" for word in words.split())
    assert list(read(content.encode(encoding))["a"]) == words.split()


@pytest.mark.parametrize("encoding", ["utf-8", "UTF8", "utf-8-sig"])
def test_a_byte_order_mark_is_no_part_of_a_name(read, encoding):
    assert list(read("a,b\nx,1\ny,2\n".encode("utf-8-sig"), encoding=encoding)) == ["a", "b"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_past_the_first_chunks(read, small_chunks, encoding):
    assert read(("a,b\n" + "x,1\n" * 100 + "café,2\n").encode(encoding))["a"].iloc[-1] == "café"


def test_an_apostrophe_is_a_quote_only_on_request(read):
    towns = ["'Old Port'", *["Delft"] * 240, "'s Gravendeel", "Delft", "Porto Sant'"]
    assert list(read("town,n\n" + "".join(f"{town},1\n" for town in towns))["town"]) == towns
    assert_frame_equal(read(quoted("'"), quotechar="'"), EXPECTED)


@pytest.mark.parametrize("seed", range(20))
def test_reads_what_the_csv_module_writes(read, small_chunks, seed):
    rng = random.Random(seed)
    rows = [
        ["w" + "".join(rng.choices("ab ,;\"'\n\\", k=3)) + "w" for _ in range(3)] for _ in range(12)
    ]
    file = io.StringIO()
    csv.writer(file, delimiter=",;\t"[seed % 3]).writerows([["a", "b", "c"], *rows])
    assert read(file.getvalue()).to_numpy().tolist() == rows


def test_backslash_escapes_and_bare_quotes(read):
    assert read('a,b\n"say \\"x, y\\"",1\n"z",2\n')["a"][0] == 'say "x, y"'
    assert list(read('a,b\n5" disk,1\n3" disk,2\n')["a"]) == ['5" disk', '3" disk']


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "Oslo,1\n", "line 6, column 'note': the row has 2 cells where the table has 4"),
        (PLAIN + "Paris, TX,1,x,good\n", "line 6, column 5: the row has 5 cells"),
        (PLAIN + "Paris, TX,1,x,\n", "line 6, column 5: the row has 5 cells"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2, column 3: the row has 3 cells"),
        ("a,,c\n1,2,3\n", "line 2, column 2: the header has no name"),
        ("a,b,a\n1,2,3\n", "the name 'a' is repeated, in columns 1 and 3"),
        (PLAIN + 'Oslo,1,x,"good\nOslo,1,x,bad\n', "line 6: a quote is not closed"),
        (PLAIN + 'Oslo,1,x,"good', "line 6: a quote is not closed"),
        (PLAIN + "Total,1221.25,,", "line 6: 'Total' looks like a totals row"),
        (PLAIN + ",,,\nSource: the bank,,,\n", "line 7: .* or a footer"),
        ('Title\n\na,b\n"x\ny",1\n\nz,2\nz,two\n', "line 8, column 'b': 'two' is not a number"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "line 1 looks like data.*header_line"),
        ("2024-01-31,L001,5,good\n2024-02-13,L002,6,bad\n", "line 1 looks like data"),
        ("Ann,Lee,34,good\nBob,Wu,35,bad\nCy,Roy,40,good\n", "line 1 looks like data"),
        ("L1,,?,7,good\nL2,x,y,6,bad\nL3,x,y,5,good\n", "line 1 looks like data"),
        ("$5,12%,a\n$6,13%,b\n$7,1%,b\n", "line 1 looks like data"),
        ("0,1\n1,1\n0,0\n", "line 1 looks like data"),
        ("a,b\nx,p\ny,q\na,b\nx,p\n", "line 4 repeats the header"),
        (PLAIN + "Average,407.08,,", "line 6: 'Average' looks like a totals row"),
        ("Loans, 2024\n\na,b\nx,p\ny,p\n", "line 1 or 3 may be the header"),
        (quoted("'"), "line 1 has its names in single quotes; set quotechar"),
        ("\n \n", "the file is empty"),
    ],
)
def test_faults_are_located(read, request, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)
    if "footer" not in message:  # a note is told by the gap to the row above it in its chunk
        request.getfixturevalue("small_chunks")
        with pytest.raises(ValueError, match=message):
            read(text)


def test_a_question_mark_is_missing_unless_it_is_a_known_level(read):
    frame = read("a,b\n?,?\n,x\n", kinds={"a": ["?", "x"], "b": ["x"]})
    assert frame.isna().to_numpy().tolist() == [[False, True], [True, False]]


@pytest.mark.parametrize(
    "last", ["average,3,a", "average,1.5,a", "Total,30,b", "sum,,a", "Total,2,"]
)
def test_a_last_row_that_can_be_data_is_data(read, last):
    assert len(read("rating,score,y\n" + "good,1,a\npoor,2,b\n" * 10 + last)) == 21


def test_total_may_be_a_level(read):
    assert len(read("loss,x\nTotal,1\nPartial,2\nTotal,3\n")) == 3


@pytest.mark.parametrize(
    ("cells", "is_index"),
    [
        ("0 1 2 3", True),
        ("801 802 803 804", True),
        ("7 0 12 3", True),
        ("0 1 0 1", True),
        ("2021 2022 2023 2024", False),
        ("red blue red blue", False),
        ("34 51 28 40", False),
        ("1 1 0 2", False),
        ("0.5 1.5 2.5 3.5", False),
        ("2024-01-01 2024-01-02 2024-01-03 2024-01-04", False),
    ],
)
def test_an_unnamed_first_column_goes_only_if_it_is_a_row_index(read, cells, is_index):
    frame = read(",a,y\n" + "".join(f"{cell},5,u\n" for cell in cells.split()))
    assert list(frame) == ["Unnamed: 0", "a", "y"][is_index:]


@pytest.mark.parametrize(("first", "second"), [('"1"', '"2"'), ('"Fiat"', '"Volvo"'), ("1", "2")])
@pytest.mark.parametrize("delimiter", "\t, ")
def test_row_names_as_r_writes_them(read, first, second, delimiter):
    text = f'"age" "status"\n{first} 30 "y"\n{second} 41 "n"\n'.replace(" ", delimiter)
    frame = read(text)
    assert frame.to_dict("list") == {"age": [30, 41], "status": ["y", "n"]}


def test_a_repeated_name_matters_only_if_it_is_read(read):
    text = "size,rate,size,y\n1,2,3,a\n4,5,6,b\n"
    assert list(read(text, ignore=["size"])) == ["rate", "y"]
    assert list(read(text, kinds={"rate": "numeric"})["rate"]) == [2, 5]


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,label", "2024-01,2024-02,label"])
def test_numbers_may_be_names(read, header):
    assert list(read(header + "\n5,3,1\n4,4,0\n")) == header.split(",")


def test_layout_options(read):
    assert read("1 2\n3 4\n", delimiter=" ", header_line=0).to_dict("list") == {
        "x1": [1, 3],
        "x2": [2, 4],
    }
    assert read("  a   b\n  1  22\n333   4\n", delimiter=" ")["b"].tolist() == [22, 4]
    assert_frame_equal(read("a,b,c,d\n" + PLAIN, header_line=2), EXPECTED)


def test_one_column_and_no_rows(read):
    assert list(read("amount\n1.5\n2\n")["amount"]) == [1.5, 2]
    assert list(read(",a\n0,1.5\n1,2\n")["a"]) == [1.5, 2]
    assert read("a,b\n").shape == (0, 2)


def test_fast_and_general_paths_agree_on_mutated_files(write, monkeypatch):
    def outcome(path):
        try:
            return read_table(path, delimiter=",", header_line=1).to_csv()
        except ValueError as error:
            return str(error)

    rng = random.Random(0)
    for _ in range(80):
        body = list('p,"q r",s\n\n"t,u",?,v\nw,,"x"\n')
        for _ in range(rng.randint(1, 3)):
            body.insert(rng.randrange(len(body)), rng.choice(' \t\n\r,"?é'))
        path = write("a,b,c\n" + "".join(body))
        fast = outcome(path)
        with monkeypatch.context() as patch:
            patch.setattr(_csv, "_is_plain", lambda *args: False)
            assert outcome(path) == fast, "".join(body)
