import pytest
from hypothesis import given
from hypothesis import strategies as st

from contrasort.files.mentions import by_mention, split_text
from contrasort.files.tables import Table


@pytest.mark.parametrize(
    ("text", "per", "pieces"),
    [
        (
            "Dr. Lee was late. the food was cold! Fine.",
            "sentence",
            "Dr. Lee was late.|the food was cold!|Fine.",
        ),
        ("It cost 3.50, e.g. too much", "sentence", "It cost 3.50, e.g. too much"),
        ("- Good price\n- slow delivery\n\n", "sentence", "Good price|slow delivery"),
        ("<p>Good price</p><p>slow <b>van</b></p>", "sentence", "Good price|slow van"),
        ("遅い。高い。", "sentence", "遅い。|高い。"),
        ("Good price, but slow delivery", "sentence", "Good price, but slow delivery"),
        ("Good price, but slow delivery; rude", "clause", "Good price|slow delivery|rude"),
        ("the food was cold and the staff were rude", "clause", "the food was cold|the staff were rude"),
        ("red, green and blue shirts", "clause", "red, green and blue shirts"),
        ("long " * 13 + "line\r\nthat goes on", "sentence", "long " * 13 + "line that goes on"),
        ("👍", "clause", "👍"),
        ("  ", "clause", ""),
    ],
)
def test_pieces(text, per, pieces):
    assert split_text(text, per) == pieces.split("|")


@given(st.lists(st.sampled_from(["tea", "Milk", "oil.", "rum,", "gin;", "!", "\n", "e.g."])), st.booleans())
def test_no_word_is_lost_or_moved(words, clauses):
    pieces = split_text(" ".join(words), "clause" if clauses else "sentence")
    assert [*filter(str.isalpha, "".join(pieces))] == [*filter(str.isalpha, "".join(words))]


def test_each_piece_has_its_rows_cells_number_and_place():
    table = Table(["Mention", "text"], [["a", "One. Two."], ["b", ""]], name="t.csv", numbers=[2, 5])
    cut = by_mention(table, ["text"], "sentence", start=10)
    assert cut.columns == ["input_Mention", "text", "source_row", "mention"]
    assert cut.rows == [
        ["a", "One. Two.", "11", "One."],
        ["a", "One. Two.", "11", "Two."],
        ["b", "", "12", ""],
    ]
    assert cut.place(2) == "row 5 of t.csv"
