import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from contrasort.configuration.errors import InputError
from contrasort.files.tables import (
    RowWriter,
    Table,
    canonical_labels,
    clean_text,
    parse_paths,
    read_paths,
    read_table,
)

LONG = ["my new card has still not arrived", "the app will not let me in today"]


def test_specs_tolerate_case_spaces_and_commas_in_names():
    table = Table([" Title ", "Why, then?", "Why"], [])

    assert table.resolve("title , why, then?,WHY", option="--text") == ["Title", "Why, then?", "Why"]
    with pytest.raises(InputError, match=r"named 'body'. Found: 'Title', .* --labels"):
        table.resolve(["Title", "body"], option="--labels")


@pytest.mark.parametrize("header", [["text", "text"], ["Text", "TEXT"]])
def test_a_repeated_name_is_ambiguous(header):
    table = Table(header, [LONG])

    with pytest.raises(InputError, match="2 columns"):
        table.resolve("text", option="--text")
    assert table.column(table.columns[1]) == LONG[1:]


@pytest.mark.parametrize(
    "columns",
    [
        {"found": LONG, "id": ["A-1", "A-2"], "team": ["card team", "apps"]},
        {"found": ["我的银行卡还没有收到", "无法登录应用程序"], "id": ["A-1", "A-2"]},
        {"found": ["apple", "pear"], "id": ["1", "2"]},
        {"found": LONG, "excluded": LONG},
    ],
)
def test_the_evident_text_column_is_found(columns):
    assert Table.from_columns(columns).text_columns(None, exclude=["excluded"]) == ["found"]


@pytest.mark.parametrize(
    "columns",
    [
        {"ticket": ["A-1", "A-2"], "n": ["1", "2"]},
        {"key": ["abc", "xyz"], "n": ["1", "2"]},
        {"id": ["A-1", "A-2"]},
    ],
)
def test_ids_are_never_the_evident_text(columns):
    with pytest.raises(InputError, match="--text"):
        Table.from_columns(columns).text_columns(None)


def test_two_columns_of_prose_need_a_choice():
    with pytest.raises(InputError, match=r"'question', 'answer'.*--text"):
        Table.from_columns({"question": LONG, "answer": LONG}).text_columns(None)


def test_texts_are_joined_and_normalised():
    table = Table.from_columns({"a": [" cafe\u0301\r\nbar ", " "], "b": ["\ufeffx\u00a0y", ""]})

    assert table.texts(["a", "b"]) == ["café bar x y", ""]
    assert [clean_text(value) for value in (None, np.nan, np.float32("nan"), pd.NA, pd.NaT)] == [""] * 5
    assert [clean_text(value) for value in ("NA", 7, "\x1b[32mok\x1b[0m")] == ["NA", "7", "ok"]


@given(st.text())
def test_cleaning_twice_changes_nothing(text):
    assert clean_text(clean_text(text)) == clean_text(text)


def test_labels_take_their_commonest_spelling(caplog):
    labels = ["lost card", "Lost  Card ", "Lost Card", "Ｌｏｓｔ card", "Lost card.", ""]

    assert canonical_labels(labels) == ["Lost Card"] * 4 + ["Lost card.", ""]
    assert "kept apart" in caplog.text


@pytest.mark.parametrize(
    "cell",
    [
        "A > B/C, d | E",
        "A>B/C, d|E|E",
        '["A > B/C, d", "E"]',
        '[["A", "B/C, d"], ["E", null]]',
        "['A > B/C, d', 'E']",
        "['A > B/C, d'\n 'E']",
    ],
)
def test_every_form_of_path_cell_reads_alike(cell):
    assert read_paths(Table.from_columns({"labels": [cell]}), ["labels"]) == [[("A", "B/C, d"), ("E",)]]


def test_spellings_merge_by_node_and_paths_end_at_any_depth():
    table = Table.from_columns(
        {"1": ["A", "a ", "A", "B", "B"], "2": ["Other", "other", "Other", "OTHER", ""]}
    )

    assert read_paths(table, ["1", "2"]) == [[("A", "Other")]] * 3 + [[("B", "OTHER")], [("B",)]]


def test_marks_in_a_level_column_never_make_a_level(caplog):
    [[path]] = read_paths(Table.from_columns({"1": ["Age"], "2": ["> 65 | retired"]}), ["1", "2"])

    assert path == ("Age", "› 65 ¦ retired") and "single names" in caplog.text
    assert parse_paths([" > ".join(path)]) == [[path]]


@pytest.mark.parametrize(
    ("cell", "message"),
    [(" ", "is empty"), ("[]", "is empty"), ("A > > C", "gap"), ("A>" * 33, "limit is 32")],
)
def test_a_bad_label_names_its_row(cell, message):
    with pytest.raises(InputError, match=f"row 2 .*{message}"):
        read_paths(Table.from_columns({"labels": ["A", cell]}), ["labels"])


@pytest.mark.parametrize(
    "labels",
    [
        ["A > B", "C"],
        [["A > B"], np.array(["C"])],
        [[["A", "B"]], [("C",)]],
        [("A", "B"), ("C",)],
        np.array([["A", "B"], ["C", ""]]),
        pd.DataFrame({"1": ["A", "C"], "2": ["B", None]}),
        pd.Series(["A > B", "C"], index=[5, 3]),
    ],
)
def test_python_labels_come_in_many_forms(labels):
    assert parse_paths(labels) == [[("A", "B")], [("C",)]]


NAMES = st.text("ab/,é 1", min_size=1, max_size=4).map(clean_text).filter(bool)


@given(st.lists(st.lists(NAMES, min_size=1, max_size=4).map(tuple), min_size=1, max_size=3, unique=True))
def test_written_paths_read_back(paths):
    assert parse_paths([" | ".join(map(" > ".join, paths))]) == [paths]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_cells_come_back_as_typed_but_never_as_formulas(tmp_path, name):
    cells = ["007", "NA", "-5", "+1.5e3", " a\r\nb\x07 ", "#N/A", "=1+1", "-2+3", "@me", "+44 20"]
    table = Table(["=x", "cluster", "input_cluster"], [[cell, "c", "i"] for cell in cells])
    added = {"cluster": np.full(10, -1), "name": ["=A1"] * 10, "confidence": np.float32([0.1] * 9 + [np.nan])}

    with RowWriter(tmp_path / name) as writer:
        writer.write(table, added)
        writer.write(table, added)

    written = read_table(tmp_path / name)
    guard = "'" * name.endswith("csv")  # A workbook's cell is typed as text, and needs none.
    assert written.header[1:] == ["input_input_cluster", "input_cluster", "cluster", "name", "confidence"]
    assert written.column(f"{guard}=x") == 2 * [*cells[:6], *(guard + cell for cell in cells[6:])]
    assert written.rows[0][3:] == ["-1", f"{guard}=A1", "0.1"] and written.rows[-1][-1] == ""
    if name.endswith("xlsx"):
        sheet = openpyxl.load_workbook(tmp_path / name).active
        assert {cell.data_type for cell in sheet["A"]} == {"s"}
    else:
        with (tmp_path / name).open(encoding="utf-8", newline="") as file:
            assert list(csv.reader(file)) == [written.header, *written.rows]


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("p.tsv", lambda path: pd.read_csv(path, sep="\t", dtype={"id": str})),
        ("p.csv.gz", lambda path: pd.read_csv(path, dtype={"id": str})),
        ("p.jsonl", lambda path: pd.read_json(path, lines=True, dtype={"id": str})),
        ("p.json", lambda path: pd.read_json(path, dtype={"id": str})),
        ("p.PARQUET", pd.read_parquet),
    ],
)
def test_the_output_has_the_format_that_its_suffix_names(tmp_path, name, load):
    table = Table(["id", "text"], [["007", "a,\tb\n“c”"]])
    with RowWriter(tmp_path / name) as writer:
        writer.write(table, {"cluster": [0], "confidence": [None]})
        writer.write(table, {"cluster": [2], "confidence": [0.5]})

    frame = load(tmp_path / name)
    assert frame.iloc[1].to_dict() == {"id": "007", "text": "a,\tb\n“c”", "cluster": 2, "confidence": 0.5}
    assert len(frame) == 2 and pd.isna(frame["confidence"][0])


@pytest.mark.parametrize("name", ["p.xls", "p.ods", "p.parquet.gz"])
def test_a_format_that_cannot_be_written_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="End the name in"), RowWriter(tmp_path / name):
        pass
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet", "out.json"])
def test_an_interrupted_write_leaves_the_earlier_file(tmp_path, name):
    (tmp_path / name).write_text("earlier")

    with pytest.raises(KeyboardInterrupt), RowWriter(tmp_path / name) as writer:
        writer.write(Table.from_columns({"text": LONG}), {})
        raise KeyboardInterrupt

    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_the_input_is_never_replaced(tmp_path):
    (tmp_path / "t.csv").write_text("text\na\n")

    with pytest.raises(InputError, match="is the input"), RowWriter(tmp_path / "t.csv") as writer:
        writer.write(read_table(tmp_path / "t.csv"), {"cluster": [0]})
    assert (tmp_path / "t.csv").read_text() == "text\na\n"
