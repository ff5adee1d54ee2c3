"""Saves rows in each format that has a header row to find."""

import csv
import json
import zipfile
from xml.sax.saxutils import escape

import openpyxl
import pandas
import xlwt

GRIDS = ("csv", "tsv", "xlsx", "xls", "ods")
FORMATS = (*GRIDS, "jsonl", "json", "parquet")
_ODS = """<office:document-content xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0"
xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"><office:body><office:spreadsheet>
<table:table table:name="Rows">{}</table:table>
</office:spreadsheet></office:body></office:document-content>"""


def ods_cell(text, attributes=""):
    if not text:
        return f"<table:table-cell {attributes}/>"
    content = f"<text:p>{escape(text)}</text:p>"
    return f'<table:table-cell office:value-type="string" {attributes}>{content}</table:table-cell>'


def save_ods(path, body):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", _ODS.format(body))
    return path


def save(path, rows, merges=()):
    """`merges` are the first and last row and the column of merged cells, all from 0."""
    kind = path.suffix[1:]
    if kind in ("csv", "tsv"):
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="," if kind == "csv" else "\t").writerows(rows)
    elif kind == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for first, last, column in merges:
            book.active.merge_cells(None, first + 1, column + 1, last + 1, column + 1)
        book.save(path)
    elif kind == "xls":
        book = xlwt.Workbook()
        sheet = book.add_sheet("Rows", cell_overwrite_ok=True)
        for first, last, column in merges:
            sheet.merge(first, last, column, column)
        for number, row in enumerate(rows):
            for column, cell in enumerate(row):
                sheet.write(number, column, cell)
        book.save(path)
    elif kind == "ods":
        spans = {(a, column): f'table:number-rows-spanned="{z - a + 1}"' for a, z, column in merges}
        cells = (
            [ods_cell(c, spans.get((n, at), "")) for at, c in enumerate(row)] for n, row in enumerate(rows)
        )
        save_ods(path, "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in cells))
    elif kind == "jsonl":
        path.write_text("".join(json.dumps(dict(zip(rows[0], row, strict=True))) + "\n" for row in rows[1:]))
    else:
        getattr(pandas.DataFrame(rows[1:], columns=rows[0]), f"to_{kind}")(path)
    return path
