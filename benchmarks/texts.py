"""Short-text clustering, beside k-means on the same encoder, BERTopic and the paper's figures."""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks.data import EVERYDAY, OTHER_LANGUAGES, load_level, load_texts
from benchmarks.plan import Plan
from benchmarks.results import Row
from contrasort import SCCLModel
from contrasort.algorithms.geometry import unit
from contrasort.algorithms.metrics import clustering_scores
from contrasort.inference.encoders import DEFAULT_TEXT_ENCODER, load_text_model
from contrasort.inference.text_embedding import embed_tokens
from contrasort.model_cards import MODEL_ROW
from contrasort.trainers.clustering.result import Clustering
from contrasort.trainers.clustering.scoring import score_clustering
from contrasort.trainers.sccl.recipe import fit_sccl
from contrasort.trainers.sccl.settings import SCCLSettings

EIGHT = (
    "agnews",
    "searchsnippets",
    "stackoverflow",
    "biomedical",
    "googlenews-ts",
    "googlenews-t",
    "googlenews-s",
    "tweet",
)
# Sets that the constants were not tuned on: a set, the level of its labels, and how many rows.
_UNTUNED = (
    ("wos", 1, 3000),
    ("wos", 2, 3000),
    ("wos", 1, 200),
    ("amazon", 1, 7000),
    ("amazon", 2, 7000),
    ("amazon", 1, 500),
    ("amazon", 2, 2000),
    ("reuters21578", 1, 2000),
    ("reuters21578", 2, 7000),
)
_ENCODERS = (
    DEFAULT_TEXT_ENCODER,
    "sentence-transformers/all-MiniLM-L12-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "intfloat/e5-small-v2",
)
_ENCODER_SETS = {"agnews": 600, "stackoverflow": 1000, "tweet": None, "clinc150": 2250}
QUICK_ROWS = 120
_TIMED_TEXTS = 200


def scored(result: Clustering, truth: list[str], **facts: object) -> Iterator[Row]:
    """Rows for the model, its stages, and k-means on the untrained encoder."""
    run, count = result.model.config.training_run, result.model.config.num_clusters
    for name, values in score_clustering(result, truth).items():
        method = f"contrasort {run['preset']}" if name == MODEL_ROW else name
        yield {**facts, "method": method, "seed": run["seed"], "clusters": count, **values}


def load(plan: Plan, name: str) -> tuple[list[str], list[str]]:
    return load_texts(plan.data, name, QUICK_ROWS if plan.quick else None)


def unit_embeddings(texts: list[str]) -> np.ndarray:
    encoder = load_text_model(SCCLModel, DEFAULT_TEXT_ENCODER)
    return unit(embed_tokens(encoder, encoder.tokenize(texts), cache=True))


def _names(plan: Plan) -> list[str]:
    return ["tweet"] if plan.quick else [*EIGHT, "clinc150"]


def run_fast(plan: Plan, name: str, given: bool, seed: int) -> Iterator[Row]:
    texts, truth = load(plan, name)
    settings = SCCLSettings(preset="fast", num_clusters=len(set(truth)) if given else None, seed=seed)
    return scored(fit_sccl(texts, settings), truth, dataset=name)


def count_given(plan: Plan) -> list[Row]:
    """Short texts, `fast`, with the true number of clusters."""
    return [
        row for name in _names(plan) for seed in plan.seeds for row in plan.step(run_fast, name, True, seed)
    ]


def count_found(plan: Plan) -> list[Row]:
    """Short texts, `fast`, finding the number of clusters."""
    return [
        row for name in _names(plan) for seed in plan.seeds for row in plan.step(run_fast, name, False, seed)
    ]


def run_bertopic(plan: Plan, name: str, seed: int) -> Iterator[Row]:
    from bertopic import BERTopic
    from bertopic.dimensionality import BaseDimensionalityReduction
    from sklearn.cluster import KMeans

    texts, truth = load(plan, name)
    embeddings = unit_embeddings(texts)
    default = BERTopic()
    default.umap_model.random_state = seed
    found = default.fit_transform(texts, embeddings)[0]
    # Its documented way to a given count, on the reduction that it has just made.
    counted = BERTopic(
        umap_model=BaseDimensionalityReduction(),
        hdbscan_model=KMeans(len(set(truth)), n_init=10, random_state=seed),
    )
    given = counted.fit_transform(texts, default.umap_model.embedding_)[0]
    for case, topics in (("count found", found), ("count given", given)):
        facts = {"dataset": name, "case": case, "method": "BERTopic", "seed": seed}
        counts = {"clusters": len(set(topics) - {-1}), "unassigned": topics.count(-1) / len(topics)}
        yield facts | counts | clustering_scores(truth, topics)


def bertopic(plan: Plan) -> list[Row]:
    """BERTopic on the same embeddings: with its defaults, and with k-means for the true count."""
    return [
        row for seed in plan.seeds for name in _names(plan) for row in plan.step(run_bertopic, name, seed)
    ]


def _untuned(plan: Plan, name: str, level: int, size: int, seed: int) -> Iterator[Row]:
    texts, truth = load_level(plan.data, name, level, size)
    result = fit_sccl(texts, SCCLSettings(preset="fast", num_clusters=len(set(truth)), seed=seed))
    return scored(result, truth, dataset=f"{name}, level {level}, {len(texts):,} rows")


def untuned(plan: Plan) -> list[Row]:
    """Texts that the constants were not tuned on, with the true number of clusters."""
    sets = [("amazon", 1, 30)] if plan.quick else _UNTUNED
    return [row for which in sets for seed in plan.seeds for row in plan.step(_untuned, *which, seed)]


def _full(plan: Plan, name: str, seed: int) -> Iterator[Row]:
    texts, truth = load(plan, name)
    training = {"max_steps": 1, "per_device_train_batch_size": 8} if plan.quick else {}
    settings = SCCLSettings(preset="full", num_clusters=len(set(truth)), seed=seed, training=training)
    return scored(fit_sccl(texts, settings), truth, dataset=name)


def full(plan: Plan) -> list[Row]:
    """Short texts, `full` beside its `fast` start."""
    names = ["snips"] if plan.quick else [*EVERYDAY, *OTHER_LANGUAGES]
    return [row for seed in plan.seeds for name in names for row in plan.step(_full, name, seed)]


def _encoder(plan: Plan, encoder: str, seeds: list[int]) -> Iterator[Row]:
    for name, size in {"tweet": QUICK_ROWS}.items() if plan.quick else _ENCODER_SETS.items():
        texts, truth = load_texts(plan.data, name, size)
        for seed in seeds:
            settings = SCCLSettings(preset="fast", encoder=encoder, num_clusters=len(set(truth)), seed=seed)
            yield from scored(fit_sccl(texts, settings), truth, dataset=name, case=encoder)
    model = load_text_model(SCCLModel, encoder)
    rows, began = model.tokenize(texts[:_TIMED_TEXTS]), time.process_time()
    embed_tokens(model, rows)
    yield {"case": encoder, "cpu_seconds": time.process_time() - began}


def encoders(plan: Plan) -> list[Row]:
    """`fast` with other encoders, on samples of four sets, and what each encoder costs."""
    names = _ENCODERS[:1] if plan.quick else _ENCODERS
    return [row for encoder in names for row in plan.step(_encoder, encoder, list(plan.seeds))]
