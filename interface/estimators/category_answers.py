"""What a fitted classifier says: of new texts, and of those that it last sorted."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from contrasort.algorithms.accuracy import Estimate
from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Path, end_points, write_paths
from contrasort.estimators.base import Column, ContrasortEstimator, as_texts
from contrasort.estimators.checking import Counting
from contrasort.estimators.comparing import By, facets_of, numbered_sources
from contrasort.estimators.taxonomy_report import (
    bare_report,
    best_estimate,
    category_findings,
    find_in_categories,
    on_fair_rows,
)
from contrasort.files.examples import numbered
from contrasort.files.tables import parse_paths
from contrasort.files.taxonomies import place_in_taxonomy
from contrasort.inference.taxonomy_answers import answer_texts, answer_tokens, batch_logits, embed, flag_texts
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification
from contrasort.modeling.path_scoring import Answer, PathDecoder, check_decoding_options
from contrasort.report import TaxonomyReport, write_report
from contrasort.results.answers import TEACHER_ANSWER, label_of, reply_column, written
from contrasort.results.answers import Answer as Reply
from contrasort.steering.coding import Coding
from contrasort.steering.share_estimates import Membership
from contrasort.trainers.hgclr.evaluation import is_right

if TYPE_CHECKING:
    import pandas as pd

_FROM_NAME: dict[str, Callable[[str], object]] = {
    "bool": {"True": True, "False": False}.__getitem__,
    "int": int,
    "float": float,
}


@dataclass(eq=False, repr=False, kw_only=True)
class CategoryAnswers(Counting, ClassifierMixin, ContrasortEstimator[HGCLRForHierarchicalClassification]):
    """The half of a classifier that changes no category.

    Attributes:
        evaluation_: The report of the last `fit` on its held-out rows, while that still holds; or None.
    """

    evaluation_: TaxonomyReport | None = field(init=False)
    replies_: dict[str, Reply] = field(init=False)
    _texts: list[str] = field(init=False)
    _given: dict[int, list[Path]] = field(init=False)
    _sorted: list[Answer] | None = field(init=False)

    def _last(self, what: str) -> list[str]:
        check_is_fitted(self)
        if not hasattr(self, "_texts"):
            raise InputError(
                f"{what} needs the fitted rows, which a saved model does not keep. Call fit first, or pass "
                "the rows to assign."
            )
        return self._texts

    def membership(self) -> Membership:
        return Membership(list(self.model_.config.id2label.values()), nested=True)

    def _coded_rows(self) -> Coding:
        answers = self._fitted_answers("Counting")
        spelt = cache(lambda paths: label_of(end_points(paths)))
        labels, confidence = [spelt(tuple(own.paths)) for own in answers], [own.confidence for own in answers]
        coding = Coding.of(
            self.membership(),
            self._texts,
            [text or None for text in self._texts],
            labels,
            confidence,
            self._given,
        )
        return replace(coding, replies=self._row_replies())

    def _row_replies(self) -> dict[int, Reply]:
        """Of copies, a check has the reply, or else the first."""
        rows = [*map(int, self._checks.drawn), *range(len(self._texts))] if self.replies_ else []
        row_of_text = {self._texts[row]: row for row in reversed(rows)}
        return {row_of_text[text]: own for text, own in self.replies_.items() if text in row_of_text}

    def _estimate(self, coding: Coding) -> Estimate:
        return best_estimate(self.evaluation_, coding)

    def fitted_columns(self, *, top_k: int = 1, flag_outliers: bool = False) -> dict[str, list[Any]]:
        """What `predict_columns` gives for the texts last sorted, each with any answer of its own."""
        columns = self._columns(self._fitted_answers("fitted_columns", top_k), top_k)
        if replies := self._row_replies():
            columns[TEACHER_ANSWER] = reply_column(replies, len(self._texts))
        return columns | (self._outliers(self._texts, cache=True) if flag_outliers else {})

    def _fitted_answers(self, what: str, top_k: int = 1) -> list[Answer]:
        texts = self._last(what)
        if self._sorted is None or top_k > 1:
            self._sorted = answer_texts(self.model_, texts, cache=True, quantize=self.quantize, top_k=top_k)
            for row, paths in self._given.items():  # The model has one answer for all copies of a text.
                self._sorted[row] = Answer(sorted(paths), 1.0, [])
        return self._sorted

    def _embed(self, rows: Sequence[int] | np.ndarray) -> tuple[list[list[int]], np.ndarray]:
        """The tokens and cached embeddings of some of the texts last sorted."""
        texts = [self._texts[row] for row in rows]
        token_ids = self.model_.tokenize(texts, max_length=self.model_.reach)
        return token_ids, embed(self.model_, token_ids, cache=True, quantize=self.quantize)

    def likeliest(self, rows: Sequence[int], count: int) -> list[list[tuple[str, float]]]:
        """For some of the texts last sorted, the `count` likeliest labels, each with its confidence."""
        found = answer_tokens(self.model_, *self._embed(rows), top_k=count) if rows else []
        best = (
            [(path, own.confidence) for path in end_points(own.paths)] + own.alternatives for own in found
        )
        return [[(write_paths([path]), chance) for path, chance in own[:count]] for own in best]

    def doubts(self) -> dict[int, tuple[str, float]]:
        """The labelled texts that the last fit would label otherwise: with what, and how surely."""
        suspects = self.evaluation_.suspects if self.evaluation_ else ()
        doubted = {(str(own.text), label_of(own.given)): own for own in suspects}
        found = {row: doubted.get((str(self._texts[row]), label_of(own))) for row, own in self._given.items()}
        return {row: (written(label_of(own.suggested)), own.confidence) for row, own in found.items() if own}

    def _outliers(self, texts: list[str], *, cache: bool = False) -> dict[str, list[Any]]:
        return flag_texts(self.model_, texts, cache=cache, quantize=self.quantize)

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
        self, X: Column, *, top_k: int = 1, min_confidence: float = 0.0, flag_outliers: bool = False
    ) -> dict[str, list[Any]]:
        """`label` and `confidence`, and with `top_k` the next best as `label_2`, `confidence_2` and so on.

        If the taxonomy has ids, `label_id` holds the label's. `flag_outliers` is as for clusters.
        """
        texts = as_texts(X)
        columns = self._columns(self._answers(texts, top_k=top_k, min_confidence=min_confidence), top_k)
        return columns | (self._outliers(texts) if flag_outliers else {})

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

        These come before the last calibration and the ceiling, which `confidence` includes.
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
        for row, (nodes, _) in ({} if model.answered is None else model.answered.look_up(texts)).items():
            table[row] = np.isin(decoder.ends.numpy(), nodes)
        return table[:, self._classes()[1]]

    def score(self, X: Column, y: Column, sample_weight: ArrayLike | None = None) -> float:
        """The share of texts whose paths are all exactly right."""
        answers = self._answers(texts := as_texts(X))
        examples = numbered(texts, parse_paths(y), "the rows")
        tree = self.model_.config.tree()
        truth = place_in_taxonomy(examples.paths, tree.nodes, None, tree.codes)
        return float(
            np.average(
                is_right(truth, answers), weights=None if sample_weight is None else np.asarray(sample_weight)
            )
        )

    def _answers(self, texts: list[str], *, top_k: int = 1, min_confidence: float = 0.0) -> list[Answer]:
        check_is_fitted(self)
        check_decoding_options(top_k, min_confidence)
        self.model_.require_readable(texts)
        return answer_texts(
            self.model_, texts, quantize=self.quantize, top_k=top_k, min_confidence=min_confidence
        )

    def findings(
        self, by: By, *, date_format: str | None = None, sources: Column | None = None
    ) -> "pd.DataFrame":
        """Which categories of the last fit's rows are rising, and where, beyond chance: a row a finding.

        Args:
            by: Columns of dates, numbers or categories, with an entry for each row.
            date_format: Such as "%d/%m/%Y", for dates that do not show their order.
        """
        import pandas as pd

        found = self.report(by=by, date_format=date_format, sources=sources).findings
        return pd.DataFrame(category_findings(found))

    def write_report(self, path: str | os.PathLike[str], *, title: str = "Taxonomy", **options: Any) -> None:
        """Write the HTML report on the texts last sorted. The options are `report`'s."""
        write_report(path, self.report(title=title, **options))

    def report(
        self,
        *,
        title: str = "Taxonomy",
        by: "By | None" = None,
        date_format: str | None = None,
        sources: Column | None = None,
        coding: Coding | None = None,
    ) -> TaxonomyReport:
        """What `write_report` writes, with any `findings`. A notebook shows it.

        Args:
            sources: For texts that `split_texts` cut from longer ones, which one each came from.
            coding: `coding()`, with a results folder's checks and weights.
        """
        size = len(self._last("A report"))
        facets, report = facets_of(by, size, date_format), self.evaluation_ or bare_report(self.model_.config)
        coding = coding or replace(self.coding(), sources=numbered_sources(sources, size))
        return replace(
            on_fair_rows(report, coding, self._texts),
            title=title,
            figures=self._figures(coding, facets),
            facets=facets,
            findings=find_in_categories(coding, facets),
            noun=None if coding.sources is None else "mention",
            sources=coding.sources,
            coding=coding,
            doubts={row: tuple(label.split(" | ")) for row, (label, _) in self.doubts().items()},
            items=self._texts,
            embed=lambda rows: self._embed(rows)[1],
        )
