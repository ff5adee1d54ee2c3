"""What each way of reading texts costs or gains: cleaning, chunks, and cheaper arithmetic."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from benchmarks import texts
from benchmarks.data import EVERYDAY, load_level, load_texts
from benchmarks.plan import Plan
from benchmarks.results import Row
from contrasort import SCCLModel
from contrasort.algorithms.geometry import unit
from contrasort.algorithms.metrics import clustering_scores
from contrasort.inference.arithmetic import Arithmetic, is_possible
from contrasort.inference.encoders import DEFAULT_TEXT_ENCODER, MULTILINGUAL_ENCODER, load_text_model
from contrasort.inference.engine import Engine, inference
from contrasort.inference.reading import open_reader
from contrasort.trainers.sccl.recipe import fit_sccl
from contrasort.trainers.sccl.settings import SCCLSettings

DEFAULT = "default"
_VARIANTS: dict[str, dict[str, Any]] = {
    DEFAULT: {},
    "--keep-boilerplate": {"keep_boilerplate": True},
    "--quantize": {"quantize": True},
    "The first 256 tokens": {"config": {"max_length": 256}},
}
_LONG_SETS = ("cfpb", "wos, level 1", "wos, level 2")
_WOS_ROWS = 3000
# Each with the prompt that its authors ask for.
_ENCODERS = {
    DEFAULT_TEXT_ENCODER: None,
    MULTILINGUAL_ENCODER: None,
    "sentence-transformers/distiluse-base-multilingual-cased-v2": None,
    "intfloat/e5-small-v2": "query: ",
}
_COMPARED_TEXTS = 300
_ARITHMETICS: tuple[Arithmetic, ...] = ("float32", "bfloat16")


def _load(plan: Plan, name: str) -> tuple[list[str], list[str]]:
    name, _, level = name.partition(", level ")
    if level:
        return load_level(plan.data, name, int(level), texts.QUICK_ROWS if plan.quick else _WOS_ROWS)
    return texts.load(plan, name)


def _fit(plan: Plan, name: str, variant: str, seed: int) -> Iterator[Row]:
    rows, truth = _load(plan, name)
    settings = SCCLSettings(preset="fast", num_clusters=len(set(truth)), seed=seed, **_VARIANTS[variant])
    scores = clustering_scores(truth, fit_sccl(rows, settings).labels)
    yield {"dataset": name, "method": variant, "seed": seed, **scores}


def _beside_default(plan: Plan, name: str, variant: str) -> Iterator[Row]:
    for own, seed in product((DEFAULT, variant), plan.seeds):
        yield from plan.step(_fit, name, own, seed)


def cleaning(plan: Plan) -> Iterator[Row]:
    """Leaving out markup and boilerplate, on the tuning and everyday sets in which it changes a row."""
    for name in ["dstc11_insurance"] if plan.quick else [*texts.EIGHT, *EVERYDAY]:
        rows = _load(plan, name)[0]
        model, _ = open_reader(SCCLModel, rows, SCCLSettings(preset="fast"), {}, task="clustering")
        changed = sum(map(str.__ne__, rows, model.main_texts(rows)))
        yield {"dataset": name, "method": DEFAULT, "changed_rows": changed}
        if changed:
            yield from _beside_default(plan, name, "--keep-boilerplate")


def chunks(plan: Plan) -> Iterator[Row]:
    """Long texts read in chunks, beside their first 256 tokens."""
    for name in _LONG_SETS[:1] if plan.quick else _LONG_SETS:
        yield from _beside_default(plan, name, "The first 256 tokens")


def quantized(plan: Plan) -> Iterator[Row]:
    """`--quantize` on StackOverflow and the everyday sets, with the true number of clusters."""
    for name in ["snips"] if plan.quick else ["stackoverflow", *EVERYDAY]:
        yield from _beside_default(plan, name, "--quantize")


def _cosines(plan: Plan, encoder: str) -> Iterator[Row]:
    from sentence_transformers import SentenceTransformer

    rows = load_texts(plan.data, "hwu64", 8 if plan.quick else _COMPARED_TEXTS)[0]
    expected = unit(SentenceTransformer(encoder).encode(rows, prompt=_ENCODERS[encoder]))
    model = load_text_model(SCCLModel, encoder, prompt=_ENCODERS[encoder])
    for arithmetic in (own for own in _ARITHMETICS if is_possible(own, model.device)):
        with inference(model):
            batches = Engine(model, arithmetic, None)(model.batches(model.tokenize(rows), unpadded=True))
            cosines = np.concatenate([(unit(found) * expected[items]).sum(1) for items, found in batches])
        yield {
            "case": encoder,
            "method": arithmetic,
            "mean": cosines.mean().item(),
            "least": cosines.min().item(),
        }


def fidelity(plan: Plan) -> list[Row]:
    """The cosine of a text's embedding with the one that sentence-transformers gives."""
    return [row for name in list(_ENCODERS)[: 1 if plan.quick else None] for row in plan.step(_cosines, name)]
