"""Labels and taxonomies as people have them."""

import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from contrasort.configuration.errors import InputError
from contrasort.files.tables import Table, parse_paths, read_paths
from contrasort.files.taxonomies import place_in_taxonomy, read_taxonomy


def paths(*cells, **options):
    return read_paths(Table.from_columns({"labels": cells}), ["labels"], **options)


@pytest.mark.parametrize(
    "form", ["[{}, {}, {}]", "[{}. {}. {}.]", "{} {} {}", "{}|{}|{}", "({}.0,{}.0,{}.0)"]
)
def test_vectors_of_flags_are_refused(form):
    with pytest.raises(InputError, match=r"vectors of 3 zeros and ones.*Give names"):
        paths(form.format(0, 1, 1), form.format(1, 0, 0))


@pytest.mark.parametrize("kind", [list, np.array, pd.DataFrame, scipy.sparse.csr_matrix])
def test_vectors_are_refused_in_python_too(kind):
    with pytest.raises(InputError, match="vectors of 3"):
        parse_paths(kind([[0, 1, 1], [1, 0, 0]]))


@pytest.mark.parametrize(
    ("on", "off"),
    [("1", "0"), ("1.0", "0.0"), ("TRUE", "FALSE"), ("x", ""), ("Yes", "no"), ("Checked", "Unchecked")],
)
def test_indicator_columns_give_their_names(on, off):
    columns = {"Fees": [on, on, off], "Cards > Lost": [off, on, on]}
    wanted = [[("Fees",)], [("Fees",), ("Cards", "Lost")], [("Cards", "Lost")]]

    assert read_paths(Table.from_columns(columns), list(columns)) == wanted
    assert parse_paths(pd.DataFrame(columns)) == wanted


@pytest.mark.parametrize(("stray", "rows"), [("?", 6), ("N/A", 6), ("11", 60)])
def test_a_stray_cell_among_flags_is_named(stray, rows):
    table = Table(["fees", "app"], [["1", "0"], ["0", stray], *[["0", "1"]] * rows])

    with pytest.raises(InputError, match=f"'app' cell in row 2 of the table is '{re.escape(stray)}'.*1 or 0"):
        read_paths(table, table.columns)


@pytest.mark.parametrize("rows", [[["0", "1"]] * 9 + [["1", "2"]], [["No", ""]] * 9 + [["Yes", "Late"]]])
def test_levels_may_look_like_flags_in_part(rows):
    table = Table(["first", "second"], rows)

    assert read_paths(table, table.columns)[-1] == [tuple(rows[-1])]


def test_a_name_that_starts_with_the_level_mark_is_told_the_flag():
    with pytest.raises(InputError, match=r"has a gap.*--level-separator"):
        paths(">100 days")
    assert paths(">100 days", level_separator="::") == [[("›100 days",)]]


def test_a_row_of_zeros_has_a_label_of_its_own_and_one_column_of_flags_is_two_labels(caplog):
    table = Table.from_columns({"rude": ["1", "0"], "spam": ["0", "0"]})

    assert read_paths(table, table.columns) == [[("rude",)], [("(none)",)]] and "no label set" in caplog.text
    assert read_paths(table, ["rude"]) == [[("1",)], [("0",)]]


@pytest.mark.parametrize("arrow", [" -> ", "->", " => ", " >> ", " --> ", " → "])
def test_arrows_separate_levels(arrow):
    assert paths(f"Bank{arrow}C-", "Bank > C-") == [[("Bank", "C-")]] * 2


@pytest.mark.parametrize("mark", [",", ";"])
def test_another_mark_between_labels_is_pointed_out_and_can_be_chosen(caplog, mark):
    cells = ["fees", "app", f"fees{mark} app"]

    assert len(paths(*cells)[2]) == 1 and f"--label-separator '{mark}'" in caplog.text
    assert paths(*cells, label_separator=mark)[2] == [("fees",), ("app",)]


@pytest.mark.parametrize("mark", ["/", "::", " - "])
def test_another_mark_between_levels_is_pointed_out_and_can_be_chosen(caplog, mark):
    cells = [f"Bank{mark}Fees", f"Bank{mark}App"]

    assert len(paths(*cells)[0][0]) == 1 and f"--level-separator '{mark}'" in caplog.text
    assert paths(*cells, level_separator=mark) == [[("Bank", "Fees")], [("Bank", "App")]]


def test_a_mark_inside_a_name_gets_no_warning(caplog):
    paths("Pots, Pans & Woks", "TV/Radio", "Kettles", "Lamps")
    paths("A", "B", "N/A")

    assert not caplog.text


def test_our_own_guard_and_a_floats_zero_make_no_other_label():
    assert paths("@desk", "'@desk", "'- poor", "'tis", "3", "3.0", "3") == [
        [(name,)] for name in ("@desk", "@desk", "- poor", "'tis", "3", "3", "3")
    ]


TREE = [("Food",), ("Food", "Fruit"), ("Food", "Fruit", "Apples"), ("Tools",)]


def read(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    return read_taxonomy(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content", "apples"),
    [
        ("a.txt", "# v2\n5 - Food\n9 - Food > Fruit\n73 - Food > Fruit > Apples\n6 - Tools\n", "73"),
        ("a.txt", "1. Food\n1.1 Fruit\n1.1.10 Apples\n2. Tools\n", "1.1.10"),
        ("a.tsv", "73\tFood > Fruit > Apples\n6\tTools\n", "73"),
        ("a.csv", "5,Food,,\n9,Food,Fruit,\n73,Food,Fruit,Apples\n6,Tools,,\n", "73"),
        ("a.csv", "path,category_id\nFood > Fruit > Apples,ap-1\nTools,to\n", "ap-1"),
        ("a.csv", "id,name,parent_id\n3,Apples,2\n1,Food,\n2,Fruit,1.0\n4,Tools,0\n", "3"),
        ("a.csv", "code,title\n0,Food\n01,Fruit\n0110,Apples\n1,Tools\n", "0110"),
        ("a.csv", "code,title\n1000,Food\n1100,Fruit\n1120,Apples\n2000,Tools\n", "1120"),
        (
            "a.csv",
            "Seq. No.,NAICS Code,NAICS Title\n1,31-33,Food\n2,321,Fruit\n3,3211,Apples\n4,42,Tools",
            "3211",
        ),
    ],
)
def test_ids_beside_names_nest_them_and_work_as_labels(tmp_path, name, content, apples):
    tree = read(tmp_path, name, content)
    labels = parse_paths([apples, apples.lstrip("0"), "apples", f"{apples} - Food > Fruit > Apples"])

    assert tree.nodes == TREE
    assert place_in_taxonomy(labels, tree.nodes, ["row"] * 4, tree.codes) == [[TREE[2]]] * 4


@pytest.mark.parametrize(
    "content", ["Food\n  Fruit\n    Apples\nTools\n", "- Food\n\t- Fruit\n\t\t- Apples\n- Tools\n"]
)
def test_an_outline_is_nested_by_its_indents(tmp_path, content):
    assert read(tmp_path, "a.txt", content).nodes == TREE


@given(st.integers(0, 2), st.integers(2, 130))
def test_serial_ids_nest_nothing(tmp_path_factory, first, count):
    content = "id,name\n" + "".join(f"{first + n},topic {chr(0x4E00 + n)}\n" for n in range(count))
    tree = read(tmp_path_factory.getbasetemp(), "serial.csv", content)

    assert (len(tree), tree.depth, len(tree.codes)) == (count, 1, count)


def test_a_parent_id_that_is_missing_is_named(tmp_path):
    with pytest.raises(InputError, match="parent '7' of '3'"):
        read(tmp_path, "a.csv", "id,name,parent_id\n1,Food,\n2,Fruit,1\n3,Apples,7\n")
