"""Taxonomies beside their peers.

The data folder holds `hierarchical/{wos,amazon,reuters21578}`. Every method learns from the training and
validation splits together, and is scored on the test split over every node of all three. Embeddings are
cached, so only the first run pays for them; their cost is measured on a sample and given apart.
"""

import resource
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from benchmarks.data import load_intent_splits, load_splits
from benchmarks.plan import Plan
from benchmarks.results import Row
from contrasort.algorithms.metrics import load_metric
from contrasort.configuration.taxonomy import Path as LabelPath
from contrasort.files.examples import Examples, numbered
from contrasort.inference.encoders import DEFAULT_TEXT_ENCODER, load_text_model
from contrasort.inference.taxonomy_answers import answer_texts, answer_tokens, embed
from contrasort.inference.text_embedding import embed_tokens
from contrasort.modeling.modeling_text import TextModel
from contrasort.trainers.hgclr import evaluation
from contrasort.trainers.hgclr.recipe import fit_hgclr
from contrasort.trainers.hgclr.settings import HGCLRSettings

Predicted = list[list[LabelPath]]
SVM_ROW = "TF-IDF with an SVM"
SETS = ("wos", "amazon", "reuters21578")
_QUICK_ROWS = 60
_TIMED_TEXTS = 40
_SCALE_ROWS = 6_000


def _tf_idf(known: Examples, test: Examples) -> tuple[Any, Any]:
    vectorizer = TfidfVectorizer(sublinear_tf=True, min_df=2)
    return vectorizer.fit_transform(known.texts), vectorizer.transform(test.texts)


def _svm(known: Examples, test: Examples) -> Predicted:
    """One linear SVM an end point. The best is given, and where texts have several, all that say yes."""
    features, queries = _tf_idf(known, test)
    binarizer = MultiLabelBinarizer()
    columns = binarizer.fit_transform(known.paths).T
    margins = np.stack(
        [LinearSVC(random_state=0).fit(features, y).decision_function(queries) for y in columns], 1
    )
    chosen = margins == margins.max(1, keepdims=True)
    if any(len(paths) > 1 for paths in known.paths):
        chosen |= margins > 0
    return [list(paths) for paths in binarizer.inverse_transform(chosen.astype(int))]


def _hiclass(known: Examples, test: Examples) -> Predicted:
    """Logistic regression for each parent. It gives one path, so a text with several is shown with each."""
    from hiclass import LocalClassifierPerParentNode

    features, queries = _tf_idf(known, test)
    rows, paths = zip(*((row, path) for row, own in enumerate(known.paths) for path in own), strict=True)
    depth = max(map(len, paths))
    levels = np.array([[*path, *[""] * (depth - len(path))] for path in paths])
    classifier = LocalClassifierPerParentNode(LogisticRegression(C=30, max_iter=200))
    predicted = classifier.fit(features[list(rows)], levels).predict(queries)
    return [[tuple(str(name) for name in row if name)] for row in predicted]


def _embed(encoder: TextModel, examples: Examples) -> np.ndarray:
    return embed_tokens(encoder, encoder.tokenize(examples.texts), cache=True)


def _nearest_mean(encoder: TextModel, known: Examples, test: Examples) -> Predicted:
    return evaluation.nearest_mean(known.paths, _embed(encoder, known), _embed(encoder, test))


def _timed(work: Callable[[], Any]) -> tuple[Any, Row]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}


def _contrasort(train: Examples, validation: Examples, test: Examples, settings: HGCLRSettings) -> Any:
    run = fit_hgclr(train, validation, settings)
    rows = run.model.tokenize(test.texts, max_length=run.model.reach)
    return run, answer_tokens(run.model, rows, embed(run.model, rows, cache=True))


def _scorer(splits: list[Examples]) -> Callable[[Predicted], Row]:
    train, validation, test = splits
    nodes, metric = sorted((train + validation + test).support()), load_metric("hierarchical")
    return lambda predicted: evaluation.headline(
        metric.compute(predictions=predicted, references=test.paths, nodes=nodes)
    )


def _splits(plan: Plan, name: str) -> list[Examples]:
    return load_splits(plan.data, name, _QUICK_ROWS if plan.quick else None)


def _peers(plan: Plan, name: str) -> Iterator[Row]:
    train, validation, test = splits = _splits(plan, name)
    known, everything, score = train + validation, train + validation + test, _scorer(splits)
    encoder = load_text_model(TextModel, DEFAULT_TEXT_ENCODER)
    _embed(encoder, everything)
    sample = everything.texts[:: max(1, len(everything) // _TIMED_TEXTS)]
    _, cost = _timed(lambda: embed_tokens(encoder, encoder.tokenize(sample)))
    yield {"dataset": name, "embedding_cpu_seconds": cost["cpu_seconds"] * len(everything) / len(sample)}
    peers: dict[str, Callable[[Examples, Examples], Predicted]] = {
        "HiClass": _hiclass,
        SVM_ROW: _svm,
        evaluation.BASELINE_ROW: partial(_nearest_mean, encoder),
    }
    for method, peer in peers.items():
        predicted, cost = _timed(partial(peer, known, test))
        yield {"dataset": name, "method": method, **score(predicted), **cost}


def _ours(plan: Plan, name: str, preset: str, seed: int, options: dict[str, Any]) -> Iterator[Row]:
    train, validation, test = splits = _splits(plan, name)
    settings = HGCLRSettings(preset=preset, seed=seed, **options)
    (run, answers), cost = _timed(partial(_contrasort, train, validation, test, settings))
    error = evaluation.score_answers(run.model, test.paths, answers)["calibration_error"]
    facts = {"dataset": name, "seed": seed}
    scores = _scorer(splits)([answer.paths for answer in answers])
    yield facts | {"method": f"contrasort {preset}", **scores, "calibration_error": error, **cost}
    for stage, values in run.scores.items():
        yield facts | {"case": f"validation, {preset}", "method": stage, **values}


def fast(plan: Plan) -> Iterator[Row]:
    """Taxonomies with `fast`, beside HiClass, an SVM and the untrained encoder."""
    for name in SETS[:1] if plan.quick else SETS:
        yield from plan.step(_peers, name)
        for seed in plan.seeds:
            yield from plan.step(_ours, name, "fast", seed, {})


def full(plan: Plan) -> Iterator[Row]:
    """Taxonomies with `full`, beside `fast`."""
    options: dict[str, Any] = (
        {"config": {"max_length": 16}, "training": {"max_steps": 1}} if plan.quick else {}
    )
    for name in plan.by_size(quick=SETS[:1], reduced=SETS[:2], whole=SETS):
        for seed in plan.seeds:
            for preset in ("fast", "full"):
                yield from plan.step(_ours, name, preset, seed, options)


def _zero_shot(plan: Plan, seed: int) -> Iterator[Row]:
    train, _, test = load_intent_splits(
        plan.data, domains=1 if plan.quick else 10, each=3 if plan.quick else 10
    )
    labels = sorted(train.end_counts())
    hidden = set(labels[seed % 10 :: 10])
    shown = train.take(row for row, paths in enumerate(train.paths) if paths[0] not in hidden)
    model = fit_hgclr(shown, None, HGCLRSettings(preset="fast", seed=seed, taxonomy=labels)).model
    encoder = load_text_model(TextModel, DEFAULT_TEXT_ENCODER)
    names = numbered(
        [path[-1].replace("_", " ") for path in labels], [[path] for path in labels], "the names"
    )
    answers = {
        "contrasort fast": [answer.paths for answer in answer_texts(model, test.texts)],
        "Cosine with the names": _nearest_mean(encoder, names, test),
    }
    unseen = np.array([paths[0] in hidden for paths in test.paths])
    for method, given in answers.items():
        right = np.array(
            [max(paths, key=len) == true[0] for paths, true in zip(given, test.paths, strict=True)]
        )
        for case, rows in (("without examples", unseen), ("with examples", ~unseen)):
            yield {"case": case, "method": method, "seed": seed, "path_accuracy": float(right[rows].mean())}


def zero_shot(plan: Plan) -> list[Row]:
    """CLINC150 with ten rows an intent, of which every tenth intent has only its name."""
    return [row for seed in plan.seeds for row in plan.step(_zero_shot, seed)]


def scale(plan: Plan) -> list[Row]:
    """`fast` on a made-up tree of 5,010 nodes. The peak is the whole process's, so run this part alone."""
    vocabulary = load_text_model(TextModel, DEFAULT_TEXT_ENCODER).preprocessor.get_vocab()
    rng = np.random.default_rng(0)
    words = rng.permutation(sorted(word for word in vocabulary if word.isascii() and word.isalpha())).tolist()
    leaves = [
        (words[leaf // 480], words[10 + leaf // 24], words[210 + leaf])
        for leaf in range(48 if plan.quick else 4800)
    ]
    paths = [leaves[row % len(leaves)] for row in range(100 if plan.quick else _SCALE_ROWS)]
    texts = [" ".join([*path[1:], words[rng.integers(len(words))]]) for path in paths]
    examples = numbered(texts, [[path] for path in paths], "the made-up rows")
    result, cost = _timed(partial(fit_hgclr, examples, None, HGCLRSettings(preset="fast")))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    weights = sum(tensor.nbytes for tensor in result.model.state_dict().values())
    sizes = {"nodes": len(result.model.config.taxonomy), "rows": len(examples)}
    return [{**sizes, "peak_gib": peak / 2**30, "model_mb": weights / 1e6, **cost}]
