"""Classifies texts into a taxonomy."""

import os
from collections.abc import Callable, Sized
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from contrasort.algorithms.estimates import Estimate
from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Taxonomy, write_paths
from contrasort.configuration.text_cleaning import is_missing
from contrasort.estimators.base import Column, ContrasortEstimator, ReadsTexts, as_texts, index_of
from contrasort.estimators.comparing import By, facets_of
from contrasort.estimators.taxonomy_report import category_findings, report_on, with_findings
from contrasort.files.examples import Examples, numbered
from contrasort.files.labelled import parse_some_paths
from contrasort.files.tables import parse_paths
from contrasort.files.taxonomies import place_in_taxonomy, read_taxonomy
from contrasort.inference.taxonomy_answers import answer_texts, batch_logits, embed
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification
from contrasort.modeling.path_scoring import Answer, PathDecoder, check_decoding_options
from contrasort.report import TaxonomyReport, write_taxonomy_report
from contrasort.trainers.hgclr.evaluation import is_right
from contrasort.trainers.hgclr.run import HGCLRRun
from contrasort.trainers.hgclr.settings import HGCLRSettings

if TYPE_CHECKING:
    import pandas as pd

_FROM_NAME: dict[str, Callable[[str], object]] = {
    "bool": {"True": True, "False": False}.__getitem__,
    "int": int,
    "float": float,
}


def _label_type(y: Any) -> str | None:
    if getattr(y, "ndim", 1) == 1:
        given = [label for label in y if isinstance(label, Sized) or not is_missing(label)]
        for name, kinds in (("bool", (bool, np.bool_)), ("int", Integral), ("float", Real)):
            if given and all(isinstance(label, kinds) for label in given):
                return name
    return None


def _as_examples(X: Column | Examples, y: Column | None) -> Examples:
    if isinstance(X, Examples):
        return X
    texts = as_texts(X)
    return numbered(texts, [[] for _ in texts] if y is None else parse_some_paths(y), "the training rows")


@dataclass(eq=False, repr=False)
class HierarchicalClassifier(
    ClassifierMixin, ReadsTexts, ContrasortEstimator[HGCLRForHierarchicalClassification]
):
    """Gives each text a path through a taxonomy, or several if the training texts had several.

    `X` is a list, array, pandas or `datasets` column of texts, or vectors. A label in `y` is `"A > B | C"`,
    or a list of paths, or a row of a table with one column a level or one column of 0 and 1 a category.
    Numbers and booleans come back in their own type. A blank, None or NaN leaves its row unlabelled.

    Args:
        taxonomy: Every category, with or without examples: a file, or a list of paths. By default, the
            categories in the labels. The other arguments are those of `ContrasortEstimator` and `ReadsTexts`.
    """

    _model_type = "hgclr"
    taxonomy: str | os.PathLike[str] | Column | Taxonomy | None = None

    def fit(
        self,
        X: Column | Examples,
        y: Column | None = None,
        *,
        validation: tuple[Column, Column] | Examples | None = None,
        vectors: ArrayLike | None = None,
    ) -> Self:
        """Train on texts `X` and labels `y`, or on `Examples`, which also know where each row came from.

        With a taxonomy there need be no labels: the texts are then sorted by its names.

        Args:
            validation: Other texts and labels, to check the stages and calibrate on. By default, some
                of `X` is split off.
            vectors: One a text, to learn from in its place. The texts then serve only the report.
        """
        from contrasort.trainers.hgclr.recipe import fit_hgclr  # Predicting need not import the Trainer.

        if y is None and self.taxonomy is None and not isinstance(X, Examples):
            raise InputError("HierarchicalClassifier requires y to be passed, but the target y is None.")
        y = y if y is None or hasattr(y, "__len__") else list(y)
        index = index_of(vectors if X is None else X)
        X = X if vectors is None else as_texts(X, vectors)
        rows, label_type = _as_examples(X, y), None if y is None else _label_type(y)
        if validation is not None and not isinstance(validation, Examples):
            validation = numbered(as_texts(validation[0]), parse_paths(validation[1]), "the validation rows")
        tree = self._tree()
        given: dict[str, Any] = {}
        if tree:
            given = {"taxonomy": tree.nodes, "codes": tree.codes, "descriptions": tree.descriptions}
        with self._seeded() as seed:
            settings = HGCLRSettings(config={"label_type": label_type}, **given, **self._settings(seed))
            self._run = fit_hgclr(rows, validation, settings)
        self.model_, self._texts, self._index = self._run.model, rows.texts, index
        self._sorted: list[Answer] | None = None
        return self

    def ask(self, X: Column | Examples, y: Column | None = None, *, rows: int = 50) -> dict[str, list[Any]]:
        """Choose the unlabelled texts that are most worth a label. It needs no `fit`, and changes nothing.

        Returns:
            For each text, `ask`: 1 to `rows` in order of worth, or None. And `suggestion`: for those, the
            likeliest label so far, or "".
        """
        from contrasort.trainers.hgclr.asking import ask_about

        if not isinstance(rows, Integral) or rows < 1:
            raise InputError(f"rows must be a whole number of at least 1; got {rows!r}.")
        sheet = _as_examples(X, y if y is None or hasattr(y, "__len__") else list(y))
        with self._seeded() as seed:
            advice = ask_about(sheet, self._tree(), HGCLRSettings(**self._settings(seed)), count=rows)
        columns: dict[str, list[Any]] = {"ask": [None] * len(sheet), "suggestion": [""] * len(sheet)}
        for place, row in enumerate(advice.asked, 1):
            columns["ask"][row] = place
            columns["suggestion"][row] = write_paths(path for path, _ in advice.likeliest(row, 1))
        return columns

    def _settings(self, seed: int) -> dict[str, Any]:
        return super()._settings(seed) | self._reading()

    def _last(self, what: str) -> HGCLRRun:
        check_is_fitted(self)
        if not hasattr(self, "_run"):
            raise InputError(
                f"{what} needs the fitted rows, which a saved model does not keep. Call fit first."
            )
        return self._run

    @property
    def estimate_(self) -> Estimate | None:
        """How many of the last fit's unlabelled rows are probably right. None without both kinds of rows."""
        return self._run.estimate if hasattr(self, "_run") else None

    def fitted_columns(self) -> dict[str, list[Any]]:
        """What `predict_columns` gives for the texts of the last `fit`."""
        return self._columns(self._fitted_answers("fitted_columns"), top_k=1)

    def _fitted_answers(self, what: str) -> list[Answer]:
        self._last(what)
        if self._sorted is None:
            self._sorted = answer_texts(self.model_, self._texts, cache=True, quantize=self.quantize)
        return self._sorted

    def _tree(self) -> Taxonomy | None:
        if isinstance(self.taxonomy, str | os.PathLike):
            return read_taxonomy(self.taxonomy)
        if self.taxonomy is None or isinstance(self.taxonomy, Taxonomy):
            return self.taxonomy
        return Taxonomy(path for row in parse_paths(self.taxonomy) for path in row)

    def _codes(self) -> dict[str, str]:
        """The user's id for each label that has one."""
        config = self.model_.config
        return {config.id2label[node]: code for code, node in (config.codes or {}).items()}

    def _typed(self, labels: list[str]) -> np.ndarray:
        """`labels` in the type that `fit` was given. One that has no such value, as a blank, is None."""
        if (kind := self.model_.config.label_type) is None:
            return np.array(labels, dtype=object)
        codes, values = self._codes(), {}
        for label in set(labels):
            name = codes.get(label) or label.rpartition(" > ")[2]
            with suppress(ValueError, KeyError):
                values[label] = _FROM_NAME[kind](name)
        typed = list(map(values.get, labels))
        return np.array(typed, dtype=object if None in typed else kind)

    def _classes(self) -> tuple[np.ndarray, list[int]]:
        """The end points' labels, and their order: scikit-learn's metrics expect numbers to be sorted."""
        config = self.model_.config
        labels = self._typed([config.id2label[end] for end in config.ends()])
        order = list(range(len(labels))) if labels.dtype == object else np.argsort(labels).tolist()
        return labels[order], order

    @property
    def classes_(self) -> np.ndarray:
        """The labels at which a path may end, in the order of `predict_proba`."""
        return self._classes()[0]

    @property
    def scores_(self) -> dict[str, dict[str, float]]:
        """Validation scores, as fractions, of the model, its stages and the untrained encoder."""
        return (self.model_.config.training_run or {}).get("scores", {})

    def predict(self, X: Column, *, min_confidence: float = 0.0) -> np.ndarray:
        """Each text's label, such as `A > B | C`; "" for a blank text.

        Args:
            min_confidence: Back off to the deepest ancestor that is this sure, or to "" if none is.
        """
        return self._typed(self.predict_columns(X, min_confidence=min_confidence)["label"])

    def predict_columns(
        self, X: Column, *, top_k: int = 1, min_confidence: float = 0.0
    ) -> dict[str, list[Any]]:
        """`label` and `confidence`, and with `top_k` the next best as `label_2`, `confidence_2` and so on.

        If the taxonomy has ids, `label_id` holds the label's.
        """
        return self._columns(self._answers(X, top_k=top_k, min_confidence=min_confidence), top_k)

    def _columns(self, answers: list[Answer], top_k: int) -> dict[str, list[Any]]:
        rows = [answer.as_dict() for answer in answers]
        columns = {name: [row[name] for row in rows] for name in ("label", "confidence")}
        if codes := self._codes():
            labels = (row["label"].split(" | ") for row in rows)
            columns["label_id"] = [" | ".join(codes.get(path, path) for path in own) for own in labels]
        for rank in range(min(top_k, len(self.model_.config.ends())) - 1):
            for name, absent in (("label", ""), ("confidence", 0.0)):
                others = (row["alternatives"] for row in rows)
                columns[f"{name}_{rank + 2}"] = [o[rank][name] if rank < len(o) else absent for o in others]
        return columns

    def predict_proba(self, X: Column) -> np.ndarray:
        """(texts, classes): the head's probability that a path ends at each of `classes_`; 0 if blank.

        These come before the last calibration, which `confidence` includes.
        """
        check_is_fitted(self)
        model, texts, decoder = self.model_, as_texts(X), PathDecoder(self.model_.config)
        model.require_readable(texts)
        present = np.flatnonzero([bool(text) for text in texts])
        token_ids = model.tokenize([texts[row] for row in present], max_length=model.reach)
        table = np.zeros((len(texts), len(decoder.ends)))
        for indices, logits in batch_logits(
            model, token_ids, embed(model, token_ids, quantize=self.quantize, exact=not self.quantize)
        ):
            table[present[indices]] = decoder.probabilities(logits)[1][:, decoder.ends].numpy()
        return table[:, self._classes()[1]]

    def score(self, X: Column, y: Column, sample_weight: ArrayLike | None = None) -> float:
        """The share of texts whose paths are all exactly right."""
        answers = self._answers(X)
        examples = numbered(as_texts(X), parse_paths(y), "the rows")
        tree = self.model_.config.tree()
        truth = place_in_taxonomy(examples.paths, tree.nodes, None, tree.codes)
        return float(
            np.average(
                is_right(truth, answers), weights=None if sample_weight is None else np.asarray(sample_weight)
            )
        )

    def _answers(self, X: Column, *, top_k: int = 1, min_confidence: float = 0.0) -> list[Answer]:
        check_is_fitted(self)
        check_decoding_options(top_k, min_confidence)
        self.model_.require_readable(texts := as_texts(X))
        return answer_texts(
            self.model_, texts, quantize=self.quantize, top_k=top_k, min_confidence=min_confidence
        )

    def findings(self, by: By, *, date_format: str | None = None) -> "pd.DataFrame":
        """Which categories of the last fit's rows are rising, and where, beyond chance: a row a finding.

        Args:
            by: Columns of dates, numbers or categories, with an entry for each row.
            date_format: Such as "%d/%m/%Y", for dates that do not show their order.
        """
        import pandas as pd

        found = self.report(by=by, date_format=date_format).findings
        return pd.DataFrame(category_findings(found))

    def write_report(self, path: str | os.PathLike[str], *, title: str = "Taxonomy", **options: Any) -> None:
        """Write the HTML report of the last `fit`, on its validation rows. The options are `report`'s."""
        write_taxonomy_report(path, self.report(title=title, **options))

    def report(
        self, *, title: str = "Taxonomy", by: "By | None" = None, date_format: str | None = None
    ) -> TaxonomyReport:
        """What `write_report` writes, with any `findings`. A notebook shows it."""
        run = self._last("A report")
        facets = facets_of(by, len(self._texts), date_format)
        is_partial = run.estimate is not None or not run.train
        report = report_on(run, title, self._fitted_answers("A report") if is_partial or facets else None)
        return with_findings(report, facets, self._fitted_answers("A report")) if facets else report
