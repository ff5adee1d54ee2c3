"""Workbooks, typed formats, folders and encodings; and the limits on what a file unpacks to."""

import datetime
import gzip
import subprocess
import sys
import zipfile

import datasets
import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest
import xlwt

from contrasort.configuration.errors import InputError
from contrasort.files.examples import read_examples
from contrasort.files.images import holds_images
from contrasort.files.tables import read_table
from contrasort.files.texts import read_texts
from support.tables import ods_cell, save, save_ods


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_a_merged_cell_gives_its_value_to_every_row(tmp_path, kind):
    rows = [
        ["Desk", "Topic", "text"],
        ["Post", "Late", "a"],
        ["", "", "b"],
        ["", "Lost", "c"],
        ["Bank", "", "d"],
    ]
    path = save(tmp_path / f"t.{kind}", rows, merges=[(1, 3, 0), (1, 2, 1)])

    examples, _ = read_examples(path, labels="Desk,Topic", text=None)

    assert examples.paths == [[("Post", "Late")], [("Post", "Late")], [("Post", "Lost")], [("Bank",)]]


@pytest.mark.parametrize("kind", ["xlsx", "csv"])
def test_a_spreadsheets_error_is_neither_a_text_nor_a_label(tmp_path, caplog, kind):
    path = save(tmp_path / f"t.{kind}", [["text", "topic"], ["#REF!", "A"], ["late card", "#NAME?"]])

    assert read_texts(path, text=None).texts == ["", "late card"] and "#REF! in " in caplog.text
    with pytest.raises(InputError, match=r"3 of t.* is #NAME., a spreadsheet's error"):
        read_examples(path, labels="topic", text=None)


def test_a_formula_without_a_result_is_blank(tmp_path, caplog):
    path = save(tmp_path / "t.xlsx", [["a", "text"], ["late", "=UPPER(A2)"], ["lost", "=A3"]])

    with pytest.raises(InputError, match="no text in 'text'"):
        read_texts(path, text=None)
    assert "row 2 and 1 more: a formula has no result" in caplog.text


def test_parquet_values_read_as_people_would_write_them(tmp_path):
    far = pyarrow.array([3_000_000, None], pyarrow.date32())  # 8,213 years and 262 days after 1970.
    data = {"price": pyarrow.array([19.99, None], pyarrow.float32()), "far": far}
    data["day"] = [datetime.date(2024, 3, 1)] * 2
    pyarrow.parquet.write_table(pyarrow.table(data), tmp_path / "t.parquet")

    assert read_table(tmp_path / "t.parquet").rows == [
        ["19.99", "10183-09-21", "2024-03-01"],
        ["", "", "2024-03-01"],
    ]


def test_class_numbers_in_parquet_become_names(tmp_path):
    names = datasets.ClassLabel(names=["calm", "angry"])
    features = datasets.Features(mood=names, moods=datasets.List(names))
    datasets.Dataset.from_dict({"mood": [1, -1], "moods": [[0, 1], []]}, features).to_parquet(
        tmp_path / "t.parquet"
    )

    assert read_table(tmp_path / "t.parquet").rows == [["angry", '["calm", "angry"]'], ["", "[]"]]


@pytest.mark.parametrize("index", [range(2), ["a", "b", "c", "d"]])
@pytest.mark.parametrize("orient", ["columns", "index"])
def test_json_from_pandas_has_a_row_a_row(tmp_path, orient, index):
    texts = [f"text {name}" for name in index]
    pandas.DataFrame({"text": texts, "a": 1, "b": 2}, index=index).to_json(tmp_path / "t.json", orient=orient)

    assert read_table(tmp_path / "t.json").column("text") == texts


def test_a_list_in_json_is_chosen_by_its_key(tmp_path):
    (tmp_path / "t.json").write_text('{"train": [{"text": "a"}], "test": [{"text": "b"}]}')

    assert read_table(tmp_path / "t.json", split="test").rows == [["b"]]


def test_a_late_windows_quote_is_read_and_the_encoding_can_be_overruled(tmp_path, caplog):
    last = "she’s “late” – €5"
    (tmp_path / "t.csv").write_bytes(("text\n" + "turn the lights off\n" * 300 + last).encode("cp1252"))

    assert read_table(tmp_path / "t.csv").rows[-1] == [last] and "read as Windows-1252" in caplog.text
    assert read_table(tmp_path / "t.csv", encoding="cp1251").rows[-1] == ["she’s “late” – Ђ5"]
    with pytest.raises(InputError, match=r"Line 302 .* not utf-8.*--encoding"):
        read_table(tmp_path / "t.csv", encoding="utf-8")


def test_utf_8_is_read_beyond_a_start_of_plain_ascii(tmp_path, caplog):
    (tmp_path / "t.csv").write_text("text\n" + ("e" * 999 + "\n") * 2200 + "café\n", encoding="utf-8")

    assert read_table(tmp_path / "t.csv").rows[-1] == ["café"] and not caplog.text


def test_a_folder_of_text_files_has_a_row_a_file(tmp_path, caplog):
    files = {"b.txt": "two\nlines\n", "mail/a.md": "Où est ma carte ?", "x.pdf": "%PDF-"}
    files |= {"out/model/README.md": "a card", "out/model/modeling_base.py": ""}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content, encoding="utf-16" if name == "b.txt" else "utf-8")

    found = read_texts(tmp_path, text=None, trained_on=["body"])

    assert found.table.rows == [["b.txt", "", "two\nlines"], ["mail/a.md", "mail", "Où est ma carte ?"]]
    assert found.columns == ["text"] and not holds_images(tmp_path) and "not text files" in caplog.text


def test_a_folders_files_show_their_code_page_together(tmp_path, caplog):
    texts = [
        "Où est ma carte ? Déjà commandée",
        "Größe und Überweisung",
        "It’s late",
        "£5 – ok",
        "½",
        "plain",
    ]
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.txt").write_text(text, encoding="cp1252")
    (tmp_path / "8.txt").write_text("日本語", encoding="utf-8")
    (tmp_path / "9.txt").write_text("Привет", encoding="utf-16")

    assert read_table(tmp_path).column("text") == [*texts, "日本語", "Привет"]
    assert len(caplog.messages) == 2 and "0.txt, like 4 more, is not UTF-8" in caplog.text


def _far_xlsx(path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"], book.active["XFD200000"] = "text", "late", "x"
    book.save(path)


def _far_ods(path):
    gap = '<table:table-row table:number-rows-repeated="90000"><table:table-cell/></table:table-row>'
    far = ods_cell("", 'table:number-columns-repeated="1000"') + ods_cell("x")
    save_ods(
        path,
        f"<table:table-row>{ods_cell('a')}</table:table-row>{gap}<table:table-row>{far}</table:table-row>",
    )


def test_an_xls_shows_its_cells_as_they_were_typed(tmp_path):
    typed = {
        "00501": (501, "00000"),
        "2024-03-01": (datetime.date(2024, 3, 1), "D/M/YY"),
        "09:30:00": (datetime.time(9, 30), "h:mm"),
        "12.5%": (0.125, "0.0%"),
        "TRUE": (True, "General"),
        "3": (3, "General"),
        "90000000": (9e7, "D/M/YY"),
    }
    book = xlwt.Workbook()
    sheet = book.add_sheet("Rows")
    for column, (value, number_format) in enumerate(typed.values()):
        sheet.write(0, column, "abcdefg"[column])
        sheet.write(1, column, value, xlwt.easyxf(num_format_str=number_format))
    book.save(tmp_path / "t.xls")

    assert list(read_table(tmp_path / "t.xls").rows[0]) == list(typed)


def _far_xls(path):
    book = xlwt.Workbook()
    for title in "abc":
        sheet = book.add_sheet(title)
        sheet.write(0, 0, "text")
        sheet.write(65_535, 255, "stray")
    book.save(path)


def _wide_header(path):
    path.write_text("text" + "".join(f",c{n}" for n in range(16_000)) + "\nhello there" * 70_000)


def _repeating_parquet(path):
    column = pyarrow.DictionaryArray.from_arrays(pyarrow.array([0] * 20_000, "int32"), ["ab " * 300_000])
    pyarrow.parquet.write_table(pyarrow.table({"text": column}), path, compression="zstd", store_schema=False)


def _repeating_xlsx(path):
    save(path, [["text"], *[["MARK"]] * 3000])
    rewrite_parts(
        path,
        lambda name, content: (
            content.replace(b'<c r="A', b'<c t="s" r="A')
            .replace(b' t="inlineStr"', b"")
            .replace(b"<is><t>MARK</t></is>", b"<v>0</v>")
            .replace(b"<is><t>text</t></is>", b"<v>0</v>")
        ),
        {"xl/sharedStrings.xml": f"<sst><si><t>{'ab ' * 300_000}</t></si></sst>"},
    )


def _repeating_ods(path):
    cell = ods_cell("ab " * 300_000)
    save_ods(path, f'<table:table-row table:number-rows-repeated="3000">{cell}</table:table-row>')


def rewrite_parts(path, change, more=()):
    with zipfile.ZipFile(path) as source:
        parts = {name: change(name, source.read(name)) for name in source.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (parts | dict(more)).items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    "changes",
    [
        {b'<fills count="2">': b"<fills><fill/>"},
        {b"<xf ": b'<xf novel="1" '},
        {b'<color theme="1"': b'<color rgb="red"'},
        {
            b"schemas.openxmlformats.org/spreadsheetml/2006/": b"purl.oclc.org/ooxml/spreadsheetml/",
            b"schemas.openxmlformats.org/officeDocument/2006/": b"purl.oclc.org/ooxml/officeDocument/",
        },
    ],
    ids=["empty fill", "unknown attribute", "bad colour", "strict"],
)
def test_a_workbooks_styles_never_stop_its_cells_from_being_read(tmp_path, changes):
    book = openpyxl.Workbook()
    for row in (["id", "text"], [7, "late card"]):
        book.active.append(row)
    book.active["A2"].number_format = "000"
    book.save(path := tmp_path / "t.xlsx")
    for old, new in changes.items():
        with zipfile.ZipFile(path) as archive:
            assert any(old in archive.read(name) for name in archive.namelist())
        rewrite_parts(path, lambda _, content: content.replace(old, new))  # noqa: B023

    assert read_table(path).rows == [["007", "late card"]]


def _packed_gzip(path):
    with gzip.open(path, "wb", compresslevel=6) as file:
        for _ in range(300):
            file.write(b"the same\n" * (1 << 17))


def _long_cell(path, mebibytes):
    with zipfile.ZipFile(save(path.with_name("s.xlsx"), [["text"], ["MARK"]])) as source:
        parts = {name: source.read(name) for name in source.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            before, mark, after = content.partition(b"MARK")
            with archive.open(name, "w") as part:
                part.writelines([before, *[b"x" * (1 << 20)] * (mebibytes if mark else 0), after])


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on a process's memory")
@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("far.xlsx", _far_xlsx, "stray cells"),
        ("far.xls", _far_xls, "stray cells"),
        ("far.ods", _far_ods, "stray cells"),
        ("wide.csv", _wide_header, "stray cells"),
        ("same.parquet", _repeating_parquet, "100 times its size"),
        ("same.xlsx", _repeating_xlsx, "100 times its size"),
        ("same.ods", _repeating_ods, "100 times its size"),
        ("big.csv.gz", _packed_gzip, "100 times its size"),
        ("big.xlsx", lambda path: _long_cell(path, 400), "100 times its size"),
        ("long.xlsx", lambda path: _long_cell(path, 40), "over the limit"),
    ],
)
def test_a_small_file_that_unpacks_to_a_huge_one_is_refused_in_a_gibibyte(tmp_path, name, write, message):
    write(tmp_path / name)
    code = "import resource, sys; resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))\n"
    code += "from contrasort.cli import main; sys.exit(main())"

    result = subprocess.run(
        [sys.executable, "-c", code, "cluster", name, "--out", "out"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert result.returncode == 2 and message in result.stderr, result.stderr
