"""The header is found by the table's shape, and whatever is left out is said."""

import logging

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contrasort.configuration.errors import InputError
from contrasort.files.tables import read_table
from contrasort.files.texts import read_texts
from support.tables import FORMATS, GRIDS, save

WORDS = ["Question", "Text", "Feedback", "Message", "Comment", "Label", "Status", "ID", "Other", "text"]
SENTENCES = [
    "my parcel has still not arrived",
    "How do I change my address?",
    "Thanks, that worked well for me",
    "the invoice shows the wrong total",
    "help",
    "order 4417 came in two parts; why?",
]
COLUMNS = {
    "category": (["Type", "Via", "Kanal", "Feedback", "Question", "Q3"], lambda row: st.sampled_from(WORDS)),
    "prose": (["Details", "Verbatim", "Antwort", "What went wrong?"], lambda row: st.sampled_from(SENTENCES)),
    "id": (["Ref", "#", "Ticket no."], lambda row: st.just(f"T-{row}")),
    "number": (["Score", "2024", "Amount (€)"], lambda row: st.sampled_from(["1", "4.5", "120", ""])),
    "date": (["Opened", "Created at"], lambda row: st.just(f"2025-03-{row + 1:02}")),
}


@st.composite
def tables(draw):
    kinds = draw(st.permutations(["category", *draw(st.sets(st.sampled_from(sorted(COLUMNS))).map(sorted))]))
    header = draw(
        st.tuples(*(st.sampled_from(COLUMNS[k][0]) for k in kinds)).filter(lambda h: len({*h}) == len(h))
    )
    rows = [[draw(COLUMNS[kind][1](row)) for kind in kinds] for row in range(draw(st.integers(1, 25)))]
    return list(header), [row for row in rows if len(row) == 1 or row != list(header)] or [
        ["Other"] * len(kinds)
    ]


@pytest.mark.parametrize("kind", FORMATS)
@settings(max_examples=60)
@given(tables(), st.data())
def test_every_row_comes_back_under_an_ordinary_header(tmp_path_factory, kind, table, data):
    header, rows = table
    expect = data.draw(st.lists(st.sampled_from(header), max_size=1))

    found = read_table(save(tmp_path_factory.getbasetemp() / f"t.{kind}", [header, *rows]), expect=expect)

    assert (found.columns, found.rows) == (header, rows)


TICKETS = [[f"T-{n}", WORDS[n % 3], WORDS[1 + n % 4], SENTENCES[n % 4]] for n in range(12)]
HEADER = ["Ref", "Kind", "Channel", "Details"]


@pytest.mark.parametrize("kind", GRIDS)
def test_a_row_of_header_like_cells_stays_a_row_even_if_one_is_named(tmp_path, kind):
    path = save(tmp_path / f"t.{kind}", [HEADER, *TICKETS])

    assert read_texts(path, text=None).texts == [row[3] for row in TICKETS]
    with pytest.raises(InputError, match=r"No column .* named 'Text'"):
        read_texts(path, text="Text")


def test_a_keyword_after_a_blank_line_is_no_header(tmp_path):
    (tmp_path / "t.csv").write_text("Suchwort\nred shoes\nno refund\n\ncomment\nwrong size\n")

    assert read_table(tmp_path / "t.csv").column("Suchwort") == [
        "red shoes",
        "no refund",
        "",
        "comment",
        "wrong size",
    ]


@pytest.mark.parametrize("kind", GRIDS)
def test_a_first_row_like_the_others_is_data(tmp_path, caplog, kind):
    table = read_table(save(tmp_path / f"t.{kind}", TICKETS))

    assert table.rows == TICKETS and "no header" in caplog.text


def test_the_screen_says_which_header_was_taken_and_a_flag_overrules_it(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    path = save(tmp_path / "t.csv", [["desk lamp"], ["phone case"], ["yoga mat"]])

    assert read_texts(path, text=None).texts == ["phone case", "yoga mat"]
    assert caplog.messages == [
        "Read 2 rows of t.csv; header in line 1: 'desk lamp'; nothing left out; text from 'desk lamp'."
    ]
    assert read_texts(path, text=None, header=0).texts == ["desk lamp", "phone case", "yoga mat"]
    assert read_table(path, header=2).column("phone case") == ["yoga mat"]
    with pytest.raises(InputError, match=r"line 9. Correct --header"):
        read_table(path, header=9)


@pytest.mark.parametrize("kind", GRIDS)
def test_titles_further_headers_and_a_footer_are_left_out_with_warnings(tmp_path, caplog, kind):
    rows = [[f"2025-01-{n + 1:02} 10:00", str(n % 5), SENTENCES[n % 4]] for n in range(20)]
    more = [
        ["Start", "How happy are you?", "Tell us why you chose that"],
        ['{"id":"a"}', '{"id":"Q1"}', "{}"],
    ]
    footer = [[], ["Total", "20"], ["For internal use and no other"]]
    path = save(tmp_path / f"t.{kind}", [["Survey"], [], ["When", "Q1", "Q2"], *more, *rows, *footer])

    table = read_table(path)

    assert (table.columns, table.rows) == (["When", "Q1", "Q2"], rows)
    assert all(what in caplog.text for what in ("1: a title", "4 and 1 more: a further header", ": a footer"))
    assert "5 lines left out" in table.account.replace("rows left", "lines left")
    assert len(read_table(path, header=3)) == 24


@pytest.mark.parametrize("last", [["T-12", "Text", "", "late again"], ["", "", "", ""], TICKETS[0]])
def test_rows_after_a_gap_are_no_footer(tmp_path, last):
    path = save(tmp_path / "t.csv", [HEADER, *TICKETS[:-1], [], TICKETS[-1], last])

    assert len(read_table(path)) == 12 + any(last)


def test_a_single_column_may_have_a_title(tmp_path):
    rows = [[text] for text in SENTENCES[:4]]

    assert read_table(save(tmp_path / "t.csv", [["Answers in May"], [], ["Verbatim"], *rows])).rows == rows
    assert read_table(save(tmp_path / "t.csv", [["# May"], ["Verbatim"], *rows])).rows == rows


def test_a_first_row_without_values_stays_and_sentences_may_be_names(tmp_path):
    rows = [["N/A", "unknown", SENTENCES[0]], *([str(n), f"2025-01-0{n}", SENTENCES[n]] for n in range(1, 6))]
    header = ["Tell us what went wrong", "Add anything else that matters"]

    assert read_table(save(tmp_path / "t.csv", [["id", "day", "note"], *rows])).rows == rows
    assert read_table(save(tmp_path / "t.csv", [header, *[SENTENCES[2:4]] * 3])).columns == header


def test_a_second_row_that_may_be_the_header_is_pointed_out(tmp_path, caplog):
    path = save(
        tmp_path / "t.csv", [["Report", "Complaints"], ["Ref", "Details"], *(r[::3] for r in TICKETS)]
    )

    assert len(read_table(path)) == 13 and "line 2: unlike the rows below" in caplog.text
    assert len(read_table(path, expect=["Details"])) == 12


def test_a_first_row_with_a_sentence_and_a_path_of_its_own_is_data(tmp_path):
    rows = [[SENTENCES[n % 4] + "!" * n, f"Home and garden > Shelf {'abcdef'[n]}"] for n in range(6)]

    assert read_table(save(tmp_path / "t.csv", rows)).rows == rows
    assert read_table(save(tmp_path / "t.csv", [["text", "Group > Kind"], *rows])).rows == rows


@pytest.mark.parametrize("first", [["where has my card gone", "rare"], ["hello", "late"]])
def test_a_header_that_is_partly_like_the_rows_is_pointed_out(tmp_path, caplog, first):
    rows = [[text, "late"] for text in SENTENCES[:4]]

    assert read_table(save(tmp_path / "t.csv", [["text", "label"], *rows])).rows == rows and not caplog.text
    assert len(read_table(save(tmp_path / "t.csv", [first, *rows]), header=1)) == 4 and not caplog.text
    assert len(read_table(tmp_path / "t.csv")) == 4
    assert "line 1: looks like data; taken for the header (--header" in caplog.text


@pytest.mark.parametrize(
    "first", [["-", "–", "ok"], ["Prefer not to say", "still open", SENTENCES[0]], ["later", "later", ""]]
)
def test_a_first_row_with_words_for_numbers_is_kept(tmp_path, first):
    rows = [first, *([str(20 + n), f"2025-01-0{n}", SENTENCES[n % 4]] for n in range(1, 9))]

    assert read_table(save(tmp_path / "t.csv", [["age", "closed", "comment"], *rows])).rows == rows


def test_a_surveys_questions_under_their_codes_are_a_further_header(tmp_path, caplog):
    header = ["StartDate", "Progress", "Duration", "ResponseId", "Q1"]
    questions = ["Start Date", "Progress", "Duration in seconds", "Response ID", "Tell us why you chose that"]
    rows = [[f"2025-01-0{n}", "100", str(9 * n), f"R_{n}", SENTENCES[n % 4]] for n in range(1, 9)]

    assert read_table(save(tmp_path / "t.csv", [header, questions, *rows])).rows == rows
    assert len(caplog.messages) == 1 and "a further header (--header" in caplog.text


def test_comments_alone_after_a_gap_are_no_footer(tmp_path):
    rows = [[SENTENCES[n % 4], WORDS[n], "Ann"] for n in range(8)]
    last = [["nobody ever called me back", "", ""], ["too slow", "", ""]]

    table = read_table(save(tmp_path / "t.csv", [["comment", "kind", "owner"], *rows, [], *last]))

    assert table.rows == rows + last


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize("options", [["Web", "Phone"], []])
def test_a_surveys_options_under_its_questions_are_no_answer(tmp_path, kind, options):
    header = ["Respondent ID", "What went wrong?", *["How did you reach us?", ""][: len(options)]]
    rows = [[str(1100 + n), f"my parcel {'never ' * n}came", *options[: n % 2 + 1]] for n in range(6)]
    table = read_table(save(tmp_path / f"t.{kind}", [header, ["", "Open-Ended Response", *options], *rows]))

    assert table.column("Respondent ID") == [row[0] for row in rows]
    assert table.columns[3:] == options[1:]


def test_one_column_of_a_qualtrics_export_loses_its_two_further_headers(tmp_path):
    rows = [["Q2"], ["Why?"], ['{"ImportId":"QID2_TEXT"}'], *([text] for text in SENTENCES)]

    assert read_table(save(tmp_path / "t.csv", rows)).column("Q2") == SENTENCES


def test_an_open_question_is_the_text_before_a_wordier_closed_one(tmp_path):
    closed = "I am very satisfied with the service that I had from the team"
    rows = [["Q1", "Q2"], *([closed, text] for text in [*SENTENCES, *[""] * 20])]

    assert read_texts(save(tmp_path / "t.csv", rows), text=None).columns == ["Q2"]


def test_a_first_row_without_its_id_is_a_row(tmp_path):
    rows = [["id", "text"], ["", "ok"], *([str(n), "my parcel never came"] for n in range(5))]

    assert len(read_table(save(tmp_path / "t.csv", rows))) == 6
