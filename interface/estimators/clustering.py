"""What the text and image clusterers share."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from contrasort.configuration.errors import InputError
from contrasort.configuration.methods import METHODS
from contrasort.estimators.base import Column, index_of
from contrasort.estimators.checking import folds_of
from contrasort.estimators.cluster_answers import ClusterAnswers, Items, Model
from contrasort.naming.base import Namer
from contrasort.naming.opening import open_namer
from contrasort.results.checks import Checks, Guess
from contrasort.runtime.addresses import Url
from contrasort.steering.cluster_names import keep_descriptions, named_by
from contrasort.steering.editing import answers_after, apply_edits
from contrasort.steering.head_arrays import record_changes
from contrasort.steering.levels import level_sizes
from contrasort.steering.moving import items_to_move, with_renames
from contrasort.steering.requests import check_reshapable, read_edits
from contrasort.steering.updating import describe_update, open_clusters
from contrasort.trainers.clustering.describing import with_names
from contrasort.trainers.clustering.result import Clustering
from contrasort.trainers.clustering.seeds import Seeds, read_seeds

if TYPE_CHECKING:
    from contrasort.trainers.clustering.full import Train


@dataclass(eq=False, repr=False)
class Clusterer(ClusterAnswers[Model]):
    """Sorts items into clusters, and keeps a model that sorts new ones. `labels_` is what it predicts.

    Args:
        n_clusters: A number, or "auto" to find one.
        namer: Writes the names of new clusters. For texts: a language model's Hub id or folder, the URL of an
            OpenAI-compatible endpoint, or a function from prompt to reply. For images: an image classifier.
        namer_model, namer_instruction: The model's name at that endpoint, and what to add to each prompt.
            The others are those of `ContrasortEstimator`.

    Attributes:
        labels_: Each item's cluster; -1 marks a blank or unreadable item. After `fit`, 0 is the largest.
        confidence_: For each item, the estimated chance that a very similar one shares its cluster.
        changes_: What the last `update`, `edit` or `fine_tune` did, one sentence a change.
        renamed_: Maps each name that the last `edit` changed to the new one, or to None if it was removed.
        emptied_: The names of clusters that lost all their items, and merged into the one that took most.
    """

    n_clusters: int | str = "auto"
    namer: str | os.PathLike[str] | Callable[[str], str] | None = field(default=None, kw_only=True)
    namer_model: str | None = field(default=None, kw_only=True)
    namer_instruction: str | None = field(default=None, kw_only=True)
    labels_: np.ndarray = field(init=False)
    confidence_: np.ndarray = field(init=False)
    changes_: list[str] = field(init=False)
    renamed_: dict[str, str | None] = field(init=False)
    emptied_: list[str] = field(init=False)

    def _fit(self, X: Items, **settings: Any) -> Clustering:
        """Run the recipe with these of its settings."""
        raise NotImplementedError

    def _training(self, items: list[Any], **settings: Any) -> "Train":
        """How `full` trains on these distinct, usable items."""
        raise NotImplementedError

    def __setattr__(self, name: str, value: Any) -> None:
        is_url = name == "namer" and type(value) is str and "://" in value
        super().__setattr__(name, Url(value) if is_url else value)

    def _load_namer(self) -> Namer | None:
        if self.namer is None:
            if self.namer_model or self.namer_instruction:
                raise InputError("--namer-model and --namer-instruction are for a --namer. Give one too.")
            return None
        options = {"model": self.namer_model, "instruction": self.namer_instruction}
        return open_namer(self.namer, images=METHODS[self._model_type].takes_images, **options)

    def fit(
        self, X: Items, y: object = None, *, known: Column | None = None, names: Sequence[str] | None = None
    ) -> Self:
        """Cluster `X`. `y` is ignored.

        Args:
            known: A label for each item: None, NaN, "" or -1 where unknown. Each label gets a cluster.
            names: For texts, the names of clusters to look for. `n_clusters` may allow for others too.
        """
        if self.n_clusters != "auto" and not isinstance(self.n_clusters, Integral):
            raise InputError(f'n_clusters must be a whole number or "auto"; got {self.n_clusters!r}.')
        count = None if self.n_clusters == "auto" else int(self.n_clusters)
        images = METHODS[self._model_type].takes_images
        seeds = read_seeds(known, names, num_clusters=count, preset=self.preset, images=images)
        return self._fit_seeds(X, count, seeds)

    def _fit_seeds(self, X: Items, count: int | None, seeds: Seeds | None) -> Self:
        with self._seeded() as seed:
            namer = self._load_namer()
            result = self._fit(X, num_clusters=count, seeds=seeds, **self._settings(seed))
        given = set(seeds.names if seeds else ())
        unnamed = [key for key, name in enumerate(result.model.config.names) if name not in given]
        self._adopt(named_by(namer, result, unnamed), X)
        self.__dict__.pop("changes_", None)
        return self

    def update(self, X: Items) -> Self:
        """Sort `X`, which may hold the old items too, and open a cluster for each new topic in it.

        The existing clusters keep their ids and names, and lose items only to new ones. `labels_` then
        describes `X`.
        """
        check_is_fitted(self)
        check_reshapable(vars(self.model_.config))
        with self._seeded() as seed:
            namer, before = self._load_namer(), self._assign_usable(X)
            opened = open_clusters(self.model_, before.embeddings, before.words, seed=seed)
        record_changes(self.model_.config, {"new clusters": len(opened)})
        self._adopt(named_by(namer, with_names(before.reassigned(), opened), opened), X)
        self.changes_ = describe_update(opened, before.labels, self.labels_, self.cluster_names_)
        return self

    def assign(self, X: Items) -> Self:
        """Sort `X` with the model as it is. `labels_`, a report and the next `edit` are then of `X`."""
        check_is_fitted(self)
        self._adopt(self._assign_usable(X), X)
        return self

    def show_answers(self, answers: Mapping[int, str]) -> Self:
        """Override the clusters of some last-sorted rows with answers that the model has already learnt.

        The model gives all copies of an item one cluster. This lets each copy show its own answer.
        """
        result, ids = self._last("show_answers"), {name: key for key, name in enumerate(self.cluster_names_)}
        usable = {row: name for row, name in answers.items() if result.inputs.item_of_row[row] >= 0}
        self._adopt(replace(result, answers={row: ids[name] for row, name in usable.items() if name in ids}))
        return self

    def edit(
        self,
        X: Items | None = None,
        *,
        move: Mapping[int, int | str | None] | None = None,
        rename: Mapping[int, str] | None = None,
        merge: Sequence[Sequence[int]] = (),
        split: Sequence[int] = (),
        remove: Sequence[int] = (),
        binding: bool = True,
    ) -> Self:
        """Move items, and then rename, merge, split and remove clusters. Every id is from before the call.

        After an error, the model is as it was.

        Args:
            X: The items, which a move or a split needs. By default, those that were last sorted, if any.
            move: An item's position, to its cluster's id or name. A new name opens a cluster, or renames one
                if all its items get it. The model always gives these answers, and similar items follow.
                None takes an answer back. A cluster that loses all its items goes.
            merge: Groups of ids. Each takes its lowest id, and the highest ids move into the gaps.
            split: Clusters to divide in two. The larger half keeps the id and the name.
            remove: Clusters whose items go to the next best, and whose answers are dropped.
            binding: If False, `move` is trained on like a teacher's labels, but the model may disagree.
        """
        check_is_fitted(self)
        before = self.cluster_names_
        edits = read_edits(rename, merge, split, names=before, move=move, remove=remove)
        edits = replace(edits, binding=binding)
        if edits.reshapes:
            check_reshapable(vars(self.model_.config))
        with self._seeded() as seed:
            namer = self._load_namer() if edits.split else None
            items = None if X is None else self._assign_usable(X)
            if items is None and (edits.move or edits.split or hasattr(self, "_result")):
                items = self._last("A move" if edits.move else "A split")
            if items is not None:
                items = items.keeping_features()
            if items is not None and edits.move:
                edits = with_renames(edits, items) if edits.opened and binding else edits
                items = items.keeping_pool(list(items_to_move(items.inputs, edits.move)), seed)
            edited = apply_edits(self.model_, edits, items, seed=seed)
        # A teacher's `move` also holds rows that it never labelled, so the card counts the whole move once.
        moved = len(edits.move)
        counts = {"corrections": moved} if binding else {"regroupings by a teacher": min(moved, 1)}
        counts |= {"merges": len(edits.merge), "splits": len(edits.split), "removals": len(edits.remove)}
        record_changes(self.model_.config, counts)
        renamed = {before[key]: self.cluster_names_[edited.new_ids[key]] for key in edits.rename}
        keep_descriptions(self.model_.config, renamed)
        if items is not None:
            unnamed = list(edited.halves.values())
            after = items.reassigned()
            after = replace(after, answers=answers_after({**items.answers, **edits.answers}, edited, after))
            self._adopt(named_by(namer, with_names(after, unnamed), unnamed) if unnamed else after, X)
        self.changes_ = edited.describe(edits, before, self.cluster_names_)
        names, self.emptied_ = [*self.cluster_names_, None], [before[key] for key in edited.emptied]
        self.renamed_ = {
            old: names[new] for old, new in zip(before, edited.new_ids, strict=False) if names[new] != old
        }
        self._checks = Checks() if edits.split else self._checks.after(self.renamed_)
        return self

    def guess_checks(self, move: Mapping[int, int | str | None], checks: Sequence[int]) -> dict[int, Guess]:
        """Cross-validate `move`: predict each of the `checks` without its own answer. Changes nothing.

        The predictions use the clusters' current names.
        """
        with self._seeded() as seed:
            result = self._last("A move").keeping_features()
            self._result = result.keeping_pool(
                list(items_to_move(result.inputs, dict.fromkeys(move, 0))), seed
            )
        guesses = {}
        for fold, hidden in folds_of(checks, result.inputs.items):
            other, names = self.copy(), dict[str | None, str]()
            if rest := {row: target for row, target in move.items() if row not in hidden}:
                with suppress(InputError):  # The rest alone may leave too few clusters.
                    renamed = other.edit(move=rest).renamed_
                    names = {new: old for old, new in renamed.items() if old not in other.emptied_}
            for row in fold:
                name = other.cluster_names_[other.labels_[row]]
                guesses[row] = Guess((names.get(name, name),), float(other.confidence_[row]))
        return guesses

    def fine_tune(self, X: Items | None = None) -> Self:
        """Fine-tune the encoder on the corrected items, so that more follow them. Ids and names stay.

        Args:
            X: By default, the items that were last sorted. It must hold every corrected item and cluster.
        """
        from contrasort.steering.tuning import describe_tuning, tune_on_corrections  # These need the Trainer.

        check_is_fitted(self)
        check_reshapable(vars(self.model_.config))
        before = self._last("Fine-tuning") if X is None else self._assign_usable(X)
        with self._seeded() as seed:
            train = self._training(before.inputs.distinct(), **self._settings(seed))
            after = tune_on_corrections(before, train, seed=seed)
        self._adopt(after, X)
        self.changes_ = [describe_tuning(before, after)]
        return self

    def copy(self) -> Self:
        """A copy to `edit` or `update`. It is cheap, as it shares the encoder and the items' embeddings."""
        check_is_fitted(self)
        model = self.model_
        shared = [model.encoder, model.preprocessor, getattr(model, "words", None)]
        if result := getattr(self, "_result", None):
            shared += [result.inputs, result.embeddings, result.kept_features, result.words, result.untrained]
            shared += [result.vocabulary, result.kept_pool, self.namer]
        return deepcopy(self, {id(part): part for part in shared})

    def _assign_usable(self, X: Items) -> Clustering:
        result = self._assign(X, cache=True)
        if not len(result.clusters):
            raise InputError("Every item is blank or unreadable. Check the input.")
        return result

    def _adopt(self, result: Clustering, X: Items | None = None) -> None:
        """Take `result` as the last one. `X` is given if the items are new."""
        self._result, self.model_ = result, cast(Model, result.model)
        self.labels_, self.confidence_ = result.labels, result.inputs.by_row(result.confidence, 0)
        self._levels = None
        if X is not None:
            self._index, self._copies, self._checks = index_of(X), None, Checks()

    @property
    def other_counts_(self) -> dict[str, int]:
        """A `coarser` and a `finer` number of clusters to try: the sizes of the broad and the fine level."""
        check_is_fitted(self)
        return level_sizes(self.model_)

    def _origin(self) -> str:
        if self._result.untrained is None:
            return ""
        return ", found from the data" if self.n_clusters == "auto" else ", as asked"
