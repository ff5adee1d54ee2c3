"""Taxonomies beside their peers: `python -m benchmarks.taxonomies --data DIR --out DIR`.

The data folder holds `hierarchical/{wos,amazon,reuters21578}`. Every method learns from the training and
validation splits together, and is scored on the test split over every node of all three. Embeddings are
cached, so only the first run pays for them; their cost is measured on a sample and given apart.
"""

import argparse
import json
import logging
import resource
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from contrasort.configuration.taxonomy import Path as LabelPath
from contrasort.dataset_scripts import load_benchmark
from contrasort.dataset_scripts.files import atomic_file
from contrasort.dataset_scripts.tables import clean_text, parse_paths
from contrasort.modeling.modeling_text import TextModel
from contrasort.trainers.embedding import embed_rows
from contrasort.trainers.encoders import DEFAULT_TEXT_ENCODER, load_text_model
from contrasort.trainers.hierarchy import evaluation
from contrasort.trainers.hierarchy.examples import Examples, numbered
from contrasort.trainers.metrics import load_metric
from contrasort.trainers.recipes.hgclr import HGCLRSettings, fit_hgclr
from contrasort.trainers.record import describe_hardware

Row = dict[str, Any]
Predicted = list[list[LabelPath]]
SETS = ("wos", "amazon", "reuters21578")
_SPLITS = ("train", "validation", "test")
_QUICK_ROWS = (120, 30, 30)
_TIMED_TEXTS = 40
_SCALE_ROWS = 6_000

logger = logging.getLogger("contrasort.benchmarks")


def _load(data: Path, name: str, *, quick: bool) -> list[Examples]:
    splits, found = load_benchmark(name, data_dir=data), []
    for split, limit in zip(_SPLITS, _QUICK_ROWS, strict=True):
        rows = splits[split][: limit if quick else None]
        paths = parse_paths(rows["labels"])
        found.append(numbered([clean_text(text) for text in rows["text"]], paths, f"the {split} split"))
    return found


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
    return embed_rows(encoder, encoder.tokenize(examples.texts), cache=True)


def _nearest_mean(encoder: TextModel, known: Examples, test: Examples) -> Predicted:
    return evaluation.nearest_mean(known.paths, _embed(encoder, known), _embed(encoder, test))


def _timed(work: Callable[[], Any]) -> tuple[Any, Row]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}


def _contrasort(train: Examples, validation: Examples, test: Examples, settings: HGCLRSettings) -> Any:
    run = fit_hgclr(train, validation, settings)
    rows = run.model.tokenize(test.texts, max_length=run.model.reach)
    return run, evaluation.answer_rows(run.model, rows, evaluation.embed(run.model, rows, cache=True))


def _measure(data: Path, name: str, *, seeds: Sequence[int], quick: bool, preset: str) -> Iterator[Row]:
    train, validation, test = _load(data, name, quick=quick)
    known, everything = train + validation, train + validation + test
    nodes, metric = sorted(everything.support()), load_metric("hierarchical")

    def score(predicted: Predicted) -> Row:
        return evaluation.headline(metric.compute(predictions=predicted, references=test.paths, nodes=nodes))

    encoder = load_text_model(TextModel, DEFAULT_TEXT_ENCODER)
    _embed(encoder, everything)
    sample = everything.texts[:: max(1, len(everything) // _TIMED_TEXTS)]
    _, cost = _timed(lambda: embed_rows(encoder, encoder.tokenize(sample)))
    embedding = {"embedding_cpu_seconds": cost["cpu_seconds"] * len(everything) / len(sample)}
    peers: dict[str, tuple[Callable[[Examples, Examples], Predicted], Row]] = {
        "HiClass": (_hiclass, {}),
        "TF-IDF with an SVM": (_svm, {}),
        evaluation.BASELINE_ROW: (partial(_nearest_mean, encoder), embedding),
    }
    for method, (peer, extra) in peers.items():
        predicted, cost = _timed(partial(peer, known, test))
        yield {"method": method, "seed": None, **score(predicted), **cost, **extra}
    for seed in seeds:
        settings = HGCLRSettings(preset=preset, seed=seed)
        (result, answers), cost = _timed(partial(_contrasort, train, validation, test, settings))
        error = evaluation.score_answers(result.model, test.paths, answers)["calibration_error"]
        row = {"method": f"contrasort {preset}", "seed": seed, **score([answer.paths for answer in answers])}
        yield row | {
            "calibration_error": error,
            **cost,
            **embedding,
            "validation": result.scores,
            **result.facts,
        }


def run(
    data: Path, *, seeds: Sequence[int], quick: bool, sets: Sequence[str] = SETS, preset: str = "fast"
) -> list[Row]:
    """A row for each set, method and seed, with scores as fractions. `quick` takes a few rows of one set."""
    rows = []
    for name in sets[:1] if quick else sets:
        for row in _measure(data, name, seeds=seeds, quick=quick, preset=preset):
            rows.append({"dataset": name, **row, "hardware": describe_hardware()})
            logger.info("%s, %s: Micro-F1 %.1f", name, row["method"], 100 * row["micro_f1"])
    return rows


def scale() -> Row:
    """Train `fast` on a made-up tree of 5,010 nodes, and give the process's peak memory. Call it first."""
    vocabulary = load_text_model(TextModel, DEFAULT_TEXT_ENCODER).preprocessor.get_vocab()
    rng = np.random.default_rng(0)
    words = rng.permutation(sorted(word for word in vocabulary if word.isascii() and word.isalpha())).tolist()
    leaves = [(words[leaf // 480], words[10 + leaf // 24], words[210 + leaf]) for leaf in range(4800)]
    paths = [leaves[row % len(leaves)] for row in range(_SCALE_ROWS)]
    texts = [" ".join([*path[1:], words[rng.integers(len(words))]]) for path in paths]
    examples = numbered(texts, [[path] for path in paths], "the made-up rows")
    result, cost = _timed(partial(fit_hgclr, examples, None, HGCLRSettings(preset="fast")))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    weights = sum(tensor.nbytes for tensor in result.model.state_dict().values())
    sizes = {"nodes": len(result.model.config.taxonomy), "rows": len(examples)}
    return {**sizes, "peak_gib": peak / 2**30, "model_mb": weights / 1e6, **cost, **result.facts}


def table(rows: Sequence[Row]) -> str:
    """A Markdown table of the means over seeds."""
    columns = {
        "Micro-F1": ("micro_f1", 100, 1),
        "Macro-F1": ("macro_f1", 100, 1),
        "Whole path": ("path_accuracy", 100, 1),
        "ECE": ("calibration_error", 1, 3),
        "CPU s": ("cpu_seconds", 1, 0),
        "Embedding, CPU s": ("embedding_cpu_seconds", 1, 0),
    }
    lines = [["Set", "Method", *columns], ["---"] * (2 + len(columns))]
    for key in dict.fromkeys((row["dataset"], row["method"]) for row in rows):
        own = [row for row in rows if (row["dataset"], row["method"]) == key]
        cells = [
            f"{scale * np.mean([row[name] for row in own]):.{digits}f}" if name in own[0] else ""
            for name, scale, digits in columns.values()
        ]
        lines.append([*key, *cells])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--out", type=Path, required=True, help="where taxonomies.json and taxonomies.md go")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--preset", choices=("fast", "full"), default="fast")
    parser.add_argument("--quick", action="store_true", help="a few rows of one set, to check that it runs")
    parser.add_argument("--scale", action="store_true", help="only measure memory with 5,010 nodes")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("contrasort").setLevel(logging.INFO)
    if options.scale:
        with atomic_file(options.out / "taxonomy_scale.json") as path:
            path.write_text(content := json.dumps(scale(), indent=1), encoding="utf-8")
        print(content)
        return
    rows = run(
        options.data, seeds=options.seeds, quick=options.quick, sets=options.sets, preset=options.preset
    )
    for name, content in (("taxonomies.json", json.dumps(rows, indent=1)), ("taxonomies.md", table(rows))):
        with atomic_file(options.out / name) as path:
            path.write_text(content, encoding="utf-8")
    print(table(rows))


if __name__ == "__main__":
    main()
