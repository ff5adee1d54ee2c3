"""Creates the right kind of sorter. Heavy libraries are not imported until then."""

import logging
from typing import Any

from contrasort.results.folder import ResultsFolder
from contrasort.results.record import Record
from contrasort.results.rows import Rows
from contrasort.results.settings import Settings
from contrasort.runtime.console import heavy_imports
from contrasort.verbs.saved import Saved
from contrasort.verbs.sorter import Sorter

logger = logging.getLogger(__name__)


def new_sorter(settings: Settings, record: Record, rows: Rows, **fields: Any) -> Sorter:
    """Create a sorter for the kind of groups and items in `settings`. `fields` go to its constructor."""
    if not (settings.images or settings.vectors or fields.get("estimator")):
        from contrasort.algorithms.languages import identifier

        identifier()  # Start loading the language identifier during the heavy imports.
    with heavy_imports():
        from contrasort.verbs.category_sorter import CategorySorter
        from contrasort.verbs.cluster_sorter import ClusterSorter

    kind = ClusterSorter if settings.kind == "clusters" or settings.images else CategorySorter
    return kind(settings=settings, record=record, rows=rows, **fields)


def cut_rows(sorter: Sorter) -> None:
    """Split a new sorter's rows into sentences or clauses, if `settings.per` is set."""
    if sorter.settings.per:
        from contrasort.estimators.text import TextClusterer

        options = {name: getattr(sorter.settings, name) for name in ("encoder", "prompt", "keep_boilerplate")}
        reader = TextClusterer(**options, preset=sorter.settings.preset, random_state=sorter.settings.seed)
        sorter.boilerplate = reader.find_boilerplate(sorter.rows.table.texts(sorter.settings.text))
        sorter.rows = sorter.rows.cut(sorter.settings, sorter.boilerplate)


def origin_of(saved: Saved, folder: ResultsFolder | None) -> dict[str, Any]:
    """The fields that a sorter inherits from a saved model: its sources, parent and boilerplate."""
    run = folder.run if folder else saved.config.get("training_run") or {}
    boilerplate = saved.config.get("answer_boilerplate")
    return {"sources": run.get("sources") or (), "parent": saved.as_parent, "boilerplate": boilerplate}


def load_sorter(
    saved: Saved, folder: ResultsFolder | None, settings: Settings, record: Record, rows: Rows, **fields: Any
) -> Sorter:
    """Create a sorter around the saved model. The rows are not yet sorted."""
    with heavy_imports():
        import contrasort.estimators.base  # noqa: F401

    sorter = new_sorter(settings, record, rows, estimator=saved.load(), **origin_of(saved, folder), **fields)
    options = sorter.estimator_options()
    sorter.estimator.set_params(
        **{name: options[name] for name in options if name not in ("preset", "encoder")}
    )
    return sorter


def warn_of_truncation(sorter: Sorter) -> None:
    if isinstance(sorter.rows.items, list) and (
        cut := sorter.estimator.model_.count_truncated(sorter.rows.items)
    ):
        logger.warning("%s texts were truncated: the model reads only their start.", f"{cut:,}")
