"""SCCL's ablations, and its comparison of augmenters and their compositions."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from benchmarks.data import load_texts
from benchmarks.papers.figures import draw, layout
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.texts import QUICK_ROWS, scored
from contrasort.inference.encoders import DEFAULT_TEXT_ENCODER
from contrasort.trainers.sccl.recipe import fit_sccl
from contrasort.trainers.sccl.settings import SCCLSettings

OBJECTIVES = {
    "joint": "Both losses",
    "instance": "Instance loss alone",
    "clustering": "Clustering loss alone",
    "sequential": "One, then the other",
}
PAPER_ROW = "contrasort paper"
SHORT_BATCH = {"per_device_train_batch_size": 64}
_AUGMENTERS = ("dropout", "deletion", "char-swap", "wordnet", "contextual", "contextual+char-swap")
# These need further models, or show the effect of the rate, which only long runs can.
_MORE_AUGMENTERS = (
    ("contextual-insert", 0.2),
    ("back-translation", 0.2),
    ("contextual", 0.1),
    ("contextual+char-swap", 0.1),
    ("contextual+char-swap", 0.3),
)
ALPHA = {"stackoverflow": 10.0}
_REDUCED_ROWS, _REDUCED_STEPS = 1600, 50


def for_a_short_run(settings: SCCLSettings) -> SCCLSettings:
    """Replace the paper's batch, rates and loss weights by those chosen on Tweet, unless they are given."""
    return replace(
        settings,
        head_rate_multiplier=10.0,
        config={"instance_weight": 1.0, **settings.config},
        training={**SHORT_BATCH, "learning_rate": 1e-4, **settings.training},
    )


def _train(
    plan: Plan, name: str, objective: str, augmenter: str, rate: float, seed: int, is_drawn: bool = False
) -> Iterator[Row]:
    texts, truth = load_texts(
        plan.data, name, plan.by_size(quick=QUICK_ROWS, reduced=_REDUCED_ROWS, whole=None)
    )
    settings = SCCLSettings(
        preset="paper",
        num_clusters=len(set(truth)),
        seed=seed,
        augmentation=augmenter,
        augmentation_rate=rate,
        keep_trained=True,
        config={"objective": objective, "alpha": ALPHA.get(name, 1.0)},
    )
    if plan.size != "whole":
        training = {"max_steps": 2 if plan.quick else _REDUCED_STEPS}
        settings = for_a_short_run(replace(settings, encoder=DEFAULT_TEXT_ENCODER, training=training))
    result = fit_sccl(texts, settings)
    items = result.inputs.item_of_row
    assert result.untrained is not None
    drawn = (result.untrained, result.embeddings) if is_drawn else ()
    yield from scored(result, truth, dataset=name)
    yield {
        "dataset": name,
        "view_cosine": result.log.settings.get("cosine of a text with its views", 1.0),
        "layouts": [layout(vectors[items], truth) for vectors in drawn],
    }


def _without_layouts(rows: list[Row], case: str) -> list[Row]:
    return [{key: value for key, value in row.items() if key != "layouts"} | {"case": case} for row in rows]


def ablations(plan: Plan) -> Iterator[Row]:
    """SCCL with both losses and with each alone; at size whole, also with one after the other."""
    whole = plan.size == "whole"
    names = ("searchsnippets" if whole else "stackoverflow", "googlenews-t")
    panels = {}
    for seed, name, objective in product(plan.seeds, names, list(OBJECTIVES)[: None if whole else 3]):
        is_drawn = (seed, name) == (plan.seeds[0], names[0])
        rows = plan.step(_train, name, objective, "contextual" if whole else "deletion", 0.2, seed, is_drawn)
        if is_drawn:
            panels["Untrained"], panels[OBJECTIVES[objective]] = rows[-1]["layouts"]
        yield from _without_layouts(rows, OBJECTIVES[objective])
    draw(plan.figure, panels)


def augmenters(plan: Plan) -> Iterator[Row]:
    """SCCL with each augmenter, and with two in a row."""
    cases = [(augmenter, 0.2) for augmenter in _AUGMENTERS]
    cases = plan.by_size(quick=cases[:2], reduced=cases, whole=[*cases, *_MORE_AUGMENTERS])
    for name in ("stackoverflow", "googlenews-ts") if plan.size == "whole" else ("stackoverflow",):
        for augmenter, rate in cases:
            for seed in plan.seeds:
                rows = plan.step(_train, name, "joint", augmenter, rate, seed)
                yield from _without_layouts(rows, augmenter if rate == 0.2 else f"{augmenter}, rate {rate}")
