import csv
import datetime
import gzip
import io
import json
import subprocess
import sys
import tracemalloc

import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from contrasort.configuration.errors import InputError
from contrasort.files.tables import iter_tables, read_table

HEADER = ["ref", "complaint", "team"]
ROWS = [
    ["007", 'The café said "no", twice; why?', "NA"],
    ["8", "Two lines\nin one cell", "Cards"],
    ["9", "I can’t pay the €4 fee in Zürich", ""],
]


def delimited(rows, separator=",", ending="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return read


PLAIN = delimited([HEADER, *ROWS])
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
FRAME = pandas.DataFrame(RECORDS)
SAVED = {
    "semicolons.csv": delimited([HEADER, *ROWS], ";", "\r\n"),
    "pipes.csv": delimited([HEADER, *ROWS], "|"),
    "declared.csv": "sep=~\n" + delimited([HEADER, *ROWS], "~"),
    "marked.csv": PLAIN.encode("utf-8-sig"),
    "windows.csv": PLAIN.encode("cp1252"),
    "unmarked.csv": PLAIN.encode("utf-16-le"),
    "excel.txt": delimited([HEADER, *ROWS], "\t", "\r\n").encode("utf-16"),
    "commas.txt": PLAIN,
    "packed.csv.gz": gzip.compress(PLAIN.encode()),
    "titled.csv": "Complaints, by team\nExported 2024-05-01\n\n" + PLAIN,
    "padded-title.csv": "Complaints,,\n,,\n" + PLAIN,
    "gaps.csv": delimited([[], HEADER, ROWS[0], [], ["", "", ""], *ROWS[1:], []]),
    "ragged.csv": delimited([HEADER, [*ROWS[0], ""], ROWS[1], ROWS[2][:2]]),
    "joined.csv": delimited([HEADER, ROWS[0]]) + "\ufeff" + delimited([HEADER, *ROWS[1:]]),
    "indented.csv": delimited([["", *row] for row in [HEADER, *ROWS]]),
    "fenced.csv": f"```csv\n{PLAIN}```\n",
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "array.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"count": 3, "data": RECORDS}),
    "nested.json": json.dumps({"meta": {"page": 1}, "result": {"items": RECORDS}}),
    "sheet.json": json.dumps({"range": "A1:C4", "values": [HEADER, *ROWS[:2], ROWS[2][:2]]}),
    "sheet-columns.json": json.dumps(
        {"majorDimension": "COLUMNS", "values": [*zip(HEADER, *ROWS, strict=True)]}
    ),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    **{f"{orient}.json": FRAME.to_json(orient=orient) for orient in ("columns", "split", "records")},
    "table.json": FRAME.to_json(orient="table", index=False),
    "commented.csv": "# Exported by a tool, version 2, in May\n# Filter: none\n" + PLAIN,
    "wide-title.csv": "Exported,2024-05-01,by Ann\nFilter,none,all teams\n\n" + PLAIN,
    "totalled.csv": PLAIN + "\nTotal,3\nInternal use only\n",
    "summed.csv": PLAIN + "Total,,24\n",
    "fenced.jsonl": "\n".join(["```json", *map(json.dumps, RECORDS), "```"]),
    "dated-title.csv": "Exported,2024-05-01,by Ann\n" + PLAIN,
    "grouped.csv": "Ticket,,Routing\n" + PLAIN,
    "dos.csv": PLAIN + "\x1a",
    "misnamed.csv": "\n".join(map(json.dumps, RECORDS)),
}


@pytest.mark.parametrize("expect", [(), ["Complaint"]])
@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, name, expect):
    table = read(SAVED[name], name, expect=expect)

    assert (table.columns, table.rows) == (HEADER, ROWS)


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("cp1252", ["Où est ma carte ? Déjà commandée", "Größe und Überweisung", "¿Dónde está mi señal?"]),
        ("cp1252", ["The price is £5", "My card is late"]),
        ("cp1252", ["It’s “broken” – again", "My card is late"]),
        ("cp1252", ["Não recebi o cartão", "A transferência não chegou"]),
        ("mac_roman", ["Où est ma carte ? Déjà commandée", "Le café a été débité deux fois"]),
        ("cp1250", ["Proszę o zwrot pieniędzy za przesyłkę", "Nie mogę się zalogować, hasło nie działa"]),
        ("cp1251", ["Моя карта ещё не пришла", "Не могу войти в приложение сегодня"]),
        ("cp932", ["カードがまだ届いていません", "アプリにログインできません"]),
        ("gb18030", ["我的银行卡还没有收到", "我无法登录这个应用程序"]),
    ],
)
def test_code_pages_are_recognised_and_named(read, caplog, encoding, texts):
    assert read(delimited([["id", "text"], *enumerate(texts)]).encode(encoding)).column("text") == texts
    assert "is not UTF-8" in caplog.text


def test_a_late_accent_decides_the_encoding(read):
    assert read(("text\n" + "plain words\n" * 100_000 + "café\n").encode("cp1252")).rows[-1] == ["café"]


PROSE = [
    ["Hello, my card is late", "Thanks, that worked", "Sorry, wrong account"],
    ["late; very late", "no card", "one, two, three; four"],
    ["paid 1,000 in fees", "lost 2,500 on it", "owe 3,100 now"],
    ['"Urgent" is what I said', 'a 5" screen', '"never closed, sadly', "the next row"],
    ["Comment, please", "fine", "good"],
]


@pytest.mark.parametrize("texts", PROSE)
@pytest.mark.parametrize(
    ("header", "expect"),
    [("text", ()), ("Verbatim", ()), ("Verbatim", ["verbatim"]), ("Why, then?", ["Why, then?"])],
)
def test_punctuation_in_a_single_column_is_not_a_separator(read, texts, header, expect):
    table = read("\n".join([header, *texts]), expect=expect)

    assert (table.columns, table.column(header)) == ([header], texts)


@pytest.mark.parametrize("texts", [*PROSE, ["first", "", "a\ttab", "last"]])
def test_plain_text_is_one_item_a_line(read, texts):
    assert read("\r\n".join(texts) + "\n\n", "t.txt").column("text") == texts


def test_a_blank_text_in_a_single_column_stays(read):
    assert read('text\na\n\nb\n""\n\n').column("text") == ["a", "", "b", ""]


def test_a_missing_header_loses_no_row(read, caplog):
    assert read("3\tstocks fall on news\n1\tlate goal wins it\n", "t.txt").column("column_1") == ["3", "1"]
    assert len(read("my card has not arrived\nthe app will not open\n").column("text")) == 2
    assert "no header" in caplog.text


def test_a_header_that_is_a_question_or_has_years_is_a_header(read):
    assert read("What did you think of us?\nIt was all fine\n").rows == [["It was all fine"]]
    assert read("remark,2023\nit was all fine,4\nnot so good,5\n").columns == ["remark", "2023"]


def test_a_cell_that_equals_the_expected_name_is_not_the_header(read):
    table = read("ref,remark,channel\n1,late card,mail\n2,lost pin,text\n3,no app,mail\n", expect=["text"])

    assert (table.columns, len(table)) == (["ref", "remark", "channel"], 3)


def test_a_pandas_index_is_a_column(read):
    table = read(",text\n0,late card\n1,lost pin\n")

    assert (table.header, table.column("text")) == (["", "text"], ["late card", "lost pin"])


def test_a_space_after_each_separator_keeps_quotes_working(read):
    assert read('id, text, team\n1, "late, again", A\n2, fine, B\n').texts(["text"]) == [
        "late, again",
        "fine",
    ]


def test_surplus_cells_are_rejoined_or_kept_with_a_warning(read, caplog):
    table = read("id,text,team\n1,late, again,A\n2,fine,B,call back\n3,good,C\n")

    assert table.rows == [
        ["1", "late, again", "A", ""],
        ["2", "fine", "B", "call back"],
        ["3", "good", "C", ""],
    ]
    assert "line 2: a text holds" in caplog.text and "line 3: more cells" in caplog.text


def test_an_unclosed_quote_swallows_no_later_row(read, caplog):
    table = read('id,text\n1,"open\n2,plain\n3,"closed, well"\n4,"said \\"no\\", twice"\n')

    assert table.column("text") == ['"open', "plain", "closed, well", 'said "no", twice']
    assert "line 2: a quotation mark" in caplog.text


def test_two_stray_quotes_swallow_no_rows_of_a_tsv_and_are_pointed_out_in_a_csv(read, caplog):
    rows = [["1", '"never again', "Ann"], ["2", "late, again", "Bo"], ["3", 'my tv is 55"', "Cy"]]
    content = "".join("\t".join(row) + "\n" for row in [HEADER, *rows])

    assert read(content, "t.tsv").rows == rows and "line 2: a quotation mark" in caplog.text
    assert len(read(content.replace("\t", ","))) == 1 and "line 2: quotation marks join lines" in caplog.text


def test_a_text_of_several_lines_stays_whole_without_a_warning(read, caplog):
    rows = [["1", "Hello\nlate, again\nthanks, Ann"], ["2", "fine"]]

    for separator in ",\t":
        assert read(delimited([["id", "text"], *rows], separator)).rows == rows and not caplog.text


def test_nested_objects_give_dotted_columns_and_stay_whole_too(read):
    fields = [{"summary": row[1], "status": {"name": "Open"}} for row in ROWS]
    issues = [{"key": f"A-{n}", "fields": own} for n, own in enumerate(fields)]

    table = read(json.dumps({"total": 3, "issues": issues}), "t.json")

    assert table.columns == ["key", "fields", "fields.summary", "fields.status.name"]
    assert table.text_columns(None) == table.text_columns("Fields.Summary") == ["fields.summary"]
    assert table.column("fields.summary") == [row[1] for row in ROWS]
    assert list(map(json.loads, table.column("fields"))) == fields


def test_a_records_own_prose_comes_first_and_rare_keys_make_no_columns(read):
    user = {"bio": "I write about cards and fees"}
    records = ({"post": "my card is late again", "user": user, "votes": {n: 1}} for n in range(200))

    table = read("\n".join(map(json.dumps, records)), "t.jsonl")

    assert (table.columns, table.text_columns(None)) == (["post", "user", "votes", "user.bio"], ["post"])


def test_places_count_lines_of_the_file(read):
    assert read("Title\n\n" + PLAIN).place(2) == "line 7 of t.csv"


def test_json_keeps_spellings_and_late_keys(read):
    table = read('{"text": "a", "n": 1.50}\n{"Text ": "b", "n": null, "tags": ["é", true]}\n', "t.jsonl")

    assert (table.columns, table.rows) == (
        ["text", "n", "tags"],
        [["a", "1.50", ""], ["b", "", '["é", true]']],
    )


def test_parquet_cells_become_text(tmp_path):
    data = {"text": ["a", None], "n": [1, None], "labels": [[["A", "B"]], []], "__index_level_0__": [4, 5]}
    pyarrow.parquet.write_table(pyarrow.table(data), tmp_path / "t.parquet")

    assert read_table(tmp_path / "t.parquet").rows == [["a", "1", '[["A", "B"]]'], ["", "", "[]"]]


def test_a_workbook_gives_its_data_sheet_as_typed(tmp_path, caplog):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Tickets")
    sheet.append(["Export"])
    sheet.append([])
    sheet.append(["id", "text", "day", "share"])
    sheet.append([7, "late_x000D_\ncard", datetime.date(2024, 3, 1), 0.07])
    sheet.append([8.0, "=> fine", datetime.datetime(2024, 3, 1, 9, 30), True])
    sheet["A4"].number_format, sheet["D4"].number_format = "000", "0%"
    book.save(tmp_path / "t.xlsx")

    table = read_table(tmp_path / "t.xlsx")

    assert table.rows == [
        ["007", "late\r\ncard", "2024-03-01", "7%"],
        ["8", "=> fine", "2024-03-01 09:30:00", "TRUE"],
    ]
    assert table.place(1) == "row 5 of t.xlsx" and "reading sheet 'Tickets'" in caplog.text
    assert read_table(tmp_path / "t.xlsx", sheet="sheet").columns == ["Read me first"]
    with pytest.raises(InputError, match="Found: 'Sheet', 'Tickets'"):
        read_table(tmp_path / "t.xlsx", sheet="Other")


UNUSABLE = {
    "empty.csv": (b"\n\n", "is empty"),
    "empty.txt": (b"", "is empty"),
    "empty.json": (b"[]", "is empty"),
    "old.xls": (b"\xd0\xcf\x11\xe0\xa1\xb1", "damaged, has a password"),
    "cut.xlsx": (b"PK\x03\x04abc", "damaged"),
    "cut.parquet": (b"PAR1\x15abc", "damaged"),
    "cut.csv.gz": (gzip.compress(PLAIN.encode())[:-12], "damaged"),
    "noise.csv": (bytes(range(256)) * 4 + bytes(64), "not a text file"),
    "mixed.csv": (("text\n" + ("é" * 999 + "\n") * 1100).encode() + b"caf\xe9\n", "Line 1102 .* --encoding"),
    "late.csv": (b"text\n" + (b"e" * 999 + b"\n") * 2200 + b"caf\xe9\n", "Line 2202 .* --encoding"),
    "page.xls": (b"\xef\xbb\xbf<html><table><tr><td>text</td></tr></table></html>", "HTML or XML"),
    "page.csv": (b'<?xml version="1.0"?>\n<Workbook/>', "HTML or XML"),
    "lists.json": (b'{"train": [{"text": "a"}], "test": [{"text": "b"}]}', "'train', 'test'.*--split"),
    "uneven.json": (b'{"a": ["x", "y"], "b": ["z"]}', "differ in length"),
    "broken.jsonl": (b'{"text": "a"}\n{"text": \n', "Line 2 .* not valid JSON"),
    "numbers.jsonl": (b"1\n2\n", "Line 1 .* not an object"),
    "long.csv": (b"id,text\n1,a\n2," + b"x" * 1_000_001, "line 3 .* limit"),
    "long-lines.csv": (b'id,text\n1,a\n2,"' + (b"x" * 999 + b"\n") * 1100 + b'"\n', "line 3 .* limit"),
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_an_unusable_file_is_refused_before_the_first_chunk(tmp_path, name):
    content, message = UNUSABLE[name]
    (tmp_path / name).write_bytes(content)

    with pytest.raises(InputError, match=message):
        iter_tables(tmp_path / name, chunk_rows=1)


def test_a_missing_file_is_reported_without_heavy_imports(tmp_path):
    code = """
import os, sys
from contrasort.files.tables import read_table
os.mkdir("exports")
for source in ("absent.csv", "folder/absent.csv", "exports/absent"):
    try:
        read_table(source)
    except ValueError as error:
        print("does not exist" in str(error))
print(sorted({"numpy", "pandas", "pyarrow", "torch", "datasets", "openpyxl"} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)

    assert result.stdout.split() == ["True", "True", "True", "[]"], result.stderr


def test_chunks_share_columns_and_a_header_alone_gives_one(tmp_path):
    (tmp_path / "t.csv").write_text("id,text\n" + "1,a\n" * 4 + "2,b,late\n")
    chunks = list(iter_tables(tmp_path / "t.csv", chunk_rows=2))
    assert [(len(chunk), len(chunk.columns)) for chunk in chunks] == [(2, 3), (2, 3), (1, 3)]

    (tmp_path / "t.csv").write_text("id,text\n")
    assert [len(chunk) for chunk in iter_tables(tmp_path / "t.csv", chunk_rows=2)] == [0]


def test_streaming_holds_far_less_than_the_file(tmp_path):
    (tmp_path / "t.csv").write_text("id,text\n" + ("1," + "x" * 1000 + "\n") * 30_000)
    tracemalloc.start()
    try:
        count = sum(map(len, iter_tables(tmp_path / "t.csv", chunk_rows=100)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert count == 30_000 and peak < 10_000_000


CELLS = st.text(st.sampled_from(list(" ,;|\t\"'\n\\=é漢a1")), max_size=8)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6), st.sampled_from(",;\t|"))
def test_any_cells_survive_any_separator(tmp_path_factory, cells, separator):
    rows = [[str(number), *pair] for number, pair in enumerate(cells)]
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(delimited([["id", "text", "note"], *rows], separator).encode())

    assert read_table(path).rows == rows
