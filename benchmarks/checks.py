"""Whether the intervals that rest on random checks hold, and whether a wave's changes are real.

True labels answer, and the truth is that of the whole file.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks.data import EVERYDAY
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.teaching import answered_rounds, load
from contrasort import HierarchicalClassifier
from contrasort.algorithms.differences import LEVEL, fisher, wilson
from contrasort.steering.waves import FELL, ROSE, compare_waves, last_wave

SETS = [name for name in EVERYDAY if name not in ("arxiv_titles", "cfpb")]
CORRECTED, COUNTED, ALONE = "`shares.csv`", "Counting the labels", "The checks alone"
LISTED, UNLISTED = "with a taxonomy", "without"
ANSWERS = (50, 100, 200, 300)
COMPARED, EACH_TESTED = "`changes.csv`", "A test of each count"
_DRAWS, _ACCURACY_DRAWS, _WAVES, _LEAST_SHARE = 10, 4, 5, 0.02


def _sets(plan: Plan) -> list[str]:
    return ["snips"] if plan.quick else SETS


def _classifier(truth: np.ndarray | None, seed: int) -> HierarchicalClassifier:
    return HierarchicalClassifier(
        None if truth is None else sorted(set(truth)), preset="fast", random_state=seed
    )


def _shares(plan: Plan, name: str) -> Iterator[Row]:
    texts, truth, _ = load(plan, name)
    totals, count, draws = ((0, 10), 10, 1) if plan.quick else ((0, 100, 150, 200), 100, _DRAWS)
    *_, (chosen, _) = answered_rounds(_classifier(truth, 0), texts, truth, totals, check=0)
    groups = np.array([group for group in sorted(set(truth)) if (truth == group).mean() >= _LEAST_SHARE])
    inside = truth[:, None] == groups
    for seed in range(draws):
        model = _classifier(truth, seed)
        checks = model.ask(texts, chosen, rows=count, check=count)["check"]
        drawn = np.array([place is not None for place in checks])
        table = (
            model.fit(texts, np.where(drawn, truth, chosen), checks=checks)
            .shares()
            .set_index("group")
            .loc[groups]
        )
        hits, base = inside[drawn].sum(axis=0), table["base"].iloc[0]
        for method, (share, low, high) in {
            CORRECTED: (table["share"], table["low"], table["high"]),
            COUNTED: (table["rows"] / base, *wilson(table["rows"], base)),
            ALONE: (hits / count, *wilson(hits, count)),
        }.items():
            yield {
                "dataset": name,
                "method": method,
                "share_error": float(np.abs(share - inside.mean(axis=0)).mean()),
                "holds": float(((low <= inside.mean(axis=0)) & (inside.mean(axis=0) <= high)).mean()),
                "half_width": float((high - low).mean() / 2),
            }


def shares(plan: Plan) -> list[Row]:
    """The shares after 200 chosen answers and 100 checks, beside counting, and the checks alone."""
    return [row for name in _sets(plan) for row in plan.step(_shares, name)]


def _accuracy(plan: Plan, name: str, method: str, seed: int) -> Iterator[Row]:
    texts, truth, _ = load(plan, name)
    model, counts = (
        _classifier(truth if method == LISTED else None, seed),
        ANSWERS[: 1 if plan.quick else None],
    )
    for count, (given, checks) in zip(
        counts, answered_rounds(model, texts, truth, (0, *counts)), strict=True
    ):
        estimate, labels = (
            model.fit(texts, given, checks=checks).estimate_,
            np.array(model.fitted_columns()["label"]),
        )
        assert (
            estimate
            and estimate.accuracy is not None
            and estimate.low is not None
            and estimate.high is not None
        )
        right = (labels == truth)[(given == "") & (labels != "")].mean()
        yield {
            "dataset": name,
            "method": method,
            "case": count,
            "holds": float(estimate.low <= right <= estimate.high),
            "error": abs(estimate.accuracy - right),
            "half_width": (estimate.high - estimate.low) / 2,
        }


def accuracy(plan: Plan) -> list[Row]:
    """The accuracy's interval, round by round, with the default checks."""
    cases = product(range(1 if plan.quick else _ACCURACY_DRAWS), _sets(plan), (LISTED, UNLISTED))
    return [row for seed, name, method in cases for row in plan.step(_accuracy, name, method, seed)]


def _waves(plan: Plan, name: str, seed: int) -> Iterator[Row]:
    """The first half is taught. The second is compared with it: whole, and less half of a group."""
    texts, truth, _ = load(plan, name)
    first, second = np.array_split(np.random.default_rng(seed).permutation(len(texts)), 2)
    model, some = _classifier(truth, seed), [texts[row] for row in first]
    *_, (given, checks) = answered_rounds(model, some, truth[first], (0, 10) if plan.quick else (0, 100, 200))
    last = model.fit(some, given, checks=checks).coding()
    largest = max(set(truth), key=truth.tolist().count)
    for case, rows in (
        ("same", second),
        ("halved", np.setdiff1d(second, second[truth[second] == largest][::2])),
    ):
        now = replace(model.assign([texts[row] for row in rows]).coding(), ids=[f"new {row}" for row in rows])
        wave = last_wave("first", last.counts(), last.ids, last.members.names, [], now)
        comparison = wave and compare_waves(wave, now)
        assert comparison
        changes = comparison.changes
        counts = np.array([(own.rows, own.base, own.last_rows, own.last_base) for own in changes]).T
        tested = np.where(
            fisher(*counts) > LEVEL, "", np.where(counts[0] / counts[1] > counts[2] / counts[3], ROSE, FELL)
        )
        for method, verdicts in (
            (COMPARED, [own.verdict for own in changes]),
            (EACH_TESTED, tested.tolist()),
        ):
            said = {own.group: verdict for own, verdict in zip(changes, verdicts, strict=True) if verdict}
            found = bool(said) if case == "same" else said.get(largest) == FELL
            yield {"dataset": name, "method": method, "case": case, "found": float(found)}


def waves(plan: Plan) -> list[Row]:
    """How often a second wave shows a change, where there is none and where there is one."""
    cases = product(_sets(plan), range(1 if plan.quick else _WAVES))
    return [row for name, seed in cases for row in plan.step(_waves, name, seed)]
