"""Runs commands, and reads and changes their sheets as a person or a spreadsheet would."""

import csv
import json
import re
import shlex

from contrasort.cli import main
from contrasort.inference.saving import load_model
from support.tiny import topic_texts

# Names that a spreadsheet spoils.
CODES = {"fruit": "01", "tools": "02", "sport": "café", "sky": "sky"}
FILES = [".record.json", "assignments.csv", "clusters.csv", "model", "report.html", "run.json", "shares.csv"]


def run(*arguments):
    return main(list(map(str, arguments)))


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write(path, rows, *, encoding="utf-8", delimiter=","):
    cells = [list(rows[0]), *(list(row.values()) for row in rows)]
    if path.suffix == ".xlsx":
        import openpyxl

        book = openpyxl.Workbook()
        for row in cells:
            book.active.append(row)
        book.save(path)
        return path
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(cells)
    return path


def sheet(folder):
    return read(folder / "assignments.csv")


def as_predicted(rows):
    """A sheet's rows without the columns that `predict` does not write."""
    return [{name: row[name] for name in row if name not in ("your_answer", "row_id")} for row in rows]


def rewrite_sheet(folder, rows):
    write(folder / "assignments.csv", rows)


def change(folder, cells):
    """Change the cells of some rows, by position, and return all the rows."""
    rows = [row | cells.get(at, {}) for at, row in enumerate(sheet(folder))]
    rewrite_sheet(folder, rows)
    return rows


def without_zeros(rows):
    return [{name: re.sub(r"^0+(?=\d+$)", "", cell) for name, cell in row.items()} for row in rows]


def group_column(row):
    return "cluster_name" if "cluster_name" in row else "label"


def groups(folder):
    return [row[group_column(row)] for row in sheet(folder)]


def answers(folder):
    """Those that the sheet holds, by the input's `id`. Each must be its row's group too."""
    rows = [row for row in sheet(folder) if row["your_answer"]]
    assert [row[group_column(row)] for row in rows] == [row["your_answer"] for row in rows]
    return {row["id"]: row["your_answer"] for row in rows}


def predicted(folder, items):
    return [own[group_column(own)] for own in load_model(folder).predict(items)]


def facts(folder):
    return json.loads((folder / "run.json").read_text(encoding="utf-8"))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def next_command(printed):
    """The arguments of the command that another's output ends with."""
    program, *words = shlex.split(printed.splitlines()[-1])
    assert program == "contrasort"
    return words


def coded_rows(per_topic=10, *, seed=0, start=0, labelled=3):
    """Rows of four topics, with a `code` on the first few of each."""
    texts, topics = topic_texts(per_topic, seed=seed)
    return [
        {"id": f"n{start + at}", "text": text, "code": CODES[topic] * (topics[:at].count(topic) < labelled)}
        for at, (text, topic) in enumerate(zip(texts, topics, strict=True))
    ]
