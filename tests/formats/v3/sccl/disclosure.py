"""Lists what a model retains of its training rows, for its card and for the notice before a push."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

_SHOWN = 12


def listed_names(config: Mapping[str, Any]) -> list[str]:
    return [" > ".join(path) for path in config.get("taxonomy") or ()] or config.get("cluster_names") or []


def disclosures(config: Mapping[str, Any]) -> Iterator[str]:
    """One sentence per kind of retained data, from a config's values. They quote the user's text."""
    run, names = config.get("training_run") or {}, listed_names(config)
    if names:
        kind = "categories" if config.get("taxonomy") or config.get("is_classifier") else "clusters"
        yield f"The names of its {len(names):,} {kind}, which may be phrases of the rows: {_listed(names)}."
    if levels := [name for own in (config.get("levels") or {}).values() for name in own["names"] if name]:
        yield f"The names of broader and finer groups, which are such phrases: {_listed(levels)}."
    if config.get("descriptions") or config.get("keywords"):
        yield "A namer's descriptions and keywords, which it wrote from sample rows."
    if config.get("codes"):
        yield "The ids of the categories."
    if columns := [*(config.get("input_columns") or ()), *filter(None, [config.get("vector_column")])]:
        yield f"The names of the input columns: {_listed(columns)}."
    if sources := [source["name"] for source in run.get("sources") or ()]:
        yield f"The names, sizes, dates and hashes of the inputs: {_listed(sources)}."
    if run.get("parent"):
        yield f"The name of the model that it came from: {_listed([run['parent']['name']])}."
    if config.get("prompt"):
        yield f"The prompt: {_listed([config['prompt']])}."
    if terms := config.get("num_terms"):
        kind = "words and word pairs" if config.get("pair_buckets") else "words"
        yield (
            f"{terms:,} {kind} that can be read back from the weights, with how common each was and the "
            f"groups that it speaks for. Each was in at least {config.get('term_rows', 2)} distinct rows, or "
            "in a group's name."
        )
    if answers := config.get("num_answers") or config.get("num_corrections"):
        yield (
            f"A hash of each of the {answers:,} items that a person answered, with the answer. It reveals no "
            "item, but can confirm a guess of one."
        )
    if config.get("boilerplate") or config.get("answer_boilerplate"):
        yield "Hashes of passages that it leaves out, such as signatures, which can confirm a guess of one."
    if prototypes := config.get("num_prototypes"):
        yield f"{prototypes:,} mean embeddings of about a dozen similar items each, with their numbers."
    yield "Weights for each group. For a group of very few items, they are close to those items' embeddings."
    if run.get("preset") in ("full", "paper") or "fine-tunings" in str(run.get("settings")):
        yield "A fine-tuned encoder, which may behave differently on the items that it was trained on."
    if run.get("preset") == "paper" and "max_length" in config:
        yield "As the paper trains the word embeddings too, their changes show which tokens the rows had."


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _SHOWN:,} more in config.json" * (len(names) > _SHOWN)
    return ", ".join(f"“{name}”" for name in names[:_SHOWN]) + more
