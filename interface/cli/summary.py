"""What a command says of its results on the terminal. It ends with the next command."""

import logging
import os
import shlex
import subprocess
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from contrasort.files.labelled import CHECK
from contrasort.files.ownership import DOUBTS, MODEL, SHEET
from contrasort.model_cards import format_scores
from contrasort.results.answers import YOUR_ANSWER

if TYPE_CHECKING:
    from contrasort.steering.findings import Finding
    from contrasort.steering.shares import Share
    from contrasort.steering.waves import Comparison
    from contrasort.verbs.writing import Outcome

logger = logging.getLogger(__name__)

_GROUPS, _FINDINGS, _KEYWORDS, _CHANGES = 10, 5, 4, 20


def _print(line: str) -> None:
    """Print without control characters, so that a user's text cannot inject escape sequences."""
    print("".join(" " if unicodedata.category(letter) == "Cc" else letter for letter in line))


def show_next(why: str, words: Sequence[object], flags: Mapping[str, object] | None = None) -> None:
    """Print a command that works as it is. A flag whose value is True is a switch, and None is left out."""
    command = ["contrasort", *(f"./{word}" if str(word).startswith("-") else str(word) for word in words)]
    for name, value in (flags or {}).items():
        flag, text = f"--{name.replace('_', '-')}", "none" if name == "header" and value == 0 else str(value)
        if value is not None and value is not False:
            command += (
                [flag] if value is True else [f"{flag}={text}"] if text.startswith("-") else [flag, text]
            )
    print(f"{why}:")
    _print(f"  {subprocess.list2cmdline(command) if os.name == 'nt' else shlex.join(command)}")


def free_name(beside: Path) -> Path:
    """A name for a new folder, after a file's or a folder's."""
    path = beside.resolve() if beside.name in ("", "..") else beside
    stem = path.name if path.is_dir() else path.stem
    names = (path.with_name(stem + f"-{number}" * (number > 1)) for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def summarise(outcome: "Outcome") -> None:
    said = outcome.sorter.said
    for line in said[:_CHANGES]:
        _print(line)
    if len(said) > _CHANGES:
        print(f"And {len(said) - _CHANGES:,} more changes.")
    if not outcome.columns:
        print(f"Wrote {outcome.folder / MODEL}. For a sheet and a report too, add --input.")
        return
    _tell_scores(outcome)
    _tell_groups(outcome)
    if outcome.report.facets:
        tell_findings(outcome.report.findings)
    if comparison := outcome.report.figures.comparison:
        _tell_changes(comparison)
    _tell_answers(outcome)
    print("Wrote:", *(f"  {outcome.folder / name}" for name in outcome.files), sep="\n")
    _tell_next(outcome)


def _tell_scores(outcome: "Outcome") -> None:
    report, estimator = outcome.report, outcome.sorter.estimator
    held_out = f"Held out, {len(report.texts):,} rows. " if hasattr(report, "texts") else ""
    for line in format_scores(report.scores):
        logger.info("%s%s", held_out, line)
    is_first = outcome.sorter.parent is None and len(outcome.record.versions) == 1
    if (
        is_first
        and not outcome.sorter.settings.clusters
        and (others := getattr(estimator, "other_counts_", None))
    ):
        choices = " or ".join(f"--clusters {number} ({name})" for name, number in others.items())
        logger.info("The report also shows other levels. To sort into one of their sizes, add %s.", choices)


def _tell_groups(outcome: "Outcome") -> None:
    sorter, columns = outcome.sorter, outcome.columns
    of_clusters = sorter.settings.kind == "clusters"
    cells = list(filter(None, columns["cluster_name" if of_clusters else "label"]))
    if unsorted := len(sorter.rows) - len(cells):
        where = "cluster -1" if of_clusters else "no label"
        logger.warning("%s blank or unreadable rows are kept, with %s.", f"{unsorted:,}", where)
    noun, config = "mention" if sorter.settings.per else "row", sorter.estimator.model_.config
    groups = config.num_clusters if hasattr(config, "num_clusters") else len(config.ends())
    print(f"Sorted {len(cells):,} {noun}s into {groups:,} {sorter.settings.kind}.")
    keywords = dict(
        zip(getattr(outcome.report, "names", ()), getattr(outcome.report, "keywords", ()), strict=False)
    )
    if shares := outcome.report.figures.shares:
        _tell_shares(shares, keywords, noun)
    if "duplicate_of" in columns:
        print(f"Copies of an earlier {noun}: {sum(map(bool, columns['duplicate_of'])):,}.")


def _tell_shares(shares: Sequence["Share"], keywords: Mapping[str, Sequence[str]], noun: str) -> None:
    """Print the largest leaf groups, with their shares."""
    parents = {own.group.rpartition(" > ")[0] for own in shares if own.level > 1}
    ends = sorted((own for own in shares if own.group not in parents), key=lambda own: -own.share)
    width, first = len(f"{max(own.rows for own in ends):,}"), shares[0]
    for own in (shown := [own for own in ends[:_GROUPS] if own.rows]):
        more = [word for word in keywords.get(own.group, ()) if word.lower() not in own.group.lower()][
            :_KEYWORDS
        ]
        interval = "" if own.low is None else f" ({own.low:3.0%} to {own.high:3.0%})"
        _print(
            f"  {own.rows:>{width},} {own.share:4.0%}{interval}  {own.group}"
            + f"  ({', '.join(more)})" * bool(more)
        )
    if len(ends) > _GROUPS:
        print(f"  and {len(ends) - len(shown):,} more")
    basis = "These are the model's own counts." if first.low is None else "The intervals are 95%."
    corrected = f" The shares allow for the errors in {first.checks:,} checks." * (first.basis == "checks")
    _print(f"{first.describe_base(noun)}{corrected} {basis}")


def _tell_changes(comparison: "Comparison") -> None:
    _print(f"Since {comparison.last}: {comparison.describe()}")
    for change in comparison.notable[:_FINDINGS]:
        _print(f"  {change.describe()}")


def _tell_answers(outcome: "Outcome") -> None:
    answers, earlier = len(outcome.sorter.answers()), outcome.sorter.earlier_answers()
    more = sum(answer.binds for answer in earlier.values())
    if more and not answers:
        print(f"Your {more:,} answers for earlier rows are kept.")
    elif answers:
        rows = "1 row has" if answers == 1 else f"{answers:,} rows have"
        print(f"{rows} your answer" + f", and so do {more:,} earlier ones" * bool(more) + ".")
    if outcome.doubts:
        print(
            f"The model doubts {outcome.doubts:,} of those, and changed none: see {outcome.folder / DOUBTS}."
        )
    if replies := outcome.sorter.row_replies():
        print(
            f"{sum(bool(own.label) for own in replies.values()):,} rows have the teacher's label. The model "
            f"disagrees on {len(outcome.sorter.disputed()):,} unanswered ones, which are asked about first."
        )
    print(outcome.report.figures.estimate.describe())


def _tell_next(outcome: "Outcome") -> None:
    folder, columns, sheet = outcome.folder, outcome.columns, outcome.folder / SHEET
    shown = columns.get("cluster_name") or columns["label"]
    if asked := sum(map(bool, columns.get("ask", ()))):
        if checks := sum(map(bool, columns[CHECK])):
            print(
                f"Random checks among the rows to answer: {checks:,}. Answer each, with 'ok' if it is right."
            )
        why = f"Sort {sheet} by 'ask', fill in '{YOUR_ANSWER}' on its {asked:,} rows, and then run"
        show_next(why, ["edit", folder])
        return
    show_next("To read, correct and check the groups in a browser", ["review", folder])
    if any(group and not answer for group, answer in zip(shown, columns[YOUR_ANSWER], strict=True)):
        show_next(
            "Or, for a spreadsheet, have it mark the rows that are most worth an answer", ["ask", folder]
        )
    else:
        show_next(f"To change an answer, edit '{YOUR_ANSWER}' in {sheet}, and then run", ["edit", folder])


def tell_findings(findings: Sequence["Finding"]) -> None:
    if not findings:
        print("No difference by those columns is more than chance.")
        return
    count = "1 finding is" if len(findings) == 1 else f"{len(findings):,} findings are"
    print(f"{count} more than chance" + (". The most notable:" if len(findings) > _FINDINGS else ":"))
    for finding in findings[:_FINDINGS]:
        _print(f"  {finding.sentence}")
