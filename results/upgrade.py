"""Rebuilds `.record.json` for a folder of format 1 or 2, or for one whose record is lost."""

import html
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.methods import METHODS
from contrasort.configuration.taxonomy import Taxonomy, write_paths
from contrasort.files.images import ImageCollection
from contrasort.files.labelled import ASK_COLUMNS, read_some_paths, was_asked
from contrasort.files.ownership import REPORT_FILE, SHEET
from contrasort.files.tables import Table, clean_text
from contrasort.results.answers import YOUR_ANSWER, Answer, stored_item, written
from contrasort.results.record import Record, Version
from contrasort.results.rows import ROW_ID, Rows, images_of, new_ids, row_id, texts_of
from contrasort.results.settings import Settings
from contrasort.results.sheet import column_called, has_items, label_column, match_keys, sheet_keys
from contrasort.results.spelling import Groups, as_number, may_have_become

ReadModel = Callable[[list[str] | ImageCollection], tuple[list[str], Mapping[int, str]]]
"""Maps items to the saved model's predicted groups, and to the answers that it stores, by row."""

_TITLE = re.compile("<title>(?:Clusters|Categories) in (.+?) · contrasort</title>")
_ADDED = re.compile(
    r"(cluster|cluster_name|confidence|label)_\d+|(broad|fine)_name|duplicate_of|similarity|outlier"
)


def group_names(config: Mapping[str, Any]) -> list[str]:
    """A saved model's clusters by id, or its categories."""
    if "num_clusters" not in config:
        return [write_paths([path]) for path in config["taxonomy"]]
    return config.get("cluster_names") or [f"cluster {key}" for key in range(config["num_clusters"])]


def settings_of_model(config: Mapping[str, Any]) -> Settings:
    """The settings that can be recovered from a saved model's config."""
    run, method = config.get("training_run") or {}, METHODS[config["model_type"]]
    return Settings(
        kind="clusters" if method.clusters and not config.get("is_classifier") else "categories",
        text=config.get("input_columns") or (),
        per=config.get("per"),
        preset=run.get("preset", "auto"),
        encoder=config.get("encoder_name"),
        prompt=config.get("prompt") or None,
        keep_boilerplate=config.get("strip_markup") is False and run.get("preset") != "paper",
        seed=run.get("seed", 0),
    )


def record_of_model(config: Mapping[str, Any]) -> Record:
    """A saved classifier's categories, without the rows that it was fitted on."""
    if not config.get("taxonomy"):
        return Record(fitted=False)
    codes = {code: tuple(config["taxonomy"][node]) for code, node in (config.get("codes") or {}).items()}
    return Record(fitted=False).with_taxonomy(Taxonomy(config["taxonomy"], codes))


def old_settings(config: Mapping[str, Any], old: Mapping[str, Any]) -> Settings:
    """Settings from a format 2 record: at its top level for clusters, under `sorted` for categories."""
    facts = old.get("sorted", old)
    given = {**facts.get("analysis", {}), **facts.get("marks", {}), **facts.get("settings", {})}
    given |= {"seed": given.pop("random_state")} if "random_state" in given else {}
    given |= {name: facts[name] for name in ("split", "vectors") if name in facts}
    given |= {
        name: [_original(own, facts["added"]) for own in facts[name]]
        for name in ("text", "labels")
        if name in facts
    }
    return replace(settings_of_model(config), images=facts.get("source"), **given)


def source_name(folder: Path) -> str:
    """The input's name, which old folders kept only in the report's title."""
    with suppress(OSError), (folder / REPORT_FILE).open(encoding="utf-8", errors="replace") as report:
        if match := _TITLE.search(report.read(4096)):
            return html.unescape(match[1])
    return SHEET


def _original(column: str, added: Sequence[str]) -> str:
    return column.removeprefix("input_") if column.removeprefix("input_") in added else column


def _added_columns(whole: Table, settings: Settings, facts: Mapping[str, Any]) -> list[str]:
    if "added" in facts:
        return list(facts["added"])
    added = ["cluster", "cluster_name"] if settings.kind == "clusters" else ["label", "label_id"]
    added += ["confidence", *["reason"] * bool(settings.images)]
    if {ROW_ID, YOUR_ANSWER} <= set(whole.columns):
        added += [
            ROW_ID,
            YOUR_ANSWER,
            *filter(_ADDED.fullmatch, whole.columns),
            *ASK_COLUMNS * was_asked(whole),
        ]
    return added


def rebuild_record(
    whole: Table, config: Mapping[str, Any], old: Mapping[str, Any], settings: Settings, read_model: ReadModel
) -> tuple[Record, Settings]:
    """Reconstruct the record for the sheet `whole`, so that its pending corrections are found as usual."""
    facts, names = old.get("sorted", old), group_names(config)
    added = _added_columns(whole, settings, facts)
    ours = {name: found for name in added if (found := column_called(whole, name))}
    own = {name: _original(name, added) for name in whole.columns if name not in ours.values()}
    table = whole.part(list(own)).renamed(own)
    if not (settings.images or (has_items(table, settings) and (settings.text or settings.vectors))):
        settings = replace(settings, text=table.text_columns(None))
    cells = {name: list(map(clean_text, whole.column(column))) for name, column in ours.items()}
    ids = cells.get(ROW_ID) or new_ids(table)
    record = replace(record_of_model(config), fitted=True, own_columns=own, name_column=facts.get("column"))
    if settings.images and not facts:
        record = replace(
            record, name_column=next((name for name in ("path", "image") if name in table.columns), None)
        )
    keys = sheet_keys(table, record, settings) or [""] * len(table)

    def rows() -> Rows:
        images = settings.images and images_of(table, ids, settings, record.name_column)
        return Rows(table, images or texts_of(table, settings), ids)

    guesses, held = read_model(rows().items) if not facts or config.get("num_corrections") else ([], {})
    confidence = [
        None if (number := as_number(cell)) is None else float(number)
        for cell in cells.get("confidence", [""] * len(table))
    ]
    lost: list[str] = []
    known: Sequence[str | None] = guesses
    if facts:
        known, lost = _written_guesses(facts, keys, cells, confidence, names, whole.name)
    elif not settings.images:  # Older releases labelled non-answers; those labels are not corrections.
        given = cells.get("cluster_name") or cells.get("label") or [""] * len(table)
        known = [own if text else cell for own, text, cell in zip(known, rows().names, given, strict=True)]
    labels: dict[int, tuple[str, ...]] = {row: (name,) for row, name in held.items()}
    if "sorted" in old:
        codes = {code: tuple(path) for code, path in facts["codes"].items()}
        tree = Taxonomy(facts["taxonomy"], codes, {tuple(path): text for path, text in facts["descriptions"]})
        record = record.with_taxonomy(tree)
        groups = Groups(record.categories, codes=record.codes)
        for row, paths in enumerate(read_some_paths(table, settings.labels, settings.marks, tree)):
            labels |= (
                {row: tuple(groups.find(write_paths([path]), table.place(row)) for path in sorted(paths))}
                if paths
                else {}
            )
    answered = rows() if labels else None
    answers = {
        ids[row]: Answer(label, stored_item(answered, row, settings))
        for row, label in labels.items()
        if answered
    }

    present = [row for row, name in enumerate(known) if name is not None]
    shown = [*(known[row] or "" for row in present), *lost]
    columns: dict[str, Sequence[object]] = {
        YOUR_ANSWER: [written(labels.get(row, ())) for row in present] + [""] * len(lost)
    }
    if settings.kind == "clusters":
        columns |= {"cluster_name": shown, "cluster": [names.index(name) if name else -1 for name in shown]}
    else:
        columns["label"] = shown
    for name in set(settings.labels) & set(table.columns):
        given = table.column(name)
        columns[label_column(name)] = [clean_text(given[row]) for row in present] + [""] * len(lost)
    version = Version.of(
        [*(ids[row] for row in present), *(row_id(b"deleted %d" % number) for number in range(len(lost)))],
        [*(keys[row] for row in present), *[""] * len(lost)],
        columns,
        [*(confidence[row] for row in present), *[None] * len(lost)],
        names if settings.kind == "clusters" else (),
    )
    return replace(record, answers=answers, versions=[version], added=added), settings


def _written_guesses(
    facts: Mapping[str, Any],
    keys: list[str],
    cells: Mapping[str, list[str]],
    confidence: Sequence[float | None],
    names: list[str],
    sheet: str,
) -> tuple[list[str | None], list[str]]:
    """From a format 2 record: each row's written group (None if unknown), and the groups of deleted rows."""
    if "answer_of" in facts:
        written_keys = keys if set(keys) == set(facts["answer_of"]) else list(facts["answer_of"])
        groups = [facts["answers"][facts["answer_of"][key]] for key in written_keys]
    else:
        if facts["names"] != names:
            raise InputError(
                f"The model beside {sheet} has changed since that was written. Put the earlier one back."
            )
        written_keys, groups = facts["keys"], [names[own] if own >= 0 else "" for own in facts["clusters"]]
    # Unnamed images were identified only by row order, so use the confidences to detect reordering.
    pairs = zip(confidence, facts.get("confidence", ()), strict=False)
    if "confidence" in facts and (
        keys != written_keys or any(abs((new or old) - old) > 0.006 for new, old in pairs)
    ):
        raise InputError(
            f"The images in {sheet} have no names of their own, and its rows were sorted or deleted, so they "
            "cannot be told apart. Put the rows back in their order."
        )
    places = match_keys(keys, written_keys, [None] * len(keys), by_position=True)
    by_key, used = dict(zip(written_keys, groups, strict=True)), set(places)
    lost = [name for place, name in enumerate(groups) if place not in used]
    known = [
        by_key.get(key) if place is None else groups[place] for key, place in zip(keys, places, strict=True)
    ]
    shown = cells.get("cluster_name") or cells.get("label") or [""] * len(keys)
    for row in (row for row, name in enumerate(known) if name is None):  # Its text was edited.
        known[row] = next((name for name in lost if may_have_become(name, shown[row])), None)
    return known, lost
