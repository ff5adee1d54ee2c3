"""Fills a method's template from a model's config."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from contrasort.configuration.disclosure import disclosures, listed_names
from contrasort.configuration.methods import METHODS, Method
from contrasort.model_cards.escaping import as_text
from contrasort.model_cards.results import MODEL_ROW, model_index, score_table

_MAX_NAMES = 200
_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


def render_card(config: Mapping[str, Any]) -> str | None:
    """The README.md of the model whose config has these values; None if it is of no known method."""
    if config.get("model_type") not in METHODS:
        return None
    method, run = METHODS[config["model_type"]], config.get("training_run") or {}
    names = listed_names(config)
    template = _templates().get_template(f"{method.name}.md.jinja")
    return template.render(
        metadata=_metadata(config, method, run),
        config=config,
        run=run,
        disclosures=list(disclosures(config)),
        scores=score_table(run.get("scores", {})),
        test_scores=score_table({MODEL_ROW: run.get("test_scores", {})}),
        names=names[:_MAX_NAMES],
        unlisted=len(names[_MAX_NAMES:]),
        settings=[
            *_flattened(run.get("settings", {})),
            *_flattened({name: config[name] for name in method.card_settings.split() if name in config}),
        ],
    )


@cache
def _templates() -> Any:
    from jinja2 import Environment, PackageLoader

    environment = Environment(
        loader=PackageLoader(__package__), trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters.update(text=as_text, count="{:,}".format)
    return environment


def _metadata(config: Mapping[str, Any], method: Method, run: Mapping[str, Any]) -> str:
    import yaml

    encoder = config.get("encoder_name") or ""
    name = "-".join(filter(None, (method.name, run.get("dataset"))))
    tag = "image-classification" if method.takes_images else "text-classification"  # The Hub's nearest.
    task = {"type": tag, "name": method.task}
    values = {
        "library_name": "transformers",
        "pipeline_tag": tag,
        "base_model": encoder if _HUB_ID.fullmatch(encoder) else None,
        "tags": ["contrasort", config["model_type"], method.task.lower().replace(" ", "-")],
        "model-index": model_index(
            run, name=name, task=task, split="train" if method.clusters else "validation"
        ),
    }
    return yaml.safe_dump({key: value for key, value in values.items() if value}, sort_keys=False).strip()


def _flattened(settings: Mapping[str, Any], stage: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in sorted(settings.items()):
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{stage}{name}: ")
        elif value is not None:
            yield stage + name, f"{value:.4g}" if isinstance(value, float) else value
