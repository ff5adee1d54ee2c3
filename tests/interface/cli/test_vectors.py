"""Users' own vectors, in Python and on the command line."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import torch

from contrasort import HierarchicalClassifier, InputError, TextClusterer
from contrasort.algorithms.metrics import clustering_scores
from contrasort.cli import main
from support.isolated import run_without_contrasort
from support.tiny import TOPICS, topic_texts

TEXTS, TRUTH = topic_texts(20)
CENTRES = dict(zip(TOPICS, np.random.default_rng(0).normal(size=(4, 12)), strict=True))


def vectors_of(topics, seed=1):
    noise = np.random.default_rng(seed).normal(scale=0.2, size=(len(topics), 12))
    return (np.stack([CENTRES[topic] for topic in topics]) + noise).astype(np.float32)


VECTORS = vectors_of(TRUTH)


@pytest.fixture(scope="module")
def clusterer():
    return TextClusterer(4).fit(VECTORS)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame({"text": TEXTS, "topic": TRUTH})
    rows.to_csv("rows.csv", index=False)
    np.save("own.npy", VECTORS)
    rows.assign(own=list(VECTORS)).to_parquet("rows.parquet")
    rows.assign(own=list(VECTORS)).to_csv("printed.csv", index=False)
    rows.assign(own=[json.dumps(row) for row in VECTORS.tolist()])[["own"]].to_csv("bare.csv", index=False)
    return tmp_path


def sheet(path):
    return pd.read_csv(path, encoding="utf-8-sig", keep_default_na=False)


@pytest.mark.parametrize(
    "form",
    [np.float64, torch.from_numpy, pd.DataFrame, np.ndarray.tolist, lambda rows: pd.Series(list(rows))],
)
def test_every_form_of_matrix_gives_the_same_clusters(clusterer, form):
    assert clustering_scores(TRUTH, clusterer.labels_)["acc"] == 1
    assert (TextClusterer(4).fit_predict(form(VECTORS)) == clusterer.labels_).all()
    assert (clusterer.predict(form(VECTORS)) == clusterer.labels_).all()


def test_texts_name_the_clusters_and_never_decide_them(clusterer):
    named = TextClusterer(4).fit(TEXTS, vectors=VECTORS)
    for topic, label in zip(TRUTH, named.labels_, strict=True):
        assert set(named.cluster_names_[label].replace(",", "").split()) <= set(TOPICS[topic])
    alike = TextClusterer(4).fit(["same", ""] * 40, vectors=VECTORS)
    assert (alike.labels_ == clusterer.labels_).all()
    assert (pickle.loads(pickle.dumps(alike)).edit(split=[0]).labels_ == 4).any()
    assert clusterer.cluster_names_ == [f"cluster {number}" for number in range(4)]


def test_saved_models_predict_from_vectors_without_contrasort(clusterer, tmp_path):
    clusterer.save_pretrained(tmp_path / "clusters")
    HierarchicalClassifier().fit(VECTORS, TRUTH).save_pretrained(tmp_path / "labels")
    code = f"""
import json, numpy
from transformers import AutoModel, pipeline
rows = numpy.array({vectors_of(TRUTH[:6], seed=2).tolist()})
rows[5] = numpy.nan
sort = pipeline(model="clusters", trust_remote_code=True)
labels = AutoModel.from_pretrained("labels", trust_remote_code=True).predict(rows)
print(json.dumps([[answer["cluster"] for answer in (*sort(rows), sort(rows[0]))], labels]))
"""
    clusters, labels = run_without_contrasort(code, tmp_path)
    assert clusters == [*clusterer.labels_[:5], -1, clusterer.labels_[0]]
    assert [answer["label"] for answer in labels] == [*TRUTH[:5], ""]


def test_a_few_answers_teach_the_rest():
    classifier = HierarchicalClassifier()
    asked = classifier.ask(VECTORS, rows=8)["ask"]
    labels = [topic if place else None for topic, place in zip(TRUTH, asked, strict=True)]
    assert classifier.fit(TEXTS, labels, vectors=VECTORS).predict(vectors_of(TRUTH, 3)).tolist() == TRUTH


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda own: own.predict(TEXTS), "sorts vectors of 12 numbers, but was given texts"),
        (lambda own: own.model_.predict(VECTORS[:, :5]), "was given vectors of 5"),
        (lambda own: TextClusterer().fit(TEXTS[:9], vectors=VECTORS), "9 texts and 80 vectors"),
        (lambda own: TextClusterer().fit([[1.0, 2.0], [1.0, 2.0, 3.0]]), "item 1 has 3 numbers"),
        (
            lambda own: TextClusterer().fit([[1.0, 2.0], [1.0, np.nan]]),
            "item 1 is not a list of several finite",
        ),
        (lambda own: TextClusterer(preset="full").fit(VECTORS), "vectors have none"),
        (lambda own: TextClusterer(encoder="any").fit(VECTORS), "take the encoder's place"),
        (lambda own: TextClusterer().fit(VECTORS, names=["fruit"]), "its name says nothing"),
        (lambda own: HierarchicalClassifier(["a", "b"]).fit(VECTORS), "names say nothing"),
    ],
)
def test_mistakes_in_python(clusterer, call, message):
    with pytest.raises(InputError, match=message):
        call(clusterer)


@pytest.mark.parametrize(
    "given",
    [
        "rows.csv --vectors own.npy",
        "own.npy",
        "rows.parquet --vectors own",
        "printed.csv --vectors own",
        "bare.csv --vectors own",
    ],
)
def test_files_and_columns_are_clustered_corrected_and_predicted(files, clusterer, given):
    assert main(f"cluster {given} --clusters 4 --out out".split()) == 0
    written = sheet("out/assignments.csv")
    assert written["cluster"].tolist() == clusterer.labels_.tolist()
    assert main(f"predict out {given.removesuffix(' --vectors own')} --out again.csv".split()) == 0
    assert sheet("again.csv").equals(written.drop(columns=["your_answer", "row_id"]))

    written.loc[0, "cluster"] = (written.loc[0, "cluster"] + 1) % 4
    written[::-1].to_csv("out/assignments.csv", index=False)
    assert main(["edit", "out", "--out", "edited"]) == 0
    assert sheet("edited/assignments.csv")["cluster"].iloc[-1] == written.loc[0, "cluster"]
    assert main(f"update edited {given} --out updated".split()) == 0
    assert sheet("updated/assignments.csv").loc[0, "cluster"] == written.loc[0, "cluster"]


def test_a_taxonomy_is_trained_and_reopened(files, monkeypatch):
    assert main(["train", "rows.csv", "--vectors", "own.npy", "--labels", "topic", "--out", "out"]) == 0
    np.save("new.npy", vectors_of(TRUTH, seed=4))
    monkeypatch.setattr("contrasort.cli.predict._BLOCK_ROWS", 30)
    assert main(["predict", "out", "rows.csv", "--vectors", "new.npy", "--out", "new.csv"]) == 0
    assert sheet("new.csv")["label"].tolist() == sheet("out/assignments.csv")["label"].tolist() == TRUTH
    rows = sheet("out/assignments.csv")
    rows.assign(your_answer=["odd one", *rows["your_answer"][1:]]).to_csv("out/assignments.csv", index=False)
    assert main(["edit", "out"]) == 0
    assert sheet("out/assignments.csv")["label"][0] == "odd one"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("cluster rows.csv --vectors few.npy", "3 vectors, and rows.csv has 80 rows"),
        ("cluster rows.csv --vectors absent.npy", "does not exist"),
        ("cluster rows.csv --vectors pickled.npy", "holds no plain array"),
        ("cluster rows.csv --vectors topic", "line 2 of rows.csv ('topic') is not a list of numbers"),
        ("cluster rows.csv --vectors absent", "No column"),
        ("predict vectors rows.csv", "Give them with --vectors"),
        ("predict texts own.npy", "has its own encoder"),
    ],
)
def test_mistakes_on_the_command_line(files, clusterer, fitted, capsys, command, message):
    np.save("few.npy", VECTORS[:3])
    np.save("pickled.npy", np.array([{}], object))
    clusterer.save_pretrained("vectors")
    fitted[0].save_pretrained("texts")
    assert main([*command.split(), "--out", "out.csv"]) == 2
    assert message in capsys.readouterr().err
