"""How many planted label errors the report doubts, and how many of its doubts are planted errors."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import normalize

from benchmarks.data import load_texts
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.texts import unit_embeddings
from contrasort.files.examples import numbered
from contrasort.files.tables import parse_paths
from contrasort.trainers.hgclr.recipe import fit_hgclr
from contrasort.trainers.hgclr.settings import HGCLRSettings

SETS = ("mtop_en", "dstc11_insurance", "flipkart", "survey_effects")
CASES = ("any label", "the nearest label")
OUR_ROW, BASELINE_ROW = "contrasort fast", "Least self-confidence"
_ROWS = 1_000
_WRONG = 0.05


def plant(labels: np.ndarray, embeddings: np.ndarray, case: str, seed: int) -> np.ndarray:
    """`labels`, with some rows moved to any other class, or to the other class whose mean is nearest."""
    rng = np.random.default_rng(seed)
    classes, codes = np.unique(labels, return_inverse=True)
    rows = rng.choice(len(labels), round(_WRONG * len(labels)), replace=False)
    means = normalize(np.stack([embeddings[labels == name].mean(axis=0) for name in classes]))
    appeal = rng.random((len(rows), len(classes))) if case == CASES[0] else embeddings[rows] @ means.T
    appeal[np.arange(len(rows)), codes[rows]] = -np.inf
    codes[rows] = appeal.argmax(axis=1)
    return classes[codes]


def self_confidence(embeddings: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """The probability of each row's own label, by logistic regression on the other folds."""
    own = np.zeros(len(labels))
    for train, held in KFold(5, shuffle=True, random_state=seed).split(embeddings):
        model = LogisticRegression(C=10, max_iter=200).fit(embeddings[train], labels[train])
        own[held] = (model.predict_proba(embeddings[held]) * (labels[held, None] == model.classes_)).sum(1)
    return own


def _planted(plan: Plan, name: str, case: str, seed: int) -> Iterator[Row]:
    texts, truth = load_texts(plan.data, name, 100 if plan.quick else _ROWS)
    embeddings = unit_embeddings(texts)
    given = plant(np.array(truth), embeddings, case, seed)
    wrong = given != np.array(truth)
    sheet = numbered(texts, parse_paths(given.tolist()), name)
    run = fit_hgclr(sheet, None, HGCLRSettings(preset="fast", seed=seed))
    ours = [sheet.places.index(suspect.place) for suspect in run.suspects]
    alone = (given[:, None] == given).sum(axis=1) == 1  # No other row could vouch for these labels.
    theirs = (self_confidence(embeddings, given, seed) + alone).argsort()[: len(ours)].tolist()
    for method, rows in ((OUR_ROW, ours), (BASELINE_ROW, theirs)):
        counts = {"planted": int(wrong.sum()), "listed": len(rows), "found": int(wrong[rows].sum())}
        yield {"dataset": name, "case": case, "method": method, "seed": seed, **counts}


def planted(plan: Plan) -> Iterator[Row]:
    """Doubted labels where 5% were changed, beside as many rows of the least self-confidence."""
    for name, case, seed in product(SETS[:1] if plan.quick else SETS, CASES, plan.seeds):
        yield from plan.step(_planted, name, case, seed)
