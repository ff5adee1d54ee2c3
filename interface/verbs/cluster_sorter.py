"""Clusters of texts or images; and categories of images, which are clusters with paths for names."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import PROPOSED, Taxonomy, read_path, write_paths
from contrasort.estimators.images import ImageClusterer
from contrasort.estimators.taxonomy_report import category_findings
from contrasort.estimators.text import TextClusterer
from contrasort.files.examples import Examples, numbered
from contrasort.files.facets import Facet
from contrasort.files.images import ImageCollection, read_images
from contrasort.files.links import LINKS, write_links
from contrasort.files.ownership import FINDINGS, SUMMARY
from contrasort.files.tables.text import fold, quoted
from contrasort.files.tables.writing import write_columns
from contrasort.inference.image_embedding import select
from contrasort.report import ClusterReport
from contrasort.results.answers import Label, Renamed, follow, followed
from contrasort.results.checks import Checks, Pending
from contrasort.results.folder import ResultsFolder, with_answers
from contrasort.results.record import Record
from contrasort.results.rows import new_ids
from contrasort.steering.category_edits import by_name, read_category_edits
from contrasort.steering.coding import Coding
from contrasort.steering.findings import finding_columns
from contrasort.trainers.clustering.names import unique_names
from contrasort.verbs.sorter import Chooser, Columns, GroupEdits, Sorter

if TYPE_CHECKING:
    from contrasort.steering.teacher.rounds import Consultation

logger = logging.getLogger(__name__)


class ClusterSorter(Sorter):
    @property
    def names(self) -> list[str]:
        return self.estimator.cluster_names_

    def estimator_options(self) -> dict[str, Any]:
        namer = ("namer", "namer_model", "namer_instruction")
        return super().estimator_options() | {name: getattr(self.settings, name) for name in namer}

    def fit(self, known: Sequence[str] | None = None) -> None:
        """`known` has a label or a blank for each row, to seed clusters with."""
        if self.settings.kind == "categories":
            return self._fit_categories()
        kind = ImageClusterer if self.settings.images else TextClusterer
        self.estimator = kind(self.settings.clusters or "auto", **self.estimator_options())
        self.estimator.fit(self.rows.items, known=known, names=self.settings.names)
        return self._record_answers()

    def _fit_categories(self) -> None:
        answers, (images, labels), own = self.answers(binding=False), self._earlier_images(), self.rows.items
        assert isinstance(own, ImageCollection)
        self._require_one_each(answers)
        if not (answers or labels):
            raise InputError(
                "An image encoder cannot read the categories' names, so it needs examples. Put some images "
                "in a subfolder a category, or run `contrasort cluster` and `contrasort ask`, and train on "
                "that folder."
            )
        labels = [answers.get(row, ("",))[0] for row in range(len(own))] + labels
        items = (
            replace(own, images=[*own.images, *images], names=[*own.names, *[""] * len(images)])
            if images
            else own
        )
        checks = self.check_column(len(images))
        self.estimator = ImageClusterer(**self.estimator_options()).fit_categories(
            items, labels, checks=checks
        )
        if images or len(answers) > len(self.answers()):
            self.assign()
        self.keep_guesses(self.estimator.guesses_, anew=True)
        tree = self.categories_in(self.names)
        if bare := sorted({write_paths([tree.nodes[leaf]]) for leaf in tree.leaves} - set(self.names)):
            logger.warning("No image is answered with %s, so none is put there yet.", quoted(bare, limit=5))

    def _require_one_each(self, labels: Mapping[int, Label]) -> None:
        for row in (row for row, label in labels.items() if len(label) > 1):
            raise InputError(f"The image in {self.rows.table.place(row)} has several labels. Give it one.")

    def _earlier_images(self) -> tuple[list[Any], list[str]]:
        by_source: dict[tuple[str, Any], dict[str, str]] = defaultdict(dict)
        for key, answer in self.earlier_answers().items():
            by_source[answer.item["images"], answer.item["split"]][key] = answer.label[0]
        images, labels = list[Any](), list[str]()
        for (source, split), given in by_source.items():
            try:
                found = read_images(source, split=split)
                places = {at: given[key] for at, key in enumerate(new_ids(found.table)) if key in given}
                images, labels = [*images, *select(found.images, list(places))], [*labels, *places.values()]
            except InputError:
                places = {}
            if gone := len(given) - len(places):
                logger.warning(
                    "%s images that you answered are no longer in %s, so they teach nothing.", gone, source
                )
        return images, labels

    def assign(self) -> None:
        self.estimator.assign(self.rows.items)
        self._show_answers()

    def _show_answers(self, *, but: Mapping[str, Label] | None = None) -> None:
        answers = self.answers().items()
        self.estimator.show_answers(
            {row: own[0] for row, own in answers if self.rows.ids[row] not in (but or ())}
        )

    def _record_answers(self) -> None:
        """The estimator may have respelt an answer, or sent it to the half of a split."""
        before = self.answers()
        changed = {
            row: (name,) for row, name in self.estimator.answers_.items() if before.get(row) != (name,)
        }
        self.record = with_answers(self.record, self.rows, self.settings, changed)

    def learn_sheet(self, folder: ResultsFolder) -> None:
        changes, is_classifier = folder.changes, self.settings.kind == "categories"
        if is_classifier and changes and self.record.fitted:
            self.drop_emptied(folder.guesses(), self.names)
            return self.fit()
        self.estimator.assign(self.rows.items)
        if changes.rename:  # The record has the new names already.
            self._regroup(changes.rename)
            renamed = self.estimator.renamed_  # Clusters that are called by their ids change as a gap closes.
            self.record = self.record.after({old: renamed[old] for old in renamed.keys() - changes.rename})
            self.renamed = renamed
        self._show_answers(but=changes.answers)
        answers = self.answers()
        labels = {
            row: answers.get(row, ()) for row, key in enumerate(self.rows.ids) if key in changes.answers
        }
        self._require_one_each(labels)
        usable = {
            row: label[0] if label else None
            for row, label in labels.items()
            if self.estimator.labels_[row] >= 0
        }
        return self._edit(move=usable) if usable else None

    def lesson(self) -> tuple[Examples, Taxonomy]:
        answers, config = self.answers(), self.estimator.model_.config
        labels = [list(map(read_path, answers.get(row, ()))) for row in range(len(self.rows))]
        described = {read_path(name): words for name, words in (config.descriptions or {}).items() if words}
        tree = Taxonomy(map(read_path, self.names), descriptions=described)
        return numbered(self.rows.names, labels, "the rows"), tree

    def learn_replies(self, asked: "Consultation", *, has_new: bool) -> None:
        """Every row goes where the replies' lesson puts it, unless its own cluster is about as likely."""
        if not has_new:
            return self.assign()
        paths = [read_path(name) for name in self.names]
        now = {row: paths[own] for row, own in enumerate(self.estimator.labels_.tolist()) if own >= 0}
        wanted = asked.regrouped(now, self.estimator.confidence_)
        move = {row: write_paths([path]) for row, path in wanted.items()}
        self.said += self.estimator.edit(move=move, binding=False).changes_
        return self.follow(self.estimator.renamed_)

    def _edit(self, **edits: Any) -> None:
        move = edits.get("move", {})
        checks = self.unscored_checks(row for row in move if move[row] is not None)
        halved = {self.names[key] for key in edits.get("split", ())}
        if halved:  # The teacher did not choose between the halves.
            self.record = replace(self.record, replies=followed(self.record.replies, dict.fromkeys(halved)))
        guesses = self.estimator.guess_checks(move, checks) if checks else {}
        self.said += self.estimator.edit(**edits).changes_
        self.follow(self.estimator.renamed_)
        # A guess must not become right because its own answer emptied the cluster.
        renamed = self.estimator.renamed_ | dict.fromkeys(self.estimator.emptied_)
        self._record_answers()
        self.keep_guesses(
            {row: own._replace(label=follow(own.label, renamed)) for row, own in guesses.items()}
        )
        if halved:  # The model has chosen each answer's half, so those no longer test it.
            self.said += ["The checks were of the clusters before the split, so new ones are needed."] * bool(
                self.record.checks.scorings
            )
            self.record = replace(self.record, fitted=False, checks=Checks())

    def _regroup(self, renamed: Renamed) -> None:
        """Give clusters new names, or remove them. Those that then share a name merge."""
        members: dict[str | None, list[int]] = defaultdict(list)
        for key, name in enumerate(self.names):
            members[renamed.get(name, name)].append(key)
        remove = members.pop(None, [])
        rename = {ids[0]: name for name, ids in members.items() if name != self.names[ids[0]]}
        merge = [ids for ids in members.values() if len(ids) > 1]
        self.estimator.renamed_ = {}
        if rename or merge or remove:
            self.said += self.estimator.edit(rename=rename, merge=merge, remove=remove).changes_

    def find(self, name: str) -> int:
        for spelling in (str, fold):
            if spelling(name) in (spelt := list(map(spelling, self.names))):
                return spelt.index(spelling(name))
        raise InputError(f"No cluster is called “{name[:200]}”. It may have been renamed or merged.")

    def _learn_answers(self, labels: Mapping[int, Label]) -> None:
        self._require_one_each(labels)
        move = {row: label[0] if label else None for row, label in labels.items()}
        self._edit(move=move, rename=self._numbered_names())

    def _take_step(self, edits: GroupEdits) -> None:
        if self.settings.kind == "categories":
            return self.edit(edits)
        merge = [list(map(self.find, names)) for names in edits.merge]
        split, remove = (list(map(self.find, names)) for names in (edits.split, edits.remove))
        gone = {*remove, *(key for ids in merge for key in ids[1:])}
        rename = {key: name for key, name in self._numbered_names().items() if key not in gone}
        rename |= {ids[0]: self.names[ids[0]] for ids in merge}
        rename |= {self.find(old): new for old, new in edits.rename.items()}
        return self._edit(rename=rename, merge=merge, split=split, remove=remove)

    def _numbered_names(self) -> dict[int, str]:
        """Names such as "cluster 9". Passed as `rename`, they stay with their clusters as ids change."""
        return {key: name for key, name in enumerate(self.names) if re.fullmatch(r"cluster \d+", name)}

    def edit(self, edits: GroupEdits) -> None:
        if self.settings.kind == "categories":
            moves, said = read_category_edits(
                self.categories_in(self.names), edits.rename, edits.merge, edits.remove
            )
            renamed = by_name(moves)
            before = list(self.said)
            self._regroup(renamed)
            self.said = [*before, *said]
            return self.follow(renamed)

        def ids(names: Sequence[str]) -> list[int]:
            return [self.find(name) for name in follow(tuple(names), self.renamed)]

        rename = {key: new for old, new in edits.rename.items() for key in ids([old])}
        merge = [group for group in map(ids, edits.merge) if len(group) > 1]
        if rename or merge or edits.split or edits.remove:
            self._edit(rename=rename, merge=merge, split=ids(edits.split), remove=ids(edits.remove))
        return None

    def fine_tune(self) -> None:
        self.said += self.estimator.set_params(training_args=self.training_args()).fine_tune().changes_

    def update(self) -> None:
        count = len(self.names)
        self.said += self.estimator.update(self.rows.items).changes_
        if self.settings.kind == "categories" and (new := self.names[count:]):
            marked = (
                PROPOSED + ("topic" if name == f"cluster {count + at}" else name)
                for at, name in enumerate(new)
            )
            names = unique_names(marked, taken=self.names)
            self.said += self.estimator.edit(rename=dict(enumerate(names, count))).changes_
            self.record = replace(self.record, categories=self.record.categories | dict.fromkeys(names, ""))
        self._show_answers()

    def advise(self, count: int, checks: list[int]) -> Columns:
        return self.estimator.advise(count, checks)

    def chooser(self) -> Chooser:
        tutor = self.estimator.tutor()

        def choose(sorter: Sorter, count: int, skip: Collection[int]) -> list[int]:
            answers = sorter.answers()
            labels = [[(name,) for name in answers.get(row, ())] for row in range(len(self.rows))]
            tree = Taxonomy({(name,) for label in answers.values() for name in label}) if answers else None
            return tutor.advise(labels, tree, count=count, skip=skip).chosen

        return choose

    def pending(self) -> Pending:
        return Pending(self.rows.ids, self.estimator.coding().items, self.answers())

    def columns(self) -> Columns:
        options = ("top_k", "levels", "duplicates", "flag_outliers")
        return self.estimator.fitted_columns(**{name: getattr(self.settings, name) for name in options})

    def _report(self, facets: Sequence[Facet], coding: Coding) -> ClusterReport:
        settings, truth = self.settings, None
        if settings.truth and settings.truth in (
            *self.rows.table.columns,
            *["folder"] * bool(settings.images),
        ):
            truth = self.rows.column(settings.truth, "--truth")
        options = {
            "by": facets,
            "duplicates": settings.duplicates,
            "sources": self.rows.sources if settings.per else None,
        }
        return self.estimator.report(truth=truth, title=self.title, coding=coding, **options)

    def write_more(self, folder: Path, report: ClusterReport) -> Record:
        summary = self.estimator.summary(sources=self.rows.sources if self.settings.per else None)
        if self.record.keys.new:
            summary["new"] = ["yes" * self.record.keys.is_new(name) for name in self.names]
        write_columns(folder / SUMMARY, summary.reset_index().to_dict("list"))
        if report.facets:
            as_columns = finding_columns if self.settings.kind == "clusters" else category_findings
            write_columns(folder / FINDINGS, as_columns(report.findings))
        if self.settings.links and isinstance(self.rows.items, ImageCollection):
            present = [
                (image, own)
                for image, own in zip(self.rows.items.images, report.clusters, strict=True)
                if image
            ]
            write_links(
                folder / LINKS, [image for image, _ in present], [own for _, own in present], self.names
            )
        return self.record
