"""What a teacher's labels of some rows give on all of them. Its replies are replayed, or simulated."""

from collections.abc import Iterator

import numpy as np

from benchmarks.checks import SETS
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.teaching import load
from contrasort import HierarchicalClassifier
from contrasort.algorithms.metrics import calibration_error
from contrasort.files.disk import atomic_file
from contrasort.files.tables import read_table

EVERY_ROW, NAMES, TRUSTED, FAST, AUTO = (
    "Teacher on every row",
    "Names alone",
    "Trusting it",
    "`fast`",
    "`auto`",
)
SIMULATED = "clinc150, simulated"
CALLS = (100, 300, 1000)
TUNED = (("stackoverflow", 300), ("clinc150", 300), ("clinc150", 1000), (SIMULATED, 1000))
PERFECT, CONFUSED = "Always right", "Half of the classes confused"
_KEPT_ERRORS, _EVERYDAY_CALLS = 0.3, 300


def _recorded(plan: Plan, name: str) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The texts in scope, their labels and the replies. A simulated teacher makes only some of the errors."""
    table = read_table(plan.data / "teachers" / f"{name.partition(',')[0]}.csv")
    rows = [row for row, label in enumerate(table.column("label")) if label != "oos"][
        : 80 if plan.quick else None
    ]
    texts, truth, replies = (
        np.array(table.column(column), object)[rows] for column in ("text", "label", "reply")
    )
    if name == SIMULATED:
        replies = np.where(np.random.default_rng(0).random(len(rows)) < _KEPT_ERRORS, replies, truth)
    return texts.tolist(), truth, replies


def _taught(
    texts: list[str], truth: np.ndarray, replies: np.ndarray, calls: int, seed: int, preset: str = "fast"
) -> HierarchicalClassifier:
    reply = dict(zip(texts, replies, strict=True))
    return HierarchicalClassifier(
        sorted(set(truth)),
        teacher=lambda some: [reply[text] for text in some],
        teacher_rows=calls,
        preset=preset,
        random_state=seed,
    ).fit(texts)


def _score(model: HierarchicalClassifier, truth: np.ndarray) -> Row:
    columns = model.fitted_columns()
    right = np.array(columns["label"]) == truth
    return {
        "path_accuracy": right.mean(),
        "calibration_error": calibration_error(columns["confidence"], right),
    }


def _beside_trusting(
    texts: list[str], truth: np.ndarray, replies: np.ndarray, calls: int, seed: int
) -> Iterator[Row]:
    """To trust the teacher is to take the same replies as a person's answers."""
    model = _taught(texts, truth, replies, calls, seed)
    yield {"method": FAST, "calls": len(model.replies_), **_score(model, truth)}
    given = model.fitted_columns()["teacher_answer"]
    yield {"method": TRUSTED, **_score(model.set_params(teacher=None).fit(texts, given), truth)}


def _baselines(texts: list[str], truth: np.ndarray, replies: np.ndarray) -> Iterator[Row]:
    yield {"method": EVERY_ROW, "path_accuracy": (replies == truth).mean()}
    yield {"method": NAMES, **_score(HierarchicalClassifier(sorted(set(truth))).fit(texts), truth)}


def _replayed(plan: Plan, name: str, calls: int, seed: int) -> Iterator[Row]:
    sheet = _recorded(plan, name)
    for row in _beside_trusting(*sheet, calls, seed) if calls else _baselines(*sheet):
        yield {"dataset": name, "case": calls, **row}


def replayed(plan: Plan) -> list[Row]:
    """Accuracy against a teacher's labels, beside the teacher on every row, and the names alone."""
    names = ["stackoverflow"] if plan.quick else ["stackoverflow", "clinc150", SIMULATED]
    rows = [row for name in names for row in plan.step(_replayed, name, 0, 0)]
    for seed in plan.seeds:
        for name in names:
            rows += [
                row
                for calls in ([20] if plan.quick else CALLS)
                for row in plan.step(_replayed, name, calls, seed)
            ]
    _draw(plan, rows)
    return rows


def _draw(plan: Plan, rows: list[Row]) -> None:
    from matplotlib.figure import Figure

    titles = {
        "stackoverflow": "StackOverflow: Llama 3.2",
        "clinc150": "CLINC150: Llama 3.2",
        SIMULATED: "CLINC150: a simulated teacher",
    }
    figure = Figure(figsize=(8.4, 3.2), layout="constrained")
    panels = figure.subplots(1, len(titles), sharey=True)
    for axes, (name, title) in zip(panels, titles.items(), strict=True):
        own = [row for row in rows if row["dataset"] == name]
        ours = [row for row in own if row["method"] in (NAMES, FAST)]
        counts = sorted({row["case"] for row in ours})
        means = [100 * np.mean([row["path_accuracy"] for row in ours if row["case"] == n]) for n in counts]
        axes.plot(counts, means, "o-", color="#2560b8", label="contrasort")
        for row in (row for row in own if row["method"] == EVERY_ROW):
            axes.axhline(100 * row["path_accuracy"], color="#b4690e", linestyle="--", label=EVERY_ROW)
        axes.set(xlabel="Rows sent to the teacher", xticks=(0, *CALLS[1:]))
        axes.set_title(title, loc="left", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="#e2e3e2")
    panels[0].set(ylabel="Right, of all rows, %")
    panels[0].legend(frameon=False, loc="lower right")
    with atomic_file(plan.figure) as temporary:
        figure.savefig(temporary, format="png", dpi=100)


def _tuned(plan: Plan, name: str, calls: int, seed: int) -> Iterator[Row]:
    texts, truth, replies = _recorded(plan, name)
    for method, preset in ((FAST, "fast"), (AUTO, "auto")):
        model = _taught(texts, truth, replies, calls, seed, preset)
        yield {"dataset": name, "case": calls, "method": method, **_score(model, truth)}


def tuned(plan: Plan) -> list[Row]:
    """What fine-tuning on a teacher's labels adds."""
    cases = [("stackoverflow", 20)] if plan.quick else TUNED
    return [row for seed in plan.seeds for case in cases for row in plan.step(_tuned, *case, seed)]


def _simulated(plan: Plan, name: str, kind: str) -> Iterator[Row]:
    """A confused teacher gives, for most rows of every second class, the class that follows it by name."""
    texts, truth, _ = load(plan, name)
    classes, replies = sorted(set(truth)), truth
    if kind == CONFUSED:
        mistaken = dict(zip(classes[::2], classes[1::2], strict=False))
        errs = np.random.default_rng(0).random(len(truth)) < 1 - _KEPT_ERRORS
        replies = np.where(errs, np.array([mistaken.get(label, label) for label in truth], object), truth)
    calls = 20 if plan.quick else _EVERYDAY_CALLS
    for row in (*_baselines(texts, truth, replies), *_beside_trusting(texts, truth, replies, calls, 0)):
        yield {"dataset": name, "case": kind, **row}


def simulated(plan: Plan) -> list[Row]:
    """Whether a good teacher is trusted in full, and a poor one does no harm, on the everyday sets."""
    names = ["snips"] if plan.quick else [*SETS, "wos"]
    return [
        row for name in names for kind in (PERFECT, CONFUSED) for row in plan.step(_simulated, name, kind)
    ]
