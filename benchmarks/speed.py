"""Speed and memory on short texts, each beside a peer in the same run. Run it on an idle machine."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.resources import files
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.data import load_texts
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.timing import CONTRASORT, best_times, timed_python, with_ratios, write_texts
from contrasort import SCCLModel
from contrasort.algorithms.metrics import clustering_scores
from contrasort.files.tables import read_table
from contrasort.inference.encoders import DEFAULT_TEXT_ENCODER, load_text_model
from contrasort.inference.text_embedding import embed_tokens
from contrasort.trainers.augmentation import make_views

_READ = """
import csv, sys
from sentence_transformers import SentenceTransformer
texts = [row["text"] for row in csv.DictReader(open(sys.argv[1], encoding="utf-8", newline=""))]
encoder = SentenceTransformer(sys.argv[2])
"""
_EMBED = _READ + "encoder.encode(texts)"
_BERTOPIC = (
    _READ
    + """
from bertopic import BERTopic
topics, _ = BERTopic(embedding_model=encoder).fit_transform(texts)
open(sys.argv[3], "w").write("\\n".join(map(str, topics)))
"""
)
_IMPORT = "from transformers import AutoModel, BertModel"
_ANALYSED = ("stackoverflow", "hwu64", "cfpb")
_TIMED_TEXTS = 4000
_AUGMENTED = {"deletion": None, "char-swap": None, "wordnet": None, "contextual": 200}
_FLAGS = ((), ("--quantize",))
_QUICK_ROWS = 300
_WARM_UP_TEXTS = 4200  # Below 4,096, UMAP does not use the search that it must compile.


def start_up(plan: Plan) -> list[Row]:
    """`--help` and a missing file, beside importing NumPy; the best of five."""
    commands = {
        "import numpy": (("-c", "import numpy"), 0),
        "contrasort --help": ((*CONTRASORT, "--help"), 0),
        "a missing file": ((*CONTRASORT, "cluster", "missing.csv", "--out", "missing"), 2),
    }
    rows = []
    for method, (command, status) in commands.items():
        turns = [timed_python(*command, status=status)["seconds"] for _ in range(1 if plan.quick else 5)]
        rows.append({"method": method, "seconds": min(turns)})
    return with_ratios(rows)


def first_command(plan: Plan) -> list[Row]:
    """The README's first command, beside importing transformers; the best of five, taken alternately."""
    with tempfile.TemporaryDirectory() as folder:
        sample = files("contrasort.examples") / "tickets.csv"
        commands = {
            f"`{_IMPORT}`": ("-c", _IMPORT),
            "The README's first command": (*CONTRASORT, "cluster", sample, "--out", folder, "--overwrite"),
        }
        turns = [
            {method: timed_python(*command)["seconds"] for method, command in commands.items()}
            for _ in range(1 if plan.quick else 5)
        ]
    return with_ratios([{"method": own, "seconds": min(turn[own] for turn in turns)} for own in commands])


def analysis(plan: Plan) -> Iterator[Row]:
    """What names, keywords, levels, the summary and "more like this" take of a default run; cold cache."""
    for name in ["snips"] if plan.quick else _ANALYSED:
        with tempfile.TemporaryDirectory() as folder:
            texts = load_texts(plan.data, name, _QUICK_ROWS if plan.quick else None)[0]
            source, spent = write_texts(Path(folder) / "texts.csv", texts), Path(folder) / "spent.txt"
            cost = timed_python(
                "-m", "benchmarks.stopwatch", spent, "cluster", source, "--out", Path(folder) / "out"
            )
            yield {"dataset": name, **cost, "analysis_seconds": float(spent.read_text())}


def embedding(plan: Plan) -> list[Row]:
    """Embedding StackOverflow titles, tokenising included; the best of two turns."""
    from sentence_transformers import SentenceTransformer

    texts = list(
        dict.fromkeys(load_texts(plan.data, "stackoverflow", _QUICK_ROWS if plan.quick else None)[0])
    )[:_TIMED_TEXTS]
    peer, model = SentenceTransformer(DEFAULT_TEXT_ENCODER), load_text_model(SCCLModel, DEFAULT_TEXT_ENCODER)
    runs: dict[str, Callable[[], object]] = {
        "sentence-transformers": lambda: peer.encode(texts),
        "contrasort": lambda: embed_tokens(model, model.tokenize(texts)),
        "contrasort --quantize": lambda: embed_tokens(model, model.tokenize(texts), quantize=True),
    }
    rows = [
        {"method": method, "texts_per_second": len(texts) / seconds}
        for method, seconds in best_times(runs).items()
    ]
    return with_ratios(rows, "texts_per_second")


def augmenters(plan: Plan) -> Iterator[Row]:
    """Making both views of CLINC150's test texts, the loading of any models included."""
    for name, limit in _AUGMENTED.items():
        texts = load_texts(plan.data, "clinc150", 4 if plan.quick else limit)[0]
        with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, CONTRASORT_CACHE=cache):
            began = time.process_time()
            make_views(texts, name, rate=0.2, seed=0)
        yield {"method": name, "texts": len(texts), "cpu_seconds": time.process_time() - began}


def _cluster(source: Path, texts: list[str], truth: list[str], *flags: object) -> Row:
    """Its cost and score, and how often the saved model, in float32, gives the same cluster."""
    out = source.with_name("out")
    cost = timed_python(
        *CONTRASORT, "cluster", source, "--preset", "fast", "--out", out, "--overwrite", *flags
    )
    clusters = [int(cell) for cell in read_table(out / "assignments.csv").column("cluster")]
    row = cost | {"acc": clustering_scores(truth, clusters)["acc"], "clusters": len(set(clusters))}
    saved = [answer["cluster"] for answer in SCCLModel.from_pretrained(out / "model").predict(texts)]
    method = "contrasort --quantize" if "--quantize" in flags else "contrasort"
    return {"method": method, **row, "disagreeing_rows": int(np.not_equal(saved, clusters).sum())}


def beside_embedding(plan: Plan) -> list[Row]:
    """`cluster` on CLINC150 with the true count, beside only embedding it; whole processes, cold cache."""
    texts, truth = load_texts(plan.data, "clinc150", _QUICK_ROWS if plan.quick else None)
    with tempfile.TemporaryDirectory() as folder:
        source, count = write_texts(Path(folder) / "texts.csv", texts), len(set(truth))
        peer = timed_python("-c", _EMBED, source, DEFAULT_TEXT_ENCODER)
        ours = [_cluster(source, texts, truth, "--clusters", count, *flags) for flags in _FLAGS]
    return with_ratios([{"method": "sentence-transformers, embedding only", **peer}, *ours])


def _bertopic(source: Path, topics: Path, truth: list[str]) -> Row:
    cost = timed_python("-c", _BERTOPIC, source, DEFAULT_TEXT_ENCODER, topics)
    found = topics.read_text().split()
    scores = {"acc": clustering_scores(truth, found)["acc"], "clusters": len(set(found) - {"-1"})}
    return {"method": "BERTopic", **cost, **scores, "unassigned": found.count("-1") / len(found)}


def beside_bertopic(plan: Plan) -> list[Row]:
    """`cluster` on StackOverflow with no count given, beside BERTopic; whole processes, cold cache.

    Each has the faster of two turns, taken alternately.
    """
    texts, truth = load_texts(plan.data, "stackoverflow", _QUICK_ROWS if plan.quick else None)
    with tempfile.TemporaryDirectory() as folder:
        source, topics = write_texts(Path(folder) / "texts.csv", texts), Path(folder) / "topics.txt"
        # Its first start compiles code that later ones reuse.
        few = write_texts(Path(folder) / "few.csv", texts[:_WARM_UP_TEXTS])
        timed_python("-c", _BERTOPIC, few, DEFAULT_TEXT_ENCODER, topics)
        turns = [
            [_bertopic(source, topics, truth), *(_cluster(source, texts, truth, *flags) for flags in _FLAGS)]
            for _ in range(1 if plan.quick else 2)
        ]
    return with_ratios([min(runs, key=lambda run: run["seconds"]) for runs in zip(*turns, strict=True)])
