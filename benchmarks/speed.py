"""Speed and memory on short texts, each beside a peer in the same run. Run it on an idle machine."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.data import load_texts
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.timing import CONTRASORT, timed_python, with_ratios, write_texts
from contrasort import SCCLModel, TextClusterer
from contrasort.dataset_scripts.tables import read_table
from contrasort.trainers.embedding import embed_rows
from contrasort.trainers.encoders import DEFAULT_TEXT_ENCODER, load_text_model
from contrasort.trainers.metrics import clustering_scores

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
_TIMED_TEXTS = 5000
_WARM_UP_TEXTS = _QUICK_ROWS = 300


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


def embedding(plan: Plan) -> list[Row]:
    """Embedding StackOverflow titles, tokenising included; the best of two turns."""
    from sentence_transformers import SentenceTransformer

    texts = list(
        dict.fromkeys(load_texts(plan.data, "stackoverflow", _QUICK_ROWS if plan.quick else None)[0])
    )[:_TIMED_TEXTS]
    peer, model = SentenceTransformer(DEFAULT_TEXT_ENCODER), load_text_model(SCCLModel, DEFAULT_TEXT_ENCODER)
    runs: dict[str, Callable[[], object]] = {
        "sentence-transformers": lambda: peer.encode(texts),
        "contrasort": lambda: embed_rows(model, model.tokenize(texts)),
        "contrasort --quantize": lambda: embed_rows(model, model.tokenize(texts), quantize=True),
    }
    best = dict.fromkeys(runs, np.inf)
    for _ in range(2):
        for method, run in runs.items():
            began = time.perf_counter()
            run()
            best[method] = min(best[method], time.perf_counter() - began)
    rows = [{"method": method, "texts_per_second": len(texts) / seconds} for method, seconds in best.items()]
    return with_ratios(rows, "texts_per_second")


def _cluster(source: Path, truth: list[str], *flags: object) -> tuple[Row, list[int]]:
    out = source.with_name("out")
    cost = timed_python(
        *CONTRASORT, "cluster", source, "--preset", "fast", "--out", out, "--overwrite", *flags
    )
    clusters = [int(cell) for cell in read_table(out / "assignments.csv").column("cluster")]
    return cost | {"acc": clustering_scores(truth, clusters)["acc"], "clusters": len(set(clusters))}, clusters


def beside_embedding(plan: Plan) -> list[Row]:
    """`cluster` on CLINC150 with the true count, beside only embedding it; whole processes, cold cache."""
    texts, truth = load_texts(plan.data, "clinc150", _QUICK_ROWS if plan.quick else None)
    with tempfile.TemporaryDirectory() as folder:
        source, count = write_texts(Path(folder) / "texts.csv", texts), len(set(truth))
        peer = timed_python("-c", _EMBED, source, DEFAULT_TEXT_ENCODER)
        exact, _ = _cluster(source, truth, "--clusters", count)
        quantized, clusters = _cluster(source, truth, "--clusters", count, "--quantize")
        saved = TextClusterer.from_pretrained(Path(folder) / "out").predict(texts)
    return with_ratios(
        [
            {"method": "sentence-transformers, embedding only", **peer},
            {"method": "contrasort", **exact},
            {"method": "contrasort --quantize", **quantized, "agreement": float(np.mean(saved == clusters))},
        ]
    )


def beside_bertopic(plan: Plan) -> Iterator[Row]:
    """`cluster` on StackOverflow with no count given, beside BERTopic; whole processes, cold cache."""
    texts, truth = load_texts(plan.data, "stackoverflow", _QUICK_ROWS if plan.quick else None)
    with tempfile.TemporaryDirectory() as folder:
        source, topics = write_texts(Path(folder) / "texts.csv", texts), Path(folder) / "topics.txt"
        # Its first start compiles code that later ones reuse.
        few = write_texts(Path(folder) / "few.csv", texts[:_WARM_UP_TEXTS])
        timed_python("-c", _BERTOPIC, few, DEFAULT_TEXT_ENCODER, topics)
        peer = timed_python("-c", _BERTOPIC, source, DEFAULT_TEXT_ENCODER, topics)
        found = topics.read_text().split()
        peer |= {"acc": clustering_scores(truth, found)["acc"], "clusters": len(set(found) - {"-1"})}
        yield from with_ratios(
            [
                {"method": "BERTopic", **peer, "unassigned": found.count("-1") / len(found)},
                {"method": "contrasort", **_cluster(source, truth)[0]},
                {"method": "contrasort --quantize", **_cluster(source, truth, "--quantize")[0]},
            ]
        )
