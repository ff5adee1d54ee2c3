"""How accuracy grows with answers, chosen or random, and what names alone give. True labels answer.

A model is fitted on the first three quarters of a set, and scored on the last.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.data import EVERYDAY, load_images, load_level, load_texts
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.texts import unit_embeddings
from contrasort import HierarchicalClassifier, ImageClusterer
from contrasort.algorithms.geometry import unit
from contrasort.algorithms.metrics import calibration_error
from contrasort.algorithms.spelling import spell_out
from contrasort.configuration.taxonomy import write_paths
from contrasort.files.disk import atomic_file
from contrasort.files.tables import parse_paths

CHOSEN, RANDOM, REGRESSION = "Chosen by `ask`", "Random", "Random, logistic regression"
BY_NAMES, COSINES = "`train --taxonomy`", ("Cosine with the last name", "Cosine with the whole path")
# These played no part in choosing how rows are asked about and learnt.
UNTUNED = ("clinc150", "wos")
ROUNDS = (0, 100, 150, 200, 250, 300)
AT_ONCE, IN_ROUNDS = "Chosen at once", "Chosen in two rounds"
PHOTO_SETS, PHOTO_ROUNDS, _PHOTOS = ("clothing", "flowers", "cifar10"), (25, 25), 600


def load(plan: Plan, name: str) -> tuple[list[str], np.ndarray, int]:
    limit = 80 if plan.quick else 4000
    texts, labels = (
        load_level(plan.data, name, 2, limit) if name == "wos" else load_texts(plan.data, name, limit)
    )
    order = np.arange(len(texts)) if name in EVERYDAY else np.random.default_rng(0).permutation(len(texts))
    truth = np.array([write_paths(paths) for paths in parse_paths(list(map(str, labels)))], object)
    return [texts[row] for row in order], truth[order], 3 * len(texts) // 4


def _scored(texts: list[str], truth: np.ndarray, given: np.ndarray, seed: int) -> Row:
    return scored(HierarchicalClassifier(preset="fast", random_state=seed), texts, truth, given)


def scored(model: HierarchicalClassifier, texts: list[str], truth: np.ndarray, given: np.ndarray) -> Row:
    size = len(given)
    answers = model.fit(texts[:size], given).predict_columns(texts[size:])
    right = np.array(answers["label"]) == truth[size:]
    return {
        "path_accuracy": right.mean(),
        "calibration_error": calibration_error(answers["confidence"], right),
    }


def _rounds(plan: Plan) -> tuple[int, ...]:
    return (0, 10, 15) if plan.quick else ROUNDS


def answered_rounds(
    model: HierarchicalClassifier,
    texts: list[str],
    truth: np.ndarray,
    totals: Sequence[int],
    check: int | None = None,
) -> Iterator[tuple[np.ndarray, list[int | None]]]:
    """The columns of labels and of checks after each round. `totals` counts the answers, from 0."""
    given, checks = np.full(len(texts), "", object), None
    for before, count in pairwise(totals):
        asked = model.ask(texts, given, rows=count - before, check=check, checks=checks)
        given, checks = np.where([place is not None for place in asked["ask"]], truth, given), asked["check"]
        yield given, checks


def chosen_answers(plan: Plan, texts: list[str], truth: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    """The column of labels after each round, none of which is a check."""
    rounds = answered_rounds(HierarchicalClassifier(random_state=seed), texts, truth, _rounds(plan), check=0)
    return (given for given, _ in rounds)


def _chosen(plan: Plan, name: str, seed: int) -> Iterator[Row]:
    texts, truth, size = load(plan, name)
    rounds = answered_rounds(
        HierarchicalClassifier(random_state=seed), texts[:size], truth[:size], _rounds(plan)
    )
    for count, (given, _) in zip(_rounds(plan)[1:], rounds, strict=True):
        if count in _rounds(plan)[1::2]:
            facts = {"dataset": name, "method": CHOSEN, "case": count, "seed": seed}
            yield facts | _scored(texts, truth, given, seed)


def _random(plan: Plan, name: str, seed: int) -> Iterator[Row]:
    texts, truth, size = load(plan, name)
    places, vectors = np.random.default_rng(seed).permutation(size), unit_embeddings(texts)
    for count in _rounds(plan)[1::2]:
        known, facts = places < count, {"dataset": name, "case": count, "seed": seed}
        yield {**facts, "method": RANDOM, **_scored(texts, truth, np.where(known, truth[:size], ""), seed)}
        regression = LogisticRegression(C=100, max_iter=300).fit(vectors[:size][known], truth[:size][known])
        yield {**facts, "method": REGRESSION, "path_accuracy": regression.score(vectors[size:], truth[size:])}


def _sets(plan: Plan) -> list[str]:
    return ["snips"] if plan.quick else [*EVERYDAY, *UNTUNED]


def answers(plan: Plan) -> list[Row]:
    """Accuracy against answers. A fifth of those that `ask` marks are random checks."""
    rows = [row for seed in plan.seeds for name in _sets(plan) for row in plan.step(_chosen, name, seed)]
    rows += [row for seed in plan.seeds for name in _sets(plan) for row in plan.step(_random, name, seed)]
    _draw(plan, [row for row in rows if row["dataset"] in EVERYDAY])
    return rows


def _draw(plan: Plan, rows: list[Row]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for method, colour in ((CHOSEN, "#2560b8"), (RANDOM, "#b4690e"), (REGRESSION, "#8a9299")):
        own = [row for row in rows if row["method"] == method]
        counts = sorted({row["case"] for row in own})
        means = [100 * np.mean([row["path_accuracy"] for row in own if row["case"] == n]) for n in counts]
        axes.plot(counts, means, "o-", color=colour, label=method.replace("`", ""))
    axes.set(xlabel="Answers", ylabel="Right on unseen rows, %", xticks=_rounds(plan)[1::2])
    axes.set_title("Mean of ten everyday sets", loc="left", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e2e3e2")
    axes.legend(frameon=False, loc="lower right")
    with atomic_file(plan.figure) as temporary:
        figure.savefig(temporary, format="png", dpi=100)


def _by_names(plan: Plan, name: str) -> Iterator[Row]:
    texts, truth, size = load(plan, name)
    labels, vectors = np.array(sorted(set(truth))), unit_embeddings(texts)
    model = HierarchicalClassifier(labels.tolist(), preset="fast").fit(texts[:size])
    given = {BY_NAMES: model.predict(texts)}
    spelt = [list(map(spell_out, label.split(" > "))) for label in labels]
    for method, depth in zip(COSINES, (-1, 0), strict=True):
        names = unit_embeddings([" ".join(path[depth:]) for path in spelt])
        given[method] = labels[(vectors @ names.T).argmax(axis=1)]
    for method, found in given.items():
        yield {"dataset": name, "method": method, "path_accuracy": float((found == truth)[size:].mean())}


def names(plan: Plan) -> list[Row]:
    """Sorting by the categories' names alone, beside the cosine with the spelt-out names."""
    return [row for name in _sets(plan) for row in plan.step(_by_names, name)]


def _photos(plan: Plan, name: str) -> Iterator[Row]:
    images, truth = load_images(plan.data, name, 60 if plan.quick else _PHOTOS)
    rounds, truth = (10, 5) if plan.quick else PHOTO_ROUNDS, truth.astype(str)

    def taught(known: np.ndarray, method: str) -> Row:
        model = ImageClusterer().fit_categories(images, np.where(known, truth, ""))
        right = np.array(model.fitted_columns()["label"]) == truth
        return {"dataset": name, "method": method, "path_accuracy": float(right[~known].mean())}

    for method, counts in ((AT_ONCE, [sum(rounds)]), (IN_ROUNDS, rounds)):
        known = np.zeros(len(truth), bool)
        for count in counts:
            asked = ImageClusterer().ask(images, np.where(known, truth, ""), rows=count, check=0)["ask"]
            known |= [place is not None for place in asked]
        yield taught(known, method)
    result = ImageClusterer(2, preset="fast").fit(images)._result
    vectors = unit(result.features())[result.inputs.item_of_row]
    for seed in plan.seeds:
        known = np.random.default_rng(seed).permutation(len(truth)) < sum(rounds)
        yield taught(known, RANDOM)
        regression = LogisticRegression(C=100, max_iter=300).fit(vectors[known], truth[known])
        right = regression.score(vectors[~known], truth[~known])
        yield {"dataset": name, "method": REGRESSION, "path_accuracy": right}


def photos(plan: Plan) -> list[Row]:
    """Accuracy on the photos that were not answered, after 50 answers."""
    return [
        row for name in (PHOTO_SETS[:1] if plan.quick else PHOTO_SETS) for row in plan.step(_photos, name)
    ]
