"""Classifies texts into a taxonomy."""

import os
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence, Sized
from copy import copy, deepcopy
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from contrasort.algorithms.pool import Pool
from contrasort.configuration.errors import InputError
from contrasort.configuration.own_vectors import vector_size
from contrasort.configuration.taxonomy import Path, Taxonomy, end_points
from contrasort.configuration.text_cleaning import as_typed, is_missing
from contrasort.estimators.base import Column, ReadsTexts, as_texts, index_of
from contrasort.estimators.category_answers import CategoryAnswers
from contrasort.estimators.checking import ask_with_checks, checks_in, folds_of, pending_of
from contrasort.estimators.taxonomy_report import renamed_report, report_on
from contrasort.files.examples import Examples, numbered
from contrasort.files.labelled import parse_some_paths
from contrasort.files.tables import parse_paths
from contrasort.files.taxonomies import place_in_taxonomy, read_taxonomy
from contrasort.inference.taxonomy_answers import answer_texts, ceilings_of
from contrasort.inference.words import word_matrix
from contrasort.modeling.answered_texts import text_digest
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.modeling.path_scoring import Answer
from contrasort.naming.base import Namer
from contrasort.results.answers import Answer as Reply
from contrasort.results.answers import followed, label_of
from contrasort.results.checks import Checks, Guess, how_many
from contrasort.runtime.addresses import Url
from contrasort.steering import category_head
from contrasort.steering.category_edits import by_name, check_path_head, read_category_edits
from contrasort.steering.category_head import Sample
from contrasort.steering.category_learning import open_categories, teach_head
from contrasort.steering.head_arrays import record_changes
from contrasort.steering.teacher.base import Teacher
from contrasort.steering.teacher.function import FunctionTeacher, Labeller
from contrasort.steering.teacher.opening import open_endpoint
from contrasort.steering.teacher.rounds import (
    Consultation,
    Replies,
    replies_to_learn,
    reply_paths,
    rows_to_teach,
)
from contrasort.trainers.hgclr.settings import HGCLRSettings


def _label_type(y: Any) -> str | None:
    if getattr(y, "ndim", 1) == 1:
        given = [label for label in y if isinstance(label, Sized) or not is_missing(label)]
        for name, kinds in (("bool", (bool, np.bool_)), ("int", Integral), ("float", Real)):
            if given and all(isinstance(label, kinds) for label in given):
                return name
    return None


def _as_examples(X: Column | Examples, y: Column | None, known: Taxonomy | None) -> Examples:
    if isinstance(X, Examples):
        return X
    texts = as_texts(X)
    return numbered(
        texts, [[] for _ in texts] if y is None else parse_some_paths(y, known), "the training rows"
    )


@dataclass(eq=False, repr=False)
class HierarchicalClassifier(ReadsTexts, CategoryAnswers):
    """Gives each text a path through a taxonomy, or several if the training texts had several.

    `X` is a list, array, pandas or `datasets` column of texts, or vectors. A label in `y` is `"A > B | C"`,
    or a list of paths, or a row of a table with one column a level or one column of 0 and 1 a category.
    Numbers and booleans come back in their own type. A blank, None, NaN or -1 leaves its row unlabelled.

    Args:
        taxonomy: Every category, with or without examples: a file, or a list of paths. By default, the
            categories in the labels. The other arguments are those of `ContrasortEstimator` and `ReadsTexts`.
        teacher: Labels some unlabelled texts during `fit`: a function from a list of texts to a label for
            each, or None; or the URL of an OpenAI-compatible endpoint, where `teacher_model` is the model.
        teacher_rows: The most texts that it is shown. By default a tenth, but from 300 to 1,000.
        teacher_several: Let an endpoint give several labels, even if none of yours has.

    Attributes:
        changes_, renamed_: As a clusterer's.
        replies_: The teacher's, by text. `fit` takes them back, so that nothing is asked twice.
    """

    _model_type = "hgclr"
    taxonomy: str | os.PathLike[str] | Column | Taxonomy | None = None
    _: KW_ONLY
    teacher: Labeller | str | None = None
    teacher_model: str | None = None
    teacher_rows: int | None = None
    teacher_several: bool = False
    changes_: list[str] = field(init=False)
    renamed_: dict[str, str | None] = field(init=False)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, Url(value) if name == "teacher" and type(value) is str else value)

    def fit(
        self,
        X: Column | Examples,
        y: Column | None = None,
        *,
        validation: tuple[Column, Column] | Examples | None = None,
        vectors: ArrayLike | None = None,
        checks: Column | None = None,
        replies: Replies | None = None,
    ) -> Self:
        """Train on texts `X` and labels `y`, or on `Examples`, which also know where each row came from.

        With a taxonomy there need be no labels: the texts are then sorted by its names. The model always
        gives a labelled text its label.

        Args:
            validation: Other texts and labels, to check the stages and calibrate on. By default, some
                of `X` is split off.
            vectors: One a text, to learn from in its place. The texts then serve only the report.
            checks: The `check` that `ask` gave. `estimate_` and `shares` rest on those rows' labels.
            replies: An earlier fit's `replies_`. They are learnt too, and count towards `teacher_rows`.
        """
        from contrasort.trainers.hgclr.recipe import fit_hgclr  # Predicting need not import the Trainer.

        if y is None and self.taxonomy is None and not isinstance(X, Examples):
            raise InputError("HierarchicalClassifier requires y to be passed, but the target y is None.")
        y = y if y is None or hasattr(y, "__len__") else list(y)
        index = index_of(vectors if X is None else X)
        X = list(X) if isinstance(X, Iterator) else X
        X = X if vectors is None else as_texts(X, vectors)
        tree = self._tree()
        rows, label_type = _as_examples(X, y, tree), None if y is None else _label_type(y)
        if validation is not None and not isinstance(validation, Examples):
            validation = numbered(as_texts(validation[0]), parse_paths(validation[1]), "the validation rows")
        drawn = checks_in(checks, len(rows))
        checked = [row for row in map(int, drawn.drawn) if rows.texts[row] and rows.paths[row]]
        given: dict[str, Any] = {}
        if tree:
            given = {"taxonomy": tree.nodes, "codes": tree.codes, "descriptions": tree.descriptions}
        with self._seeded() as seed:
            settings = HGCLRSettings(config={"label_type": label_type}, **given, **self._settings(seed))
            replies = self._consult(X, rows, tree, settings, list(map(int, drawn.drawn)), dict(replies or {}))
            learnt = replies_to_learn(rows, replies, seed)
            run = fit_hgclr(rows, validation, settings, {rows.texts[row] for row in checked}, learnt)
            self.model_ = run.model
            category_head.install_prototypes(run.model, self._sample(rows.texts, seed))
        self.hold_answers(rows)
        self.assign(rows)
        self.replies_ = replies
        self.evaluation_, self._index = report_on(run, has_own_validation=validation is not None), index
        self._adopt_guesses(drawn, self._guesses(checked, run.guesses))
        return self

    def _consult(
        self,
        X: Any,
        rows: Examples,
        tree: Taxonomy | None,
        settings: HGCLRSettings,
        checks: list[int],
        replies: dict[str, Reply],
    ) -> dict[str, Reply]:
        """`replies`, and those that any teacher adds. `X` is what the user passed for `rows`."""
        if self.teacher is None:
            return replies
        if vector_size(rows.texts) or self.preset == "paper":
            raise InputError(
                "A teacher needs texts for an encoder, and a preset other than paper. Leave it out."
            )
        if tree is None and not any(rows.paths):
            raise InputError("The teacher needs categories. Give a taxonomy, or label some texts.")
        tree, most = tree or Taxonomy(rows.end_counts()), rows_to_teach(rows.texts, self.teacher_rows)
        rows = replace(rows, paths=place_in_taxonomy(rows.paths, tree.nodes, rows.places, tree.codes))
        if callable(self.teacher):
            given = () if isinstance(X, Examples) or getattr(X, "ndim", 1) != 1 else X
            originals = {
                text: own for text, own in zip(rows.texts, given, strict=False) if isinstance(own, str)
            }
            teacher: Teacher = FunctionTeacher(self.teacher, tree, originals)
        else:
            teacher = open_endpoint(self.teacher, self.teacher_model)
        Consultation(rows, tree, settings, checks, replies, self.teacher_several).ask(teacher, most)
        return replies

    def _guesses(self, checks: Sequence[int], of_text: Mapping[str, Answer]) -> dict[int, Guess]:
        """The recipe's, under the ceiling that the model has been given since."""
        rows = [row for row in checks if self._texts[row] in of_text]
        texts = [self._texts[row] for row in rows]
        ceilings = ceilings_of(self.model_, texts, quantize=self.quantize) if rows else []
        return {
            row: Guess(label_of(end_points(of_text[text].paths)), min(of_text[text].confidence, ceiling))
            for row, text, ceiling in zip(rows, texts, ceilings, strict=True)
        }

    def hold_answers(self, X: Column | Examples, y: Column | None = None) -> Self:
        """Make the model give these texts their labels, in place of those that it held."""
        rows = _as_examples(X, y, self._nodes())
        given = self._placed(rows)
        texts, labels = [rows.texts[row] for row in given], list(given.values())
        category_head.hold_answers(self.model_, category_head.by_digest(texts, labels))
        category_head.record_agreement(self.model_, texts, labels)
        self._sorted = None
        return self

    def assign(self, X: Column | Examples, y: Column | None = None) -> Self:
        """Sort `X` with the model as it is. A row with a label in `y` keeps that, and teaches nothing."""
        check_is_fitted(self)
        rows = _as_examples(X, y, self._nodes())
        self.model_.require_readable(rows.texts)
        self._texts, self._given, self._sorted = rows.texts, self._placed(rows), None
        self.evaluation_, self._index, self._checks = None, index_of(X), Checks()
        self.replies_ = {}
        return self

    def _placed(self, rows: Examples) -> dict[int, list[Path]]:
        """The labels of the rows that have a text or a non-answer, as the model spells them."""
        usable = [row for row, text in enumerate(rows.texts) if as_typed(text) and rows.paths[row]]
        tree = self._nodes()
        labelled = rows.take(usable)
        placed = place_in_taxonomy(labelled.paths, tree.nodes, labelled.places, tree.codes)
        return dict(zip(usable, map(end_points, placed), strict=True))

    def _nodes(self) -> Taxonomy:
        return self.model_.config.tree()

    def _sample(self, texts: Sequence[str], seed: int, first: Sequence[str] = ()) -> Sample:
        if not any(texts):
            raise InputError("Every text is blank. Check the input.")
        return Sample.of(self.model_, texts, seed=seed, quantize=self.quantize, first=first)

    def _adopt_changes(self, said: list[str], counts: Mapping[str, int]) -> Self:
        record_changes(self.model_.config, counts)
        self.changes_, self._sorted = said, None
        return self

    def learn(self, answers: Mapping[int, object], *, checks: Sequence[int] = ()) -> Self:
        """Take a label for some of the texts that were last sorted, by position. Similar texts follow.

        Unlike `fit`, this keeps what the model knows of other texts. None takes an answer back.

        Args:
            checks: Those of the answered positions to guess first, as `guesses_`.
        """
        texts, tree = self._last("Learning"), self._nodes()
        check_path_head(vars(self.model_.config))
        if strays := [row for row in answers if not (0 <= row < len(texts) and as_typed(texts[row]))]:
            raise InputError(f"Row {strays[0]} is blank, or beyond the last. Leave it out.")
        labels = place_in_taxonomy(
            parse_some_paths(list(answers.values()), tree), tree.nodes, None, tree.codes
        )
        new = dict(zip(answers, map(end_points, labels), strict=True))
        with self._seeded() as seed:
            sample = self._sample(texts, seed, [texts[row] for row in self._given | new])
            pool, self.guesses_ = Pool(sample.embeddings, word_matrix(self.model_, sample.token_ids)), {}

            def teach(model: Model, hidden: Container[int] = ()) -> None:
                given = {row: paths for row, paths in (self._given | new).items() if row not in hidden}
                answered, held = (
                    [texts[row] for row in given],
                    {text_digest(texts[row]): list[Path]() for row in new if row not in hidden},
                )
                held |= category_head.by_digest(answered, list(given.values()))
                teach_head(model, sample, pool, held, seed=seed)
                category_head.record_agreement(model, answered, list(given.values()))

            for fold, hidden in folds_of(checks, texts):
                model = self.copy().model_
                teach(model, hidden)
                found = answer_texts(model, [texts[row] for row in fold], quantize=self.quantize)
                for row, own in zip(fold, found, strict=True):
                    self.guesses_[row] = Guess(label_of(end_points(own.paths)), own.confidence)
            teach(self.model_)
        self._given, self.evaluation_ = (
            {row: paths for row, paths in (self._given | new).items() if paths},
            None,
        )
        return self._adopt_changes([], {"corrections": len(answers)})

    def edit(
        self,
        *,
        rename: Mapping[Any, str] | None = None,
        merge: Sequence[Sequence[Any]] = (),
        remove: Sequence[Any] = (),
    ) -> Self:
        """Change categories, with all that is beneath them. Each is given by its path, name or id.

        Args:
            rename: A new name stays under the same parent, and a new path moves the category.
            merge: Groups of categories, each of which becomes its first.
            remove: Categories whose texts go to the next best, and whose answers are dropped.
        """
        check_is_fitted(self)
        check_path_head(vars(self.model_.config))
        moves, said = read_category_edits(self._nodes(), rename or {}, merge, remove)
        category_head.move_categories(self.model_, moves)
        self.renamed_ = by_name(moves)
        if hasattr(self, "_texts"):
            given = {row: end_points(filter(None, map(moves.get, own))) for row, own in self._given.items()}
            self._given = {row: paths for row, paths in given.items() if paths}
            report = None if merge or remove else self.evaluation_
            self.evaluation_ = report and renamed_report(report, moves)
            self._checks = self._checks.after(self.renamed_)
            self.replies_ = followed(self.replies_, self.renamed_)
        return self._adopt_changes(said, {"merges": len(merge), "removals": len(remove)})

    def update(self, X: Column | Examples, *, namer: Namer | None = None) -> Self:
        """Sort `X`, and propose a category, called `(new) …`, for each new topic in it."""
        check_is_fitted(self)
        check_path_head(vars(self.model_.config))
        self.assign(X)
        if self.model_.fitted is None:
            return self._adopt_changes(["This model has no prototypes, so no new topic was looked for."], {})
        with self._seeded() as seed:
            opened = open_categories(self.model_, self._sample(self._texts, seed), namer, seed=seed)
        sizes = Counter(path for answer in self._fitted_answers("update") for path in answer.paths)
        said = [f"Proposed {path[0]!r} for {sizes[path]:,} rows." for path in opened]
        record_changes(self.model_.config, {"new categories": len(opened)})
        self.changes_ = said or ["No topic is new, so the categories are as they were."]
        return self

    def copy(self) -> Self:
        """A copy to `learn`, `edit` or `update`. It is cheap, as it shares the encoder."""
        check_is_fitted(self)
        other, model = copy(self), self.model_
        other.model_ = deepcopy(model, {id(part): part for part in (model.encoder, model.preprocessor)})
        return other

    def record_prototypes(self) -> Self:
        """Give a model of an earlier format its prototypes. The texts last sorted must be its own."""
        with self._seeded() as seed:
            category_head.install_prototypes(
                self.model_, self._sample(self._last("Prototypes"), seed), edge=False
            )
        return self

    def ask(
        self,
        X: Column | Examples,
        y: Column | None = None,
        *,
        rows: int = 50,
        check: int | None = None,
        checks: Column | None = None,
    ) -> dict[str, list[Any]]:
        """Choose the unlabelled texts that are most worth a label. It needs no `fit`, and changes nothing.

        Args:
            check: How many of the `rows` to draw at random; by default a fifth.
            checks: The last round's `check`.
        Returns:
            For each text, `ask`: 1 to `rows` in the order to answer them, or None. `suggestion`: for those,
            the likeliest label so far, or "". And `check`: a number for each random row so far, or None.
        """
        counts = how_many(rows, check)
        sheet = _as_examples(X, y if y is None or hasattr(y, "__len__") else list(y), self._tree())
        pending, earlier = (
            pending_of([text or None for text in sheet.texts], sheet.paths),
            checks_in(checks, len(sheet)),
        )
        with self._seeded() as seed:
            return ask_with_checks(partial(self.advise, sheet), earlier, pending, counts, seed)[0]

    def advise(
        self, sheet: Examples, count: int, checks: list[int], replies: Replies | None = None
    ) -> dict[str, list[Any]]:
        """`ask` and `suggestion`, for `count` chosen rows beside these `checks`."""
        from contrasort.trainers.hgclr.asking import ask_about

        with self._seeded() as seed:
            settings = HGCLRSettings(**self._settings(seed))
            said = reply_paths(sheet.texts, replies or {})
            return ask_about(
                sheet, self._tree(), settings, count=count, checks=checks, replies=said
            ).columns()

    def _settings(self, seed: int) -> dict[str, Any]:
        return super()._settings(seed) | self._reading()

    def _tree(self) -> Taxonomy | None:
        if isinstance(self.taxonomy, str | os.PathLike):
            return read_taxonomy(self.taxonomy)
        if self.taxonomy is None or isinstance(self.taxonomy, Taxonomy):
            return self.taxonomy
        return Taxonomy(path for row in parse_paths(self.taxonomy) for path in row)
