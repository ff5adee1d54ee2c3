"""Whatever a person does, in whatever order: no answer is lost, and no guess becomes one."""

import os
import random
import shutil
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from contrasort.files.tables import read_table
from support.reviews import reviewing
from support.sheets import (
    answers,
    coded_rows,
    facts,
    group_column,
    predicted,
    run,
    sheet,
    without_zeros,
    write,
)

numbers = st.integers(0, 10_000)


class Analyst(RuleBasedStateMachine):
    """`wanted` is every answer that the person has given, by the input's `id`, whatever a file says."""

    def __init__(self, started, root):
        super().__init__()
        self.root, self.names = root, count()
        self.folder = shutil.copytree(started, root / "0")
        self.wanted, self.texts = answers(self.folder), {}
        self.left_open = None
        self.look()

    def look(self):
        """Check what a command has written, and open it in the spreadsheet."""
        self.rows, self.typed, self.reviewed = sheet(self.folder), set(), set()
        self.texts |= {row["id"]: row["text"] for row in self.rows}
        here = {row["id"] for row in self.rows}
        assert answers(self.folder) == {key: name for key, name in self.wanted.items() if key in here}
        found = predicted(self.folder, [self.texts[key] for key in self.wanted])
        assert dict(zip(self.wanted, found, strict=True)) == self.wanted

    def groups(self):
        return sorted(set(self.wanted.values()))

    def pick(self, rows, number):
        return rows[number % len(rows)]

    def store(self, rows=None, **options):
        write(self.folder / "assignments.csv", rows or self.rows, **options)

    def command(self, *words):
        assert run(*words) == 0
        self.look()

    @rule(row=numbers, name=numbers, in_guess=st.booleans(), is_new=st.booleans())
    def type_an_answer(self, row, name, in_guess, is_new):
        row = self.pick(self.rows, row)
        column = group_column(row) if in_guess else "your_answer"
        name = f"new {next(self.names)}" if is_new else self.pick(self.groups(), name)
        if row["id"] not in self.typed and name not in (row[column], row["your_answer"]):
            row[column] = self.wanted[row["id"]] = name
            self.typed.add(row["id"])
            self.store()

    @rule(row=numbers)
    def take_an_answer_back(self, row):
        row = self.pick([row for row in self.rows if row["your_answer"]] or self.rows, row)
        others = [name for key, name in self.wanted.items() if key != row["id"]]
        if row["id"] not in self.typed | self.reviewed and row["your_answer"] in others:
            row["your_answer"] = ""
            del self.wanted[row["id"]]
            self.typed.add(row["id"])
            self.store()

    @rule(
        seed=numbers,
        encoding=st.sampled_from(["utf-8-sig", "utf-16", "ascii"]),
        delimiter=st.sampled_from(",;\t"),
    )
    def save_from_a_spreadsheet(self, seed, encoding, delimiter):
        random.Random(seed).shuffle(self.rows)
        self.pick(self.rows, seed)["text"] += " !" * (seed % 2)
        self.store(without_zeros(self.rows), encoding=encoding, delimiter=delimiter)

    @precondition(lambda self: not self.typed)
    @rule()
    def leave_the_sheet_open(self):
        self.left_open = [dict(row) for row in self.rows]

    @precondition(lambda self: self.left_open and not self.typed)
    @rule(row=numbers, as_copy=st.booleans())
    def answer_in_the_sheet_that_was_left_open(self, row, as_copy):
        rows, self.left_open = self.left_open, None
        row = self.pick(rows, row)
        row["your_answer"] = self.wanted[row["id"]] = f"new {next(self.names)}"
        path = write(
            self.root / "copy.xlsx" if as_copy else self.folder / "assignments.csv", without_zeros(rows)
        )
        self.command("edit", self.folder, "--input", path)

    @rule(row=numbers, name=numbers, saves=st.booleans())
    def review(self, row, name, saves):
        shown = read_table(self.folder / "assignments.csv").column("id")
        row, name = row % len(shown), self.pick(self.groups(), name)
        with reviewing(self.folder) as client:
            client.answer([row], name)
            self.wanted[shown[row]] = name
            self.reviewed.add(shown[row])
            if saves:
                client.post("/save")
                self.look()

    @rule(verb=st.sampled_from(["edit", "ask"]))
    def learn(self, verb):
        self.command(verb, self.folder)

    @precondition(lambda self: not (self.typed or self.reviewed))
    @rule(first=numbers, second=numbers)
    def rename_or_merge(self, first, second):
        old, new = self.pick(self.groups(), first), self.pick(self.groups(), second)
        if old == new or len(self.groups()) < 4:
            new = f"name {next(self.names)}"
        flags = ["--merge", f"{new},{old}"] if new in self.groups() else ["--rename", f"{old}={new}"]
        flags += ["--rename", f"{new}={new}"] * (
            new in self.groups() and facts(self.folder)["kind"] == "clusters"
        )
        self.wanted = {key: new if name == old else name for key, name in self.wanted.items()}
        self.command("edit", self.folder, *flags)

    @rule(verb=st.sampled_from(["update", "train"]))
    def go_on_in_a_new_folder(self, verb):
        number = next(self.names) + 1
        rows = coded_rows(6, seed=number, start=100 * number, labelled=0)
        rows = [row for row in rows if row["text"] not in self.texts.values()]
        more = [write(self.root / f"{number}.csv", rows)] * (verb == "update")
        before, self.folder, self.left_open = self.folder, self.root / str(number), None
        self.command(verb, before, *more, "--out", self.folder)

    def teardown(self):
        self.command("edit", self.folder)


@pytest.mark.parametrize("kind", ["clusters", "categories"])
def test_no_answer_is_lost_and_no_guess_becomes_one(started, tmp_path_factory, kind):
    options = settings(
        max_examples=int(os.environ.get("CONTRASORT_SEQUENCES", 6)),
        stateful_step_count=15,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(
        lambda: Analyst(started / kind, tmp_path_factory.mktemp(kind)), settings=options
    )
