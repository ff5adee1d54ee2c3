"""How sure a model is of rows that belong in none of its groups, with its ceiling and without."""

from collections.abc import Iterator
from statistics import mode
from typing import Any, NamedTuple

import numpy as np

from benchmarks.data import EVERYDAY, load_texts
from benchmarks.plan import Plan
from benchmarks.results import Row
from contrasort import HierarchicalClassifier, TextClusterer
from contrasort.algorithms.metrics.calibration import calibration_error
from contrasort.files.tables import read_table
from contrasort.modeling.prototype_store import SURE

ENCODERS: dict[str, dict[str, Any]] = {
    "Default": {},
    "E5": {"encoder": "intfloat/e5-small-v2", "prompt": "query: "},
}
_EVERYDAY_ROWS = 2400
_QUICK_ROWS = 30


class Case(NamedTuple):
    """What is fitted: an everyday set, or so many `rows` of so many `intents` of CLINC150.

    Attributes:
        label: The column that is learnt. With `domain` and all intents, each category is broad.
        answers: If not 0, only so many rows have a label.
        strays: Whether 500 out-of-scope rows are among the unlabelled ones.
    """

    dataset: str = "clinc150"
    intents: int = 150
    rows: int = 30
    label: str = "intent"
    answers: int = 0
    strays: bool = False
    clusters: bool = False


CASES = {
    "3 intents, 100 rows each": Case(intents=3, rows=100),
    "5 intents, 20 rows each": Case(intents=5, rows=20),
    "15 intents, 50 rows each": Case(intents=15, rows=50),
    "150 intents, 10 rows each": Case(rows=10),
    "150 intents, 30 rows each": Case(),
    "10 domains, 450 rows each": Case(label="domain"),
    "150 intents, 300 answers": Case(answers=300),
    "10 domains, 150 answers": Case(label="domain", answers=150),
    "10 domains, 150 answers, a tenth off topic": Case(label="domain", answers=150, strays=True),
    **{EVERYDAY[name]: Case(name) for name in ("snips", "dstc11_insurance", "hwu64", "survey_effects")},
    "Clusters of 15 intents": Case(intents=15, rows=50, clusters=True),
    "Clusters of SNIPS": Case("snips", clusters=True),
}


def _splits(plan: Plan, case: Case, seed: int) -> Iterator[tuple[list[str], list[str]]]:
    """The texts and labels to fit, in random order, and then others of the same topics."""
    if case.dataset in EVERYDAY:
        texts, labels = load_texts(plan.data, case.dataset, _EVERYDAY_ROWS)
        cut = 2 * len(texts) // 3
        yield from ((texts[:cut], labels[:cut]), (texts[cut:], labels[cut:]))
        return
    for split in ("train", "validation"):
        table, generator = read_table(plan.data / "clinc150" / f"{split}.csv"), np.random.default_rng(seed)
        texts, intents, labels = (table.column(name) for name in ("text", "intent", case.label))
        chosen, every = generator.permutation(sorted(set(intents)))[: case.intents], np.array(intents)
        each = case.rows if split == "train" else None
        own = [generator.permutation(np.flatnonzero(every == intent))[:each] for intent in chosen]
        rows = generator.permutation(np.concatenate(own))[: _QUICK_ROWS if plan.quick else None]
        yield [texts[row] for row in rows], [labels[row] for row in rows]


def _measured(plan: Plan, name: str, encoder: str, seed: int) -> Iterator[Row]:
    case, options = CASES[name], {"preset": "fast", "random_state": seed, **ENCODERS[encoder]}
    (texts, labels), (inside, truth) = _splits(plan, case, seed)
    strays = read_table(plan.data / "clinc150" / "out_of_scope.csv").column("text")
    probes = inside + strays[1::2][: _QUICK_ROWS if plan.quick else None]
    estimator: Any
    if case.clusters:
        estimator = TextClusterer(len(set(labels)), **options).fit(texts)
        found = estimator.labels_
        meaning = {cluster: mode(np.array(labels)[found == cluster]) for cluster in found}
    else:
        texts, given = texts + strays[::2] * case.strays, labels[: case.answers or None]
        estimator = HierarchicalClassifier(**options).fit(texts, given + [""] * (len(texts) - len(given)))
    config = estimator.model_.config
    for method, edge in (("no ceiling", None), ("contrasort fast", config.edge)):
        config.edge = edge
        columns = estimator.assign(probes).fitted_columns()
        answers = list(map(meaning.get, columns["cluster"])) if case.clusters else columns["label"]
        right = np.array(answers[: len(inside)]) == truth
        on_topic, off_topic = np.split(np.array(columns["confidence"]), [len(inside)])
        yield {
            "dataset": name,
            "case": encoder,
            "method": method,
            "seed": seed,
            "off_topic_sure": np.mean(off_topic >= SURE),
            "right_rows_sure": np.mean(on_topic[right] >= SURE),
            "calibration_error": calibration_error(on_topic, right),
        }


def sure(plan: Plan) -> list[Row]:
    """The shares of off-topic rows, and of right rows on topic, with a confidence of 0.9 or more."""
    pairs = [(name, encoder) for encoder in ENCODERS for name in CASES][: 1 if plan.quick else None]
    return [row for seed in plan.seeds for pair in pairs for row in plan.step(_measured, *pair, seed)]
