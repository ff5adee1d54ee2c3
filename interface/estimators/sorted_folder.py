"""The folder that `train` writes, and going on from it with more labels."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Path as LabelPath
from contrasort.configuration.taxonomy import Taxonomy
from contrasort.files.analysis import Analysis, write_columns
from contrasort.files.assignments import unguarded_part
from contrasort.files.labelled import Sheet
from contrasort.files.ownership import FINDINGS, RECORD
from contrasort.files.record import SHEET, read_record, write_record
from contrasort.files.tables import RowWriter, parse_paths, read_table
from contrasort.files.tables.text import label_key, unguarded
from contrasort.files.taxonomies import place_in_taxonomy
from contrasort.files.vectors import Vectors
from contrasort.files.written import row_keys

if TYPE_CHECKING:
    from contrasort.estimators.hierarchical import HierarchicalClassifier
    from contrasort.report import TaxonomyReport
    from contrasort.trainers.hgclr.tutor import Tutor

logger = logging.getLogger(__name__)

OUTPUTS = ("model", "report.html", SHEET, RECORD)


def write_sorted(
    classifier: "HierarchicalClassifier", sheet: Sheet, folder: Path, *, title: str, analysis: Analysis
) -> "TaxonomyReport":
    """Write a classifier that was fitted on `sheet`, every row with its answer, the report and the record."""
    from contrasort.estimators.taxonomy_report import category_findings
    from contrasort.report import write_taxonomy_report

    config, added, tree = classifier.model_.config, classifier.fitted_columns(), classifier._tree()
    config.input_columns = config.input_columns or sheet.text_columns
    config.vector_column = sheet.vectors.user_column if sheet.vectors else None
    with RowWriter(folder / SHEET) as writer:
        writer.write(sheet.table, added)
    write_taxonomy_report(
        folder / "report.html", report := classifier.report(title=title, by=analysis.facets)
    )
    if analysis.facets:
        write_columns(folder / FINDINGS, category_findings(report.findings))
    classifier.save_pretrained(folder / "model")
    written = dict(zip(sheet.table.columns, writer.columns, strict=False))
    encoder = os.fspath(classifier.encoder) if isinstance(classifier.encoder, str | os.PathLike) else None
    answers = {label: place for place, label in enumerate(dict.fromkeys(added["label"]))}
    facts = {
        "answers": list(answers),
        "answer_of": dict(zip(row_keys(sheet.rows.texts), map(answers.get, added["label"]), strict=True)),
        "title": title,
        "added": list(added),
        "analysis": analysis.as_asked(),
        "text": [written[column] for column in sheet.text_columns],
        "input_columns": config.input_columns,
        "labels": [written[column] for column in sheet.label_columns],
        "vectors": sheet.vectors and [written[sheet.vectors.column], sheet.vectors.file],
        "marks": dict(sheet.marks),
        "taxonomy": config.taxonomy,
        "codes": config.tree().codes,
        "descriptions": list(tree.descriptions.items()) if tree else [],
        "settings": {
            "preset": config.training_run["preset"],
            "encoder": str(Path(encoder).resolve()) if encoder and Path(encoder).is_dir() else encoder,
            "random_state": config.training_run["seed"],
            "quantize": classifier.quantize,
            **classifier._reading(),
        },
    }
    write_record(folder, {"sorted": facts})
    return report


def earlier_analysis(source: str) -> Mapping[str, Any] | None:
    """What was asked for with the sheet `source`, if `train` wrote it."""
    path = Path(source).expanduser()
    return (read_record(path.parent) or {}).get("sorted", {}).get("analysis") if path.name == SHEET else None


@dataclass(eq=False)
class SortedFolder:
    """A folder's rows, their given labels as they are now, and its categories."""

    sheet: Sheet
    taxonomy: Taxonomy
    _facts: Mapping[str, Any]
    _answers: list[list[LabelPath]]
    _report: "TaxonomyReport | None" = None

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> "SortedFolder":
        folder = Path(folder).expanduser()
        facts = (read_record(folder) or {}).get("sorted")
        if not facts or not (folder / SHEET).is_file():
            raise InputError(
                f"{folder} does not hold the rows that `contrasort train` sorted. Run that again, and give "
                "its --out folder."
            )
        whole = read_table(folder / SHEET, expect=facts["text"])
        table = unguarded_part(whole, [column for column in whole.columns if column not in facts["added"]])
        text, labels = ([unguarded(name) for name in facts[key]] for key in ("text", "labels"))
        table.account = whole.account
        vectors = Vectors(*facts["vectors"]) if facts.get("vectors") else None
        sheet = Sheet.of(table, text, labels, facts["marks"], vectors)
        codes = {code: tuple(path) for code, path in facts["codes"].items()}
        cells = list(map(unguarded, whole.column("label") if "label" in whole.columns else []))
        corrected = _corrected(sheet, cells, facts)
        nodes = list(map(tuple, facts["taxonomy"]))
        paths = [corrected.get(row, own) for row, own in enumerate(sheet.rows.paths)]
        for own in set(map(tuple, paths)):  # A label that was typed in since may be a new category.
            try:
                place_in_taxonomy([own], nodes, [""], codes)
            except InputError:
                nodes += place_in_taxonomy([own], nodes, None, codes)[0]
        paths = place_in_taxonomy(paths, nodes, sheet.rows.places, codes)
        taxonomy = Taxonomy(nodes, codes, {tuple(path): text for path, text in facts["descriptions"]})
        if corrected:
            sheet = sheet.relabelled(paths)
        answers = [[tuple(path.split(" > ")) for path in cell.split(" | ") if path] for cell in cells]
        return cls(replace(sheet, rows=replace(sheet.rows, paths=paths)), taxonomy, facts, answers)

    @classmethod
    def holding(cls, source: str) -> "SortedFolder | None":
        """The folder whose sheet `source` is, if `train` wrote it."""
        path = Path(source).expanduser()
        is_own = path.name == SHEET and "sorted" in (read_record(path.parent) or {})
        return cls.open(path.parent) if is_own else None

    @property
    def outputs(self) -> list[str]:
        return [*[FINDINGS] * bool(self._facts.get("analysis", {}).get("by")), *OUTPUTS]

    @property
    def texts(self) -> list[str]:
        return self.sheet.rows.texts

    @property
    def labels(self) -> list[list[LabelPath]]:
        return self.sheet.rows.paths

    def tutor(self) -> "Tutor":
        from contrasort.trainers.hgclr.asking import open_tutor
        from contrasort.trainers.hgclr.settings import HGCLRSettings

        own = self._facts["settings"]
        given = {
            name: own[name] for name in ("encoder", "quantize", "prompt", "keep_boilerplate") if name in own
        }
        settings = HGCLRSettings(seed=own["random_state"], **given)
        return open_tutor(self.sheet.rows, self.taxonomy, settings)

    def write(self, results: Path, labels: Sequence[Sequence[LabelPath]], taxonomy: Taxonomy) -> None:
        """Train again, as `train` did but on `labels`, and write every output into `results`."""
        from contrasort.estimators.hierarchical import HierarchicalClassifier

        sheet = self.sheet.relabelled(labels)
        analysis = Analysis.of(sheet.table, {}, self._facts.get("analysis"))
        classifier = HierarchicalClassifier(taxonomy, **self._facts["settings"]).fit(sheet.rows)
        classifier.model_.config.input_columns = self._facts["input_columns"]
        self._report = write_sorted(classifier, sheet, results, title=self._facts["title"], analysis=analysis)

    def report(self) -> "TaxonomyReport":
        """That of the last `write`; before one, the tree with its counts."""
        import numpy as np

        from contrasort.report import TaxonomyReport

        return self._report or TaxonomyReport(
            title=self._facts["title"],
            nodes=self.taxonomy.nodes,
            support=self.sheet.rows.support(),
            texts=[],
            truth=[],
            predicted=[],
            confidence=np.zeros(0),
            sorted_rows=replace(self.sheet.rows, paths=self._answers).support(),
        )


def _corrected(sheet: Sheet, cells: list[str], facts: Mapping[str, Any]) -> dict[int, list[LabelPath]]:
    """The rows whose `label`, which was the model's, has been changed since it was written."""
    written = (facts["answer_of"].get(key) for key in row_keys(sheet.rows.texts))
    rows = [
        row
        for row, (cell, old) in enumerate(zip(cells, written, strict=False))
        if old is not None and label_key(cell) not in ("", label_key(facts["answers"][old]))
    ]
    if rows:
        logger.info("Changed cells of 'label' are taken as your answers: %s.", f"{len(rows):,}")
    return dict(zip(rows, parse_paths([cells[row] for row in rows]) if rows else [], strict=True))
