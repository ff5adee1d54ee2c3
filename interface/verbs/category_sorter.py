"""Categories of texts."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import NONE, PROPOSED, Taxonomy, read_path
from contrasort.configuration.text_cleaning import as_typed
from contrasort.estimators.hierarchical import HierarchicalClassifier
from contrasort.estimators.taxonomy_report import category_findings, evaluation_from_json, evaluation_to_json
from contrasort.files.examples import Examples
from contrasort.files.facets import Facet
from contrasort.files.ownership import FINDINGS, SHEET
from contrasort.files.tables.writing import write_columns
from contrasort.naming.opening import open_namer
from contrasort.report import TaxonomyReport
from contrasort.results.answers import Answer, Label, written
from contrasort.results.folder import ResultsFolder
from contrasort.results.record import Record
from contrasort.results.settings import FITTING
from contrasort.steering.coding import Coding
from contrasort.steering.head_arrays import training_run
from contrasort.steering.teacher.rounds import Consultation, reply_paths
from contrasort.trainers.hgclr.asking import open_tutor
from contrasort.verbs.sorter import Chooser, Columns, GroupEdits, Sorter


def _examples(answers: Iterable[Answer], place: str) -> Examples:
    given = [answer for answer in answers if answer.item]
    return Examples([own.text for own in given], [own.paths for own in given], [place] * len(given))


@dataclass(eq=False, kw_only=True)
class CategorySorter(Sorter):
    """`needs_fit` is set when a draft has put off a fit that may fine-tune."""

    needs_fit: bool = False

    @property
    def names(self) -> list[str]:
        return list(self.estimator.model_.config.id2label.values())

    def sheet(self, *, binding: bool = True) -> Examples:
        """The rows, with their answers."""
        answers, rows = self.answers(binding=binding), range(len(self.rows))
        paths = [list(map(read_path, answers.get(row, ()))) for row in rows]
        return Examples(list(self.rows.names), paths, list(map(self.rows.table.place, rows)))

    def examples(self, *, binding: bool = True) -> Examples:
        """The rows; earlier answers, unless their text was answered again; and earlier replies' texts."""
        sheet = self.sheet(binding=binding)
        answered = {text for text, paths in zip(sheet.texts, sheet.paths, strict=True) if paths}
        earlier = (own for own in self.earlier_answers().values() if own.binds or not binding)
        found = sheet + _examples((own for own in earlier if own.text not in answered), "an earlier sheet")
        known = set(found.texts)
        replied = (replace(own, label=()) for text, own in self.replies().items() if text not in known)
        return found + _examples(replied, "an earlier sheet")

    def lesson(self) -> tuple[Examples, Taxonomy]:
        return self.examples(binding=False), self.categories()

    def learn_replies(self, asked: Consultation, *, has_new: bool) -> None:
        self.fit()

    def categories(self) -> Taxonomy:
        return self.record.taxonomy() or self.estimator.model_.config.tree()

    def _new_estimator(self) -> HierarchicalClassifier:
        tree = self.record.taxonomy() if self.record.categories else None
        options = self.estimator_options()
        if self.is_draft:
            options["preset"] = "fast"
        return HierarchicalClassifier(tree, **options)

    def fit(self) -> None:
        self.record = self.record.with_known_replies()
        validation = _examples(self.record.validation.values(), self.settings.validation or "") or None
        examples = self.examples(binding=False)
        checks = self.check_column(len(examples) - len(self.rows))
        self.estimator = self._new_estimator().fit(
            examples, validation=validation, checks=checks, replies=self.replies()
        )
        evaluation = self.estimator.evaluation_
        self.estimator.hold_answers(self.examples()).assign(self.sheet()).evaluation_ = evaluation
        self.record = replace(self.record, fitted=True)
        self.keep_guesses(self.estimator.guesses_, anew=True)

    def assign(self) -> None:
        sheet, config = self.sheet(), self.estimator.model_.config
        nodes = set(config.tree().nodes)
        self.estimator.assign(
            replace(sheet, paths=[own if nodes.issuperset(own) else [] for own in sheet.paths])
        )
        if self.record.evaluation:
            self.estimator.evaluation_ = evaluation_from_json(self.record.evaluation, config)

    def learn_sheet(self, folder: ResultsFolder) -> None:
        # Earlier formats do not tell which of the user's own labels were typed in since.
        is_unknown = folder.is_upgraded and folder.read[SHEET] != self.record.digests.get(SHEET)
        reads_anew = any(getattr(self.settings, name) != getattr(folder.settings, name) for name in FITTING)
        changed = [row for row, key in enumerate(self.rows.ids) if key in folder.changes.answers]
        is_refitted = self._learn(changed, folder.guesses(), must_fit=is_unknown or reads_anew)
        if folder.is_upgraded and not is_refitted:
            self.estimator.hold_answers(self.examples()).record_prototypes()

    def _learn_answers(self, labels: Mapping[int, Label]) -> None:
        self._learn(list(labels), list(map(written, self.estimator.coding().labels)))

    def _learn(self, changed: Sequence[int], guesses: Sequence[str], *, must_fit: bool = False) -> bool:
        """Fit again, and return True, if that loses nothing. Otherwise teach the model as it is.

        Fitting again would lose what `update` carried over from other rows or, in a draft, any fine-tuning.
        """
        before, model = self.names, self.estimator.model_
        emptied = self.drop_emptied(guesses, before) if changed else []
        preset = training_run(model.config)["preset"]
        is_due = bool(changed or must_fit) and self.record.fitted
        self.needs_fit |= is_due and self.is_draft and self._may_fine_tune()
        refits = is_due and (must_fit or not (self.is_draft and preset == "full"))
        if refits:
            self.fit()
            same = self.estimator.model_.config.encoder_name == model.config.encoder_name
            if self.is_draft and preset == "fast" and same:  # A review keeps many drafts, for undo.
                self.estimator.model_.encoder = model.encoder
        else:
            self.assign()
            evaluation = self.estimator.evaluation_
            labels, texts = self.answers(), self.rows.names
            if rows := [row for row in changed if as_typed(texts[row])]:
                checks = self.unscored_checks(row for row in rows if row in labels and texts[row])
                self.estimator.learn({row: list(labels.get(row, ())) for row in rows}, checks=checks)
                self.keep_guesses(self.estimator.guesses_)
            if self.needs_fit:  # Until that fit, the page keeps the last one's scores and doubts.
                self.estimator.evaluation_ = evaluation
            if emptied:
                self.estimator.edit(remove=emptied)
        self.said += [f"Opened the category {name!r}." for name in self.names if name not in (*before, NONE)]
        return refits

    def _may_fine_tune(self) -> bool:
        from contrasort.trainers.hgclr.auto import LEAST_LABELS

        labels = len(self.record.answers) + len(self.record.replies) + len(self.record.validation)
        return self.settings.preset != "fast" and (self.settings.preset != "auto" or labels >= LEAST_LABELS)

    def finish(self) -> None:
        super().finish()
        if self.needs_fit:
            self.fit()
            self.needs_fit = False

    def _take_step(self, edits: GroupEdits) -> None:
        self.edit(edits)

    def edit(self, edits: GroupEdits) -> None:
        self.said += self.estimator.edit(rename=edits.rename, merge=edits.merge, remove=edits.remove).changes_
        self.follow(self.estimator.renamed_)
        names = set(self.names)
        categories = {name: words for name, words in self.record.categories.items() if name in names}
        self.record = replace(self._with_evaluation(), categories=categories)

    def _with_evaluation(self) -> Record:
        """The record, with the estimator's held-out scores as they are now."""
        evaluation = getattr(self.estimator, "evaluation_", None)
        return replace(self.record, evaluation=evaluation and evaluation_to_json(evaluation))

    def update(self) -> None:
        settings = self.settings
        namer = settings.namer and open_namer(
            settings.namer, model=settings.namer_model, instruction=settings.namer_instruction
        )
        self.said += self.estimator.update(self.sheet(), namer=namer or None).changes_
        proposed = dict.fromkeys((name for name in self.names if name.startswith(PROPOSED)), "")
        self.record = replace(self.record, categories=proposed | self.record.categories)

    def chooser(self) -> Chooser:
        examples = self.examples()
        replies = reply_paths(examples.texts, self.replies())
        tutor = open_tutor(examples, self.categories(), self.tutor_settings(), replies=replies)
        beyond_sheet = range(len(self.rows), len(examples))

        def choose(sorter: Sorter, count: int, skip: Collection[int]) -> list[int]:
            assert isinstance(sorter, CategorySorter)
            earlier = {own.text: own.paths for own in sorter.earlier_answers().values() if own.binds}
            labels = [*sorter.sheet().paths, *(earlier.get(examples.texts[row], []) for row in beyond_sheet)]
            said = reply_paths(examples.texts, sorter.replies())
            passed = [*skip, *beyond_sheet]
            return tutor.advise(labels, sorter.categories(), count=count, skip=passed, replies=said).chosen

        return choose

    def advise(self, count: int, checks: list[int]) -> Columns:
        """Once there is a model, its label is the suggestion."""
        found = self._new_estimator().advise(self.examples(), count, checks, self.replies())
        places, labels = (
            found["ask"][: len(self.rows)],
            self.columns()["label"] if self.estimator else found["suggestion"],
        )
        return {"ask": places, "suggestion": [labels[row] if own else "" for row, own in enumerate(places)]}

    def columns(self) -> Columns:
        if self.settings.flag_outliers and self.estimator.model_.fitted is None:
            raise InputError("This model has no prototypes to tell outliers by. Leave --flag-outliers out.")
        return self.estimator.fitted_columns(
            top_k=self.settings.top_k, flag_outliers=self.settings.flag_outliers
        )

    def _report(self, facets: Sequence[Facet], coding: Coding) -> TaxonomyReport:
        report = self.estimator.report(title=self.title, by=facets, coding=coding)
        return replace(report, descriptions=self.record.categories)

    def write_more(self, folder: Path, report: TaxonomyReport) -> Record:
        if report.facets:
            write_columns(folder / FINDINGS, category_findings(report.findings))
        return self._with_evaluation()
