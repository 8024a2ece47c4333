import gzip
import random
import subprocess
import sys
from datetime import date, datetime, time
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from imbtree import C45Classifier, ImbTreeClassifier
from imbtree.io import _parquet, _table, iter_table, read_table, split_table

KINDS = {"x": "numeric", "when": "datetime", "code": ["007", "1", "20"], "label": ["no", "yes"]}
ARFF_HEADER = """@relation r
@attribute x real
@attribute when date 'yyyy-MM-dd'
@attribute code {007,1,20}
@attribute label {no,yes}
@data
"""


def make_frame(n_rows=120):
    rng = np.random.default_rng(0)
    x, days = rng.normal(size=n_rows), rng.integers(19000, 20000, n_rows)
    code = rng.choice(KINDS["code"], n_rows)
    rare = (x + (code == "20") + (days > 19500) + rng.normal(size=n_rows) / 2) > 2
    return pd.DataFrame(
        {
            "x": np.where(rng.random(n_rows) < 0.1, np.nan, x),
            "when": days.astype("datetime64[D]").astype("datetime64[us]"),
            "code": pd.Categorical(code),
            "label": pd.Categorical(np.where(rare, "yes", "no")),
        }
    )


FRAME = make_frame()
FORMATS = {
    "csv": FRAME.to_csv(index=False).encode(),
    "european": FRAME.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y").encode("utf-16"),
    "arff": (ARFF_HEADER + FRAME.to_csv(index=False, header=False, na_rep="?")).encode(),
    "parquet": FRAME.astype({"code": str}).to_parquet(row_group_size=50),
}
FORMATS |= {f"{name} gzip": gzip.compress(data, mtime=0) for name, data in FORMATS.items()}


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_gives_the_same_frame(read, form):
    assert_frame_equal(read(FORMATS[form]), FRAME, check_exact=True)


@pytest.mark.parametrize("form", FORMATS)
def test_streaming_gives_the_same_rows(write, monkeypatch, form):
    monkeypatch.setattr(_table, "STREAM_BYTES", 1000)
    monkeypatch.setattr(_parquet, "BLOCK_CELLS", 500)
    path, kinds = write(FORMATS[form]), dict(reversed(KINDS.items()))
    frames = list(iter_table(path, kinds))
    assert max(map(len, frames)) < len(FRAME) / 2
    assert_frame_equal(pd.concat(frames), FRAME[list(kinds)], check_exact=True)
    assert_frame_equal(read_table(path, kinds=kinds), FRAME[list(kinds)], check_exact=True)


@pytest.mark.parametrize("learner", [C45Classifier, ImbTreeClassifier])
@pytest.mark.parametrize("form", ["csv", "european", "arff", "parquet"])
def test_every_format_gives_the_predictions_of_the_frame(read, learner, form):
    plain = FRAME.drop(columns="label").astype({"code": object, "when": "datetime64[ns]"})
    reference = learner().fit(plain, list(FRAME["label"]))
    assert reference.get_n_leaves() > 1
    X, y, _ = split_table(read(FORMATS[form]))
    for model in (reference, learner().fit(X, y)):
        np.testing.assert_array_equal(model.predict_proba(X), reference.predict_proba(plain))


def test_levels_that_are_not_text_predict_from_a_csv_file(read):
    X = pd.DataFrame({"flag": [True, False] * 20, "size": pd.Categorical([1, 1, 2, 2] * 10)})
    model = C45Classifier().fit(X, X["flag"] & (X["size"] == 2))
    kinds = {"flag": [False, True], "size": [1, 2]}
    found = read("flag,size\nTRUE,2.0\nfalse,2\nTRUE,7\n", kinds=kinds)
    expected = pd.DataFrame({"flag": [True, False, True], "size": [2, 2, None]})
    np.testing.assert_array_equal(model.predict_proba(found), model.predict_proba(expected))


def test_a_stream_keeps_the_notation_it_began_with(write, small_chunks):
    rows = ["31/01/2024\t0,5"] * 5 + ["01/02/2024\t1.234"] * 5
    path = write("\n".join(["d\tx", *rows]))
    *_, last = iter_table(path, {"d": "datetime", "x": "numeric"})
    assert list(last.iloc[-1]) == [pd.Timestamp("2024-02-01"), 1234]
    with pytest.raises(ValueError, match="line 12, column 'd'"):
        list(iter_table(write("\n".join(["d\tx", *rows, "01/31/2024\t1"])), {"d": "datetime"}))


def test_kinds_come_from_the_caller(read, write):
    text = "Code,x,messy\n1,2,1\n2,two,2\n3,two,oops\n"
    assert read(text, kinds={"code": "nominal"}).to_dict("list") == {"code": ["1", "2", "3"]}
    assert list(read(text, ignore=["messy"], types={"x": "nominal"})) == ["Code", "x"]
    with pytest.raises(ValueError, match="line 3, column 'x': 'two' is not a number"):
        read(text, kinds={"x": "numeric"})
    with pytest.raises(ValueError, match="no column 'age'; the columns are 'Code', 'x', 'messy'"):
        next(iter_table(write(text), {"age": "numeric"}))


def test_no_rows_stream_as_one_empty_frame(write):
    (frame,) = iter_table(write("x,when,code,label\n"), KINDS)
    assert_frame_equal(frame, FRAME[:0])


def test_split_table_makes_whole_labels_integers(read):
    X, y, _ = split_table(read("a,b\n0.5,1\n0.25,?\n1.5,0\n").dropna())
    assert (list(X), list(y), y.dtype) == (["a"], [1, 0], np.int64)


def test_parquet_types(tmp_path):
    columns = {
        "int": [3, None],
        "decimal": [Decimal("0.1"), None],
        "date": [date(2024, 1, 31), None],
        "zoned": pa.array([3600, None], pa.timestamp("s", "Asia/Tokyo")),
        "time": [time(1, 30), None],
        "bool": [True, None],
        "text": [" NA", None],
        "null": [None, None],
        "list": [[1], None],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "t")
    frame = read_table(path, ignore=["list"])
    times = pd.Timestamp("2024-01-31"), pd.Timestamp("1970-01-01 01:00"), pd.Timedelta("1.5h")
    assert list(frame.iloc[0])[:-1] == [3, 0.1, *times, True, " NA"]
    assert frame.iloc[1].isna().all()
    levels = read_table(path, kinds={"int": ["3"], "bool": ["TRUE"], "null": ["a"]})
    assert list(levels.iloc[0])[:2] == ["3", "TRUE"]
    with pytest.raises(ValueError, match="row 1, column 'list'"):
        read_table(path)
    with pytest.raises(ValueError, match=r"row 1, column 'date'.*not a number"):
        read_table(path, kinds={"date": "numeric"})


def test_timestamps_as_spark_writes_them(tmp_path):
    days = [datetime(9999, 12, 31), datetime(1, 1, 1)]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"until": days}), tmp_path / "t", **options)
    assert list(read_table(tmp_path / "t")["until"]) == days


@pytest.mark.parametrize("store_schema", [True, False])
def test_uuid_and_json_are_text(tmp_path, store_schema):
    keys, notes = pa.array([UUID(int=7).bytes, None], pa.uuid()), pa.array(["{}", None], pa.json_())
    pq.write_table(
        pa.table({"key": keys, "note": notes}), tmp_path / "t", store_schema=store_schema
    )
    frame = read_table(tmp_path / "t")
    assert list(frame.iloc[0]) == [str(UUID(int=7)), "{}"]
    assert frame.iloc[1].isna().all()


def test_periods_are_dates_and_intervals_are_text(write):
    frame = pd.DataFrame(
        {
            "month": pd.PeriodIndex(["2024-02", None], freq="M"),
            "band": pd.arrays.IntervalArray.from_tuples([(0, 1.5), None]),
        }
    )
    # In a new process, pandas has not yet told Arrow of its types.
    code = "import sys, imbtree.io as io; print(io.read_table(sys.argv[1]).to_csv(), end='')"
    found = subprocess.check_output([sys.executable, "-c", code, write(frame.to_parquet())])
    assert found == b',month,band\n0,2024-02-01,"(0.0, 1.5]"\n1,,\n'


def test_a_folder_of_parts(tmp_path):
    for i in range(12):
        FRAME[10 * i : 10 * i + 10].to_parquet(tmp_path / f"part.{i}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert_frame_equal(read_table(tmp_path), FRAME)
    FRAME.drop(columns="x").to_parquet(tmp_path / "part.12.parquet")
    with pytest.raises(ValueError, match=r"part\.12\.parquet has no column 'x'"):
        read_table(tmp_path)


def test_folders_name_the_values_of_partitions(tmp_path):
    parts = {"y=a/n=1": [None], "y=__HIVE_DEFAULT_PARTITION__/n=2": ["u"], "y=b/n=3": ["v"]}
    for name, cells in parts.items():
        (tmp_path / name).mkdir(parents=True)
        pq.write_table(pa.table({"x": cells}), tmp_path / name / "0.parquet")
    assert (
        read_table(tmp_path)[["x", "y", "n"]].to_csv(index=False)
        == "x,y,n\nu,,2.0\n,a,1.0\nv,b,3.0\n"
    )


@pytest.mark.parametrize("in_files", [False, True])
def test_partition_values_are_typed_as_text_is(tmp_path, in_files):
    for code, rate in [("01", 0.5), ("1", 1.5)]:
        (folder := tmp_path / f"code={code}" / f"rate={rate}").mkdir(parents=True)
        keys = {"code": [code], "rate": [rate]} if in_files else {}
        pq.write_table(pa.table({"x": [1], **keys}), folder / "0.parquet")
    found = read_table(tmp_path).to_dict("list")
    assert found == {"x": [1, 1], "code": ["01", "1"], "rate": [0.5, 1.5]}


def test_a_repeated_name_in_parquet_can_be_ignored(tmp_path):
    pq.write_table(pa.table([[1], [2], [3]], names=["a", "b", "a"]), tmp_path / "t")
    assert read_table(tmp_path / "t", ignore=["a"]).to_dict("list") == {"b": [2]}


def test_parquet_keeps_categories_and_weights_and_drops_the_index(read):
    frame = read("@attribute c {z,unused,a}\n@data\na,{2}\n?\nz,{3}\n")
    frame["n"] = pd.Categorical([2, 1, 2])
    assert_frame_equal(read(frame.to_parquet()), frame)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\x03\x04\x14\x00", "workbook .*save the sheet as CSV"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "Excel workbook"),
        (b'[{"a": 1}]', "JSON"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a text or Parquet file"),
        (FORMATS["csv gzip"][:-20], "gzip data is damaged"),
        (FORMATS["parquet"][:-20], "Parquet"),
    ],
    ids=range(6),
)
def test_other_and_damaged_files(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_only_local_files(tmp_path):
    with pytest.raises(ValueError, match="only local files"):
        read_table(tmp_path.as_uri())
    with pytest.raises(ValueError, match="directory"):
        read_table(tmp_path)
    with pytest.raises(FileNotFoundError):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    "option",
    [
        {"decimal": ";"},
        {"delimiter": "::"},
        {"quotechar": ","},
        {"encoding": "no"},
        {"header_line": -1},
        {"kinds": {"x": "int"}},
    ],
)
def test_bad_options(read, option):
    with pytest.raises(ValueError, match=next(iter(option)).removesuffix("s")):
        read(FORMATS["csv"], **option)


def test_limits(read, monkeypatch):
    with pytest.raises(ValueError, match="gzip bomb"):
        read(gzip.compress(b"1,2\n" * 2**20) * 100)
    with pytest.raises(ValueError, match="line is longer than the limit"):
        read(b"a," * 2**24)
    with pytest.raises(ValueError, match="limit of 100,000 columns"):
        read("".join(f"@attribute a{i} real\n" for i in range(100_001)) + "@data\n")
    monkeypatch.setattr(_table, "MAX_CELLS", 100)
    with pytest.raises(ValueError, match="limit of 100 cells"):
        read(FORMATS["parquet"])


FUZZ_SEEDS = {
    "arff": ARFF_HEADER.encode() + b"1,2024-01-31,'007',no,{2} % c\n{0 1, 3 yes}\n?,?,1,\"no\"\n",
    "csv": b'T\n\na;b;c;d\n"x\ny";1.234,5 \xe2\x82\xac;31.01.2024 7:30;1:00:00\nz;(5);1.2.2024;?\n',
    "parquet": FRAME[:5].to_parquet(compression=None),
    "gzip": gzip.compress(b"a,b\n1,2\n", mtime=0),
}


@pytest.mark.parametrize("form", FUZZ_SEEDS)
def test_fuzzing_raises_only_value_errors(write, form):
    rng = random.Random(0)
    refusals = []
    for _ in range(120):
        data = bytearray(FUZZ_SEEDS[form])
        for _ in range(rng.randint(1, 4)):
            start, size = rng.randrange(len(data)), rng.randrange(3)
            pool = rng.choice([data, b"\0\xff\r\n\t ,;'\"%{}?\\@-e9"])
            n_new = size if form == "parquet" else rng.randrange(3)
            data[start : start + size] = rng.choices(pool, k=n_new)
        path = write(bytes(data))
        try:
            read_table(path)
        except ValueError as error:
            refusals.append(str(error))
    assert refusals
    assert all(message.startswith(f"{path}: ") for message in refusals)


def test_importing_leaves_scikit_learn_out():
    code = "import sys, imbtree.io; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
