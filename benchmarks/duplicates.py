"""Planted copies of complaints and photos: `--duplicates`, beside exact matching and a cosine threshold."""

import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from benchmarks.data import load_images, load_texts
from benchmarks.plan import Plan
from benchmarks.results import Row
from contrasort.algorithms.geometry import unit
from contrasort.files.images import as_images
from contrasort.inference.image_embedding import distinct_images
from contrasort.modeling.image_decoding import decode_image
from contrasort.steering.duplicates import find_duplicates
from contrasort.trainers.cc.recipe import fit_cc
from contrasort.trainers.cc.settings import CCSettings
from contrasort.trainers.clustering.result import Clustering
from contrasort.trainers.sccl.recipe import fit_sccl
from contrasort.trainers.sccl.settings import SCCLSettings

_LEAST_WORDS = 30
_PHOTOS = 240
_ROWS_PER_COPY = 4


def _changed(text: str, vocabulary: Sequence[str], rng: np.random.Generator) -> str:
    """With another number, in half of the texts that have one; or else with another word."""
    words = text.split()
    numbers = [place for place, word in enumerate(words) if re.search(r"\d", word)]
    if numbers and rng.random() < 0.5:
        place = rng.choice(numbers)
        words[place] = re.sub(
            r"\d+", lambda old: str(int(old[0]) + rng.integers(1, 900)), words[place], count=1
        )
    else:
        place = rng.integers(len(words))
        drawn = (vocabulary[index] for index in rng.integers(len(vocabulary), size=20))
        words[place] = next(word for word in drawn if word.lower() != words[place].lower())
    return " ".join(words)


def _recompressed(item: Any, rng: np.random.Generator) -> bytes:
    """At 25 to 100% of the size, by any of four filters, as a JPEG of quality 30 to 90."""
    image, scale, file = decode_image(item), rng.uniform(0.25, 1), io.BytesIO()
    size = round(scale * image.width), round(scale * image.height)
    image.resize(size, int(rng.integers(4))).save(file, "JPEG", quality=int(rng.integers(30, 91)))
    return file.getvalue()


def _planted(plan: Plan, name: str, seed: int) -> tuple[Clustering, np.ndarray]:
    """A fit of distinct rows followed by copies of some, and the row that each was made from."""
    rng = np.random.default_rng(seed)
    settings: dict[str, Any] = {"preset": "fast", "num_clusters": 5, "seed": seed}
    if name == "cfpb":
        texts = list(dict.fromkeys(load_texts(plan.data, name, 40 if plan.quick else None)[0]))
        long = [row for row, text in enumerate(texts) if len(text.split()) >= _LEAST_WORDS]
        copied, words = rng.permutation(long)[: len(texts) // _ROWS_PER_COPY], " ".join(texts).split()
        copies = [_changed(texts[row], words, rng) for row in copied]
        return fit_sccl(texts + copies, SCCLSettings(**settings)), np.append(range(len(texts)), copied)
    photos = list(distinct_images(load_images(plan.data, name, 16 if plan.quick else _PHOTOS)[0]).images)
    copied = rng.permutation(len(photos))[: len(photos) // _ROWS_PER_COPY]
    given = as_images(photos + [_recompressed(photos[row], rng) for row in copied])
    return fit_cc(given, CCSettings(**settings)), np.append(range(len(photos)), copied)


def _scores(found: np.ndarray, source: np.ndarray) -> Row:
    """A mark is right only on a planted copy that points to its source, or to what that in turn copies."""
    marked, planted = found >= 0, source != np.arange(len(source))
    right = int((planted & marked & ((found == source) | (found == found[source]))).sum())
    return {
        "planted": int(planted.sum()),
        "precision": right / max(int(marked.sum()), 1),
        "recall": right / int(planted.sum()),
        "unplanted_marked": int((marked & ~planted).sum()),
    }


def _measure(plan: Plan, name: str, seed: int) -> Iterator[Row]:
    result, source = _planted(plan, name, seed)
    items = result.inputs.item_of_row
    vectors = unit(result.embeddings)[items]
    cosines = np.where(np.tri(len(items), k=-1, dtype=bool), vectors @ vectors.T, -1)
    nearest, closeness = cosines.argmax(axis=1), cosines.max(axis=1)
    by_threshold = [_scores(np.where(closeness >= least, nearest, -1), source) for least in closeness[1:]]
    firsts = np.unique(items, return_index=True)[1][items]
    methods = {
        "contrasort": _scores(find_duplicates(result), source),
        "Best cosine threshold": max(by_threshold, key=lambda own: min(own["precision"], own["recall"])),
        "Exact match": _scores(np.where(firsts < np.arange(len(items)), firsts, -1), source),
    }
    for method, scores in methods.items():
        yield {"dataset": name, "method": method, "seed": seed, **scores}


def planted(plan: Plan) -> Iterator[Row]:
    """Complaints with a changed word or number, and resized, recompressed photos, among their originals."""
    for name in ("cfpb", "flowers", "clothing")[: 2 if plan.quick else None]:
        for seed in plan.seeds:
            yield from plan.step(_measure, name, seed)
