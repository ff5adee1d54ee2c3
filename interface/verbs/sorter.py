"""A model with its folder's rows, answers and settings: what every verb works on, for either kind."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import PROPOSED, Taxonomy, read_path, with_ancestors
from contrasort.files.examples import Examples
from contrasort.files.facets import Facet
from contrasort.files.personal import personal_columns
from contrasort.results.answers import Answer, Label, Renamed, chained, label_of, with_parents
from contrasort.results.checks import Guess, Pending, interleaved
from contrasort.results.counts import Pair
from contrasort.results.folder import ResultsFolder, with_answers
from contrasort.results.journal import ABOUT_ROWS, Entry, answers_in, batches, with_checks
from contrasort.results.record import Record
from contrasort.results.rows import Rows
from contrasort.results.settings import Settings
from contrasort.verbs.analysis import weights_of

if TYPE_CHECKING:
    from contrasort.steering.coding import Coding
    from contrasort.steering.teacher.rounds import Consultation
    from contrasort.trainers.hgclr.settings import HGCLRSettings

logger = logging.getLogger(__name__)

Columns = dict[str, list[Any]]
Chooser = Callable[["Sorter", int, Collection[int]], list[int]]
"""From a later state of a sorter, a count, and rows to pass over, to the rows most worth an answer."""
# A listed category that a person has moved so many rows out of, and left none in, is no longer wanted.
_LEAST_EMPTIED = 5


@dataclass(frozen=True)
class GroupEdits:
    """Changes to groups, by their names from before the command."""

    rename: Mapping[str, str] = field(default_factory=dict)
    merge: Sequence[Sequence[str]] = ()
    split: Sequence[str] = ()
    remove: Sequence[str] = ()

    def __bool__(self) -> bool:
        return any(vars(self).values())


@dataclass(eq=False, kw_only=True)
class Sorter(ABC):
    """The verbs' view of an estimator. Each change of the model changes the record with it.

    Attributes:
        sources, parent: The inputs that the model has met, and the model that it came from.
        boilerplate: What is left out as rows are cut into sentences or clauses.
        checkpoints: Where fine-tuning keeps those, so that the same command resumes.
        said: What has been done, a sentence a change.
        renamed: What has become of the groups since the model was loaded.
        is_draft: While true, answers are learnt without fine-tuning, which is left to `finish`.
    """

    settings: Settings
    record: Record
    rows: Rows
    estimator: Any = None
    sources: Sequence[Mapping[str, Any]] = ()
    parent: Mapping[str, Any] | None = None
    boilerplate: Sequence[str] | None = None
    checkpoints: Path | None = None
    said: list[str] = field(default_factory=list)
    renamed: Renamed = field(default_factory=dict)
    is_draft: bool = False

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """The model's groups."""

    @abstractmethod
    def fit(self) -> None:
        """Start anew from the rows and the answers."""

    @abstractmethod
    def assign(self) -> None:
        """Sort the rows with the model as it is."""

    @abstractmethod
    def learn_sheet(self, folder: ResultsFolder) -> None:
        """Sort the rows of `folder`, once the model has learnt the cells that were changed in its sheet."""

    @abstractmethod
    def _learn_answers(self, labels: Mapping[int, Label]) -> None:
        """Learn new answers, by row, which the record already holds. An empty label takes one back."""

    @abstractmethod
    def _take_step(self, edits: GroupEdits) -> None:
        """Make one change of a review, after which every other group has the name that it had."""

    @abstractmethod
    def chooser(self) -> "Chooser":
        """For a review, which asks again after every few answers."""

    @abstractmethod
    def lesson(self) -> tuple[Examples, Taxonomy]:
        """What a teacher goes on from: the rows with their answers, then any others; and the groups."""

    @abstractmethod
    def learn_replies(self, asked: "Consultation", *, has_new: bool) -> None:
        """Sort the rows, once the model has learnt a teacher's replies, which the record holds."""

    @abstractmethod
    def edit(self, edits: GroupEdits) -> None: ...

    @abstractmethod
    def update(self) -> None:
        """Sort the rows, which are new, and open a group for each new topic."""

    @abstractmethod
    def advise(self, count: int, checks: list[int]) -> Columns:
        """`ask` and `suggestion`, for `count` chosen rows beside these `checks`."""

    @abstractmethod
    def columns(self) -> Columns:
        """The model's columns of the sheet, in which the answers stand."""

    @abstractmethod
    def _report(self, facets: Sequence[Facet], coding: "Coding") -> Any: ...

    @abstractmethod
    def write_more(self, folder: Path, report: Any) -> Record:
        """Write the files that only this kind has. Returns the record, with what it keeps of them."""

    def copy(self) -> Self:
        """One to change, while this one stays as it is."""
        return replace(self, estimator=self.estimator.copy(), said=[])

    def learn(self, folder: ResultsFolder) -> None:
        """Sort the rows of `folder`, once the model has learnt its sheet and any unsaved review."""
        self.is_draft = bool(folder.journal.entries)
        self.learn_sheet(folder)
        for batch in batches(folder.journal.entries):
            try:
                self.apply(batch)
            except InputError as error:
                folder.journal.is_whole = False
                logger.warning("An unsaved step of the review is left out. %s", error)
        self.finish()

    def apply(self, batch: Sequence[Entry]) -> None:
        """Learn one of a journal's `batches`."""
        step, keys = batch[0], self.record.keys.including(self.groups())
        is_nested = self.settings.kind == "categories"
        for entry in batch:
            named = (name for label in answers_in([entry]).values() for name in label)
            keys = keys.including(
                with_parents(named) if is_nested else named, first=entry.get("first_key", 0)
            )
        self.record = replace(self.record, keys=keys)
        if step["do"] in ABOUT_ROWS:
            self.record = replace(self.record, checks=with_checks(self.record.checks, batch, self.rows.ids))
            if labels := answers_in(batch):
                self.record = with_answers(self.record, self.rows, self.settings, labels)
                self._learn_answers(labels)
        else:
            groups, to = step["groups"], step.get("to", "")
            edits = {"rename": {groups[0]: to}, "merge": [[to, *groups]], "split": groups, "remove": groups}
            self._take_step(GroupEdits(**{step["do"]: edits[step["do"]]}))
        self.record = replace(self.record, keys=self.record.keys.only(self.groups()))

    def finish(self) -> None:
        """Do any slow learning that `is_draft` has put off."""
        self.is_draft = False

    def groups(self) -> list[str]:
        """The names of the groups, with those of any parents."""
        return list(self.estimator.membership().names)

    def held_out(self) -> list[Pair]:
        """The rows that the model was validated on, if any."""
        kept = self.record.evaluation or {"truth": [], "predicted": []}
        pairs = zip(kept["truth"], kept["predicted"], strict=True)
        return [Pair(label_of(map(tuple, truth)), label_of(map(tuple, guess))) for truth, guess in pairs]

    def ask(self, counts: tuple[int, int]) -> Columns:
        """`ask`, `suggestion` and `check`, for what `how_many` gave. The record takes the new checks."""
        from contrasort.estimators.checking import ask_with_checks

        columns, checks = ask_with_checks(
            self._disputed_first, self.record.checks, self.pending(), counts, self.settings.seed
        )
        self.record = replace(self.record, checks=checks)
        return columns

    def _disputed_first(self, count: int, checks: list[int]) -> Columns:
        """As `advise`, beginning with the rows on which the model and the teacher disagree."""
        first = [row for row in self.disputed() if row not in checks][:count]
        columns = self.advise(count - len(first), [*checks, *first])
        if first:
            places = {row: place for row, place in enumerate(columns["ask"]) if place}
            others = sorted(places.keys() - {*first, *checks}, key=places.__getitem__)
            for place, row in enumerate(interleaved([*first, *others], checks), 1):
                columns["ask"][row] = place
        return columns

    def disputed(self) -> list[int]:
        return self.coding().disputed() if self.record.replies and self.estimator else []

    def replies(self) -> dict[str, Answer]:
        """The teacher's, by text, also of rows that were deleted or were in an earlier wave."""
        return {own.text: own for own in self.record.replies.values()}

    def row_replies(self) -> dict[int, Answer]:
        """By position, for the rows whose text has not been edited since."""
        found = enumerate(map(self.record.replies.get, self.rows.ids) if self.record.replies else ())
        return {row: own for row, own in found if own and own.text == self.rows.names[row]}

    def tutor_settings(self) -> "HGCLRSettings":
        from contrasort.trainers.hgclr.settings import HGCLRSettings

        names = ("encoder", "seed", "quantize", "prompt", "keep_boilerplate")
        return HGCLRSettings(**{name: getattr(self.settings, name) for name in names})

    def random_order(self) -> list[int]:
        """All waiting rows, in the order in which to draw them as checks."""
        return self.record.checks.next(self.pending(), len(self.rows), self.settings.seed)

    def pending(self) -> Pending:
        return Pending(self.rows.ids, [text or None for text in self.rows.names], self.answers())

    def check_column(self, more: int = 0) -> list[int | None] | None:
        """For a new fit on the rows and so many `more`; None if nothing was ever asked."""
        checks = self.record.checks
        return [*checks.numbers(self.rows.ids), *[None] * more] if checks.ids else None

    def unscored_checks(self, rows: Iterable[int]) -> list[int]:
        """Those of `rows` that are checks, and that the model has not yet learnt."""
        checks = self.record.checks
        waiting = set(checks.drawn) - checks.scored
        return [row for row in rows if self.rows.ids[row] in waiting]

    def keep_guesses(self, guesses: Mapping[int, Guess], *, anew: bool = False) -> None:
        """Record the checks' `guesses`, by the model as it is now; `anew`, in place of all earlier ones."""
        checks, ids = self.record.checks, self.rows.ids
        checks = replace(checks, scorings=[]) if anew else checks
        labels = dict(zip(ids, self.estimator.coding().labels, strict=True)) if guesses else {}
        self.record = replace(
            self.record, checks=checks.with_guesses({ids[row]: own for row, own in guesses.items()}, labels)
        )

    def coding(self) -> "Coding":
        import numpy as np

        from contrasort.estimators.comparing import numbered_sources

        weights = weights_of(self.rows, self.settings, self.answers())
        return replace(
            self.estimator.coding(),
            ids=self.rows.ids,
            checks=self.record.checks,
            replies=self.row_replies(),
            weight=self.settings.weight or "",
            weights=None if weights is None else np.array(weights),
            sources=numbered_sources(self.rows.sources if self.settings.per else None, len(self.rows)),
        )

    def report(self, facets: Sequence[Facet]) -> Any:
        from contrasort.steering.waves import compare_waves

        coding, wave = self.coding(), self.record.last_wave
        self.record = replace(self.record, keys=self.record.keys.only(self.groups()))
        table, vectors = self.rows.table, (self.settings.vectors or ())[:1]
        cells = {name: table.column(name) for name in table.columns if name not in vectors}
        used = {*self.settings.text, *self.settings.by, *self.settings.labels, self.rows.name_column}
        private = [name for name in personal_columns(table) if name not in used]
        report = replace(self._report(facets, coding), keys=self.record.keys, cells=cells, private=private)
        if wave and wave.counts.weight != coding.weight:
            logger.warning("The last wave was weighted otherwise, so it is not compared.")
        elif wave:
            report = replace(report, figures=replace(report.figures, comparison=compare_waves(wave, coding)))
        return report

    @property
    def title(self) -> str:
        return (
            f"{self.settings.kind.capitalize()} in {self.sources[-1]['name'] if self.sources else 'the rows'}"
        )

    def answers(self, *, binding: bool = True) -> dict[int, Label]:
        """The rows' answers, by position. Without `binding`, the evidence that is no person's too."""
        found = ((row, self.record.answers.get(key)) for row, key in enumerate(self.rows.ids))
        return {row: answer.label for row, answer in found if answer and (answer.binds or not binding)}

    def earlier_answers(self) -> dict[str, Answer]:
        """Those of rows that were deleted, or were in an earlier wave."""
        here = set(self.rows.ids)
        return {key: answer for key, answer in self.record.answers.items() if key not in here}

    def training_args(self) -> dict[str, Any]:
        limits = {name: getattr(self.settings, name) for name in ("max_steps", "chunk_size")}
        resuming = {"output_dir": str(self.checkpoints), "auto_resume": True} if self.checkpoints else {}
        return resuming | {name: value for name, value in limits.items() if value}

    def estimator_options(self) -> dict[str, Any]:
        """The constructor's arguments that every estimator of these items takes."""
        settings = self.settings
        options = {name: getattr(settings, name) for name in ("preset", "encoder", "quantize")}
        options |= {"random_state": settings.seed, "training_args": self.training_args()}
        reading = {"prompt": settings.prompt, "keep_boilerplate": settings.keep_boilerplate}
        return options if settings.images else options | reading

    def follow(self, renamed: Renamed) -> None:
        """Take the groups' new names into the record."""
        before, self.record = self.record.answers, self.record.after(renamed)
        self.renamed = chained(self.renamed, renamed)
        if dropped := sum(answer.binds for key, answer in before.items() if key not in self.record.answers):
            self.said.append(f"Your {dropped:,} answers in what was removed went with it.")

    def categories_in(self, names: Sequence[str]) -> Taxonomy:
        return Taxonomy(map(read_path, {*names, *self.record.categories}))

    def drop_emptied(self, guesses: Sequence[str], names: Sequence[str]) -> list[str]:
        """Drop the categories that the answers have emptied. `guesses` are the rows' labels before those."""
        given = [*self.record.answers.values(), *self.record.validation.values()]
        used = set(label_of(with_ancestors(path for answer in given for path in answer.paths)))
        parents, answers = {name.rpartition(" > ")[0] for name in names}, self.answers()
        members: dict[str, list[int]] = {name: [] for name in names if name not in used | parents}
        for row, guess in enumerate(guesses):
            for name in members.keys() & guess.split(" | "):
                members[name].append(row)
        emptied = [
            name
            for name, rows in members.items()
            if name not in self.record.categories
            or (
                answers.keys() >= set(rows)
                and len(rows) >= (1 if name.startswith(PROPOSED) else _LEAST_EMPTIED)
            )
        ]
        if len(set(names) - parents - set(emptied) | used - parents) < 2:
            return []
        self.said += [f"{name!r} has no rows left, so it is gone." for name in emptied]
        categories = {name: words for name, words in self.record.categories.items() if name not in emptied}
        self.record = replace(self.record, categories=categories)
        return emptied
