import numpy as np
import pytest

from contrasort import TextClusterer
from contrasort.algorithms.metrics import clustering_scores
from contrasort.dataset_scripts import load_benchmark


@pytest.mark.download
def test_a_few_hundred_tweets_keep_their_large_classes_whole(data_folder):
    rows = load_benchmark("tweet", data_dir=data_folder)["train"]
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:500].tolist()]
    clusterer = TextClusterer(len(set(rows["label"])), preset="fast").fit(rows["text"])
    assert clustering_scores(rows["label"], clusterer.labels_)["acc"] > 0.8  # Even sizes give about 0.73.
