"""Answers that fit no category, and answers that fit several. Rows without an answer are scored."""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.teaching import ROUNDS, answered_rounds, load
from benchmarks.texts import unit_embeddings
from contrasort import HierarchicalClassifier
from contrasort.configuration.taxonomy import NONE
from contrasort.files.tables import read_table

OURS, PLAIN, REGRESSION, ALONE = (
    "`train`",
    "As a plain category",
    "Logistic regression",
    "`train`, on the answers alone",
)
_JOINED_SHARE, _MOST_ROWS, _LABELLED = 0.13, 2200, 200


def _with_none(plan: Plan, name: str) -> tuple[list[str], np.ndarray]:
    """CLINC150 has rows out of scope. Elsewhere every fifth class stands in for those."""
    if name == "clinc150":
        inside, outside = (read_table(plan.data / name / f"{part}.csv") for part in ("test", "out_of_scope"))
        labels = [*inside.column("intent"), *[NONE] * len(outside)]
        return [*inside.column("text"), *outside.column("text")], np.array(labels, object)
    texts, truth, _ = load(plan, name)
    return texts, np.where(np.isin(truth, sorted(set(truth))[::5]), NONE, truth)


def _none(plan: Plan, name: str, seed: int) -> Iterator[Row]:
    texts, truth = _with_none(plan, name)
    listed = sorted(set(truth) - {NONE})
    model = HierarchicalClassifier(listed, preset="fast", random_state=seed)
    *_, (given, _) = answered_rounds(model, texts, truth, (0, 30) if plan.quick else ROUNDS)
    plain, vectors = HierarchicalClassifier([*listed, "other"], preset="fast"), unit_embeddings(texts)
    renamed = np.array(
        plain.fit(texts, np.where(given == NONE, "other", given)).fitted_columns()["label"], object
    )
    regression = LogisticRegression(C=100, max_iter=300).fit(vectors[given != ""], given[given != ""])
    for method, labels in {
        OURS: np.array(model.fit(texts, given).fitted_columns()["label"]),
        PLAIN: np.where(renamed == "other", NONE, renamed),
        REGRESSION: regression.predict(vectors),
    }.items():
        f1, right = f1_score((truth == NONE)[given == ""], (labels == NONE)[given == ""]), labels == truth
        yield {"dataset": name, "method": method, "f1": f1, "path_accuracy": right[given == ""].mean()}


def none(plan: Plan) -> list[Row]:
    """The F1 of `(none)` after 300 answers."""
    names = ["snips"] if plan.quick else ["clinc150", "hwu64", "massive_en", "dstc11_insurance"]
    return [row for name in names for seed in plan.seeds for row in plan.step(_none, name, seed)]


def _with_several(plan: Plan, name: str) -> tuple[list[str], list[str]]:
    """MAMS has several labels a row. Elsewhere, some rows are joined with the next."""
    if name == "mams":
        table = read_table(plan.data / "everyday" / "mams.csv")
        return table.column("text"), table.column("label")
    texts, truth, _ = load(plan, name)
    rows, generator, joined = list(zip(texts, truth, strict=True))[:_MOST_ROWS], np.random.default_rng(0), []
    while rows:
        count = 1 + (generator.random() < _JOINED_SHARE)
        some, rows = rows[:count], rows[count:]
        joined.append(
            (", and ".join(text for text, _ in some), " | ".join(sorted({label for _, label in some})))
        )
    return [text for text, _ in joined], [label for _, label in joined]


def _several(plan: Plan, name: str) -> Iterator[Row]:
    (texts, labels), size = _with_several(plan, name), 30 if plan.quick else _LABELLED
    binarizer = MultiLabelBinarizer().fit(label.split(" | ") for label in labels)
    truth, vectors = binarizer.transform(label.split(" | ") for label in labels), unit_embeddings(texts)
    found = {}
    for method, count in ((OURS, len(texts)), (ALONE, size)):
        model = HierarchicalClassifier(preset="fast").fit(
            texts[:count], [*labels[:size], *[""] * (count - size)]
        )
        found[method] = binarizer.transform(
            filter(None, own.split(" | ")) for own in model.predict(texts[size:])
        )
    found[REGRESSION] = np.zeros_like(truth[size:])
    for column in np.flatnonzero(truth[:size].any(axis=0)):
        regression = LogisticRegression(class_weight="balanced").fit(vectors[:size], truth[:size, column])
        found[REGRESSION][:, column] = regression.predict(vectors[size:])
    for method, given in found.items():
        yield {
            "dataset": name,
            "method": method,
            "micro_f1": f1_score(truth[size:], given, average="micro"),
            "labels": given.sum(axis=1).mean(),
            "true_labels": truth[size:].sum(axis=1).mean(),
        }


def several(plan: Plan) -> list[Row]:
    """Several labels a row, with the first 200 rows labelled."""
    names = ["snips"] if plan.quick else ["mams", "survey_effects", "hwu64", "dstc11_insurance"]
    return [row for name in names for row in plan.step(_several, name)]
