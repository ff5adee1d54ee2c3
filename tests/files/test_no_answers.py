"""One notion of a text that is no answer, and of a cell that is no label."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Taxonomy
from contrasort.configuration.text_cleaning import as_typed, clean_texts
from contrasort.files.labelled import parse_some_paths, read_some_paths
from contrasort.files.mentions import by_mention
from contrasort.files.tables import Table, true_labels
from contrasort.results.record import Record
from contrasort.results.rows import Rows
from contrasort.results.settings import Settings
from contrasort.trainers.clustering.seeds import read_seeds
from contrasort.verbs.lesson import Lesson

NO_LABELS = ["", " ", "-1", "-1.0", "NA", "n/a", "NaN", "null", "[]", "?", "#N/A", "[null]"]


def labels(*cells, known=None, **marks):
    found = read_some_paths(Table.from_columns({"label": cells}), ["label"], marks, known)
    return [" | ".join(map(" > ".join, paths)) for paths in found]


@pytest.mark.parametrize(
    "cell", ["NA", " n/a ", "N.A.", "<NA>", "nan", "NULL", "None.", "-", "...", "No comment"]
)
def test_a_non_answer_is_blank_in_a_table_in_python_and_among_mentions(cell):
    table = Table(["a", "b"], [[cell, ""], [cell, "too slow"]])

    assert table.texts(["a", "b"]) == clean_texts([cell, "too slow"]) == ["", "too slow"]
    assert by_mention(table, ["a", "b"], "sentence").column("mention") == ["", "too slow"]
    assert as_typed(pickle.loads(pickle.dumps(table.texts(["a", "b"])[0]))) == cell.strip()


@pytest.mark.parametrize("text", ["no", "0", "None arrived", "Nana", ":(", "!!!", "👍", "无", "na ja"])
def test_a_short_answer_is_an_answer(text):
    assert clean_texts([text]) == [text]


@given(st.lists(st.sampled_from([*NO_LABELS, "3", "7", "fees", "None"]), min_size=1, max_size=8))
def test_every_route_takes_the_same_cells_for_unlabelled(cells):
    wanted = ["" if cell in NO_LABELS else cell for cell in cells]

    assert labels(*cells) == true_labels(cells) == wanted
    assert parse_some_paths(cells) == [[(cell,)] if cell else [] for cell in wanted]
    if any(wanted):
        seeds = read_seeds(cells, None, num_clusters=None, preset="fast", images=False)
        assert [[*seeds.names, ""][own] for own in seeds.name_of_row] == wanted


def test_minus_one_is_a_category_on_a_scale_and_is_asked_about_where_it_may_be():
    assert labels("-1", "1") == ["-1", "1"] and labels("-2", "-1", "2") == ["-2", "-1", "2"]
    assert parse_some_paths(np.array([-1, 0, 1, 2]))[0] == []
    with pytest.raises(InputError, match="-1 may be a category"):
        labels("-1", "0", "1")
    assert labels("-1", "0", "1", known=Taxonomy([("-1",), ("0",), ("1",)])) == ["-1", "0", "1"]


def test_a_taxonomy_makes_any_name_a_category():
    assert labels("NA", "EU", known=Taxonomy([("NA",), ("EU",)])) == ["NA", "EU"]


def test_no_label_ends_a_path_of_levels():
    table = Table(["team", "topic"], [["Cards", "NA"], ["NA", "NA"], ["Cards", "Lost"]])

    assert read_some_paths(table, table.columns, {}) == [[("Cards",)], [], [("Cards", "Lost")]]


def annotation(*chosen):
    return {"id": 1, "result": [{"type": "choices", "value": {"choices": chosen}}] * bool(chosen)}


@pytest.mark.parametrize(
    ("cell", "label"),
    [
        ({"choices": ["fees", "app"]}, "fees | app"),
        ([{"taxonomy": [["Cards", "Lost"], ["App"]]}], "Cards > Lost | App"),
        ([annotation("fees"), annotation(), annotation("fees")], "fees"),
        ([annotation()], ""),
        ([annotation("fees") | {"was_cancelled": True}], ""),
        ([{"value": "fees", "user_id": "u"}], "fees"),
    ],
)
def test_a_labelling_tools_objects_give_their_labels(cell, label):
    assert labels(json.dumps(cell), str(json.loads(json.dumps(cell))), "other") == [label, label, "other"]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ({"id": 3, "name": "fees"}, "row 2 of the table is an object"),
        ([[0, 4, "fees"]], "row 2 of the table marks a span"),
        ([annotation("fees"), annotation("app")], "row 2 of the table holds several annotations"),
    ],
)
def test_other_objects_are_refused(cell, message):
    with pytest.raises(InputError, match=message):
        labels("fees", json.dumps(cell))


@pytest.mark.parametrize("cell", ["('a', 'b')", "{'a'}", "{a,b}", 'c("a", "b")'])
def test_a_programs_tuple_or_set_is_not_learnt_as_one_name(cell):
    with pytest.raises(InputError, match="several labels or one path"):
        labels("fees", cell)


def test_a_label_that_prodigy_kept_as_rejected_is_none():
    table = Table(["label", "answer", "_input_hash"], [["fees", "accept", "1"], ["app", "reject", "2"]])

    assert read_some_paths(table, ["label"], {}) == [[("fees",)], []]


def test_options_may_each_end_with_a_semicolon():
    assert labels("fees;", "app;", "fees;app;") == ["fees", "app", "fees | app"]


def test_a_rows_label_is_not_given_to_a_non_answer_in_it():
    table = Table(["text"], [["Too slow. No comment."], ["No comment."]])
    cut = by_mention(table, ["text"], "sentence")
    whole, pieces = (
        Rows(own, own.texts([column]), [str(at) for at in range(len(own))])
        for own, column in ((table, "text"), (cut, "mention"))
    )
    lesson = Lesson(whole, Settings(kind="categories"), Record(), {}, [[("speed",)], []])

    assert len(pieces) == 3 and list(lesson.record_for(pieces).answers) == ["0"]


@pytest.mark.parametrize("mark", ["#", ";", ", ", "/", "\n"])
def test_a_mark_between_labels_that_also_stand_alone_separates_them(mark):
    cells = ["fees", "app", f"fees{mark}app"]

    assert labels(*cells)[2] == "fees | app"
    whole = clean_texts(cells)
    assert labels(*cells, label_separator="|") == labels(*cells, known=Taxonomy((c,) for c in cells)) == whole
    assert labels("fees", f"pots{mark}pans")[1:] == clean_texts([f"pots{mark}pans"])
