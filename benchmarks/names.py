"""How near the built-in names lie to the true classes' names, beside keywords."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from benchmarks import texts
from benchmarks.data import EVERYDAY
from benchmarks.plan import Plan
from benchmarks.results import Row
from contrasort import TextClusterer
from contrasort.algorithms.spelling import spell_out

_KEYWORDS = 3


def _names(plan: Plan, name: str, seed: int) -> Iterator[Row]:
    rows, truth = texts.load(plan, name)
    clusterer = TextClusterer(preset="fast", random_state=seed).fit(rows)
    members = [np.array(truth)[clusterer.labels_ == key] for key in range(clusterer.n_clusters_)]
    filled = [key for key, own in enumerate(members) if len(own)]
    classes = [spell_out(Counter(members[key]).most_common(1)[0][0].replace(" > ", " ")) for key in filled]
    names = [clusterer.cluster_names_[key] for key in filled]
    keywords = [", ".join(clusterer.keywords_[key][:_KEYWORDS]) for key in filled]
    true, *others = map(texts.unit_embeddings, (classes, names, keywords))
    by_name, by_keywords = (float((own * true).sum(axis=1).mean()) for own in others)
    phrases = float(np.mean([own != f"cluster {key}" for key, own in zip(filled, names, strict=True)]))
    found = {"clusters": len(filled), "one_phrase": phrases, "name": by_name, "keywords": by_keywords}
    yield {"dataset": name, "seed": seed, "names": names, **found}


def phrases(plan: Plan) -> Iterator[Row]:
    """The everyday sets' names, with the count found: their cosine with each cluster's commonest class."""
    for name in ["snips"] if plan.quick else EVERYDAY:
        for seed in plan.seeds:
            yield from plan.step(_names, name, seed)
