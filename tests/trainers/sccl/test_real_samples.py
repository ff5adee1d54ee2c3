import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from contrasort import TextClusterer
from contrasort.algorithms.metrics import clustering_scores
from contrasort.dataset_scripts import load_benchmark
from contrasort.files.tables import read_table
from contrasort.inference.text_embedding import embed_tokens


@pytest.mark.download
def test_a_few_hundred_tweets_keep_their_large_classes_whole(data_folder):
    rows = load_benchmark("tweet", data_dir=data_folder)["train"]
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:500].tolist()]
    clusterer = TextClusterer(len(set(rows["label"])), preset="fast").fit(rows["text"])
    assert clustering_scores(rows["label"], clusterer.labels_)["acc"] > 0.8  # Even sizes give about 0.73.


@pytest.mark.download
def test_fast_beats_kmeans_on_real_intents(data_folder):
    """A third of the intents, from the texts on. `test_regimes.py` has the embeddings of all 150."""
    table = read_table(data_folder / "clinc150" / "test.csv")
    texts, intents = np.array(table.column("text")), np.array(table.column("intent"))
    kept = np.isin(intents, np.unique(intents)[::3])
    texts, intents = texts[kept].tolist(), intents[kept]
    clusterer = TextClusterer(50, preset="fast").fit(texts)
    model = clusterer.model_  # `fast` leaves the encoder as it was.
    vectors = normalize(embed_tokens(model, model.tokenize(texts), cache=True))
    kmeans = clustering_scores(intents, KMeans(50, n_init=3, random_state=0).fit_predict(vectors))["acc"]
    assert clustering_scores(intents, clusterer.labels_)["acc"] >= max(0.87, kmeans + 0.03)
