import numpy as np
import pytest
import torch

from contrasort import ImageClusterer, InputError, TextClusterer
from contrasort.algorithms.geometry import unit
from contrasort.trainers.clustering.result import TrainingLog
from contrasort.trainers.clustering.stages import Trained
from support.tiny import topic_texts
from support.tiny_images import coloured_images

TEXTS, TOPICS = topic_texts()
ROW = TOPICS.index("fruit")


@pytest.fixture(scope="module")
def fitted(text_encoder):
    return TextClusterer(4, encoder=text_encoder, training_args={"max_steps": 20}).fit(TEXTS)


@pytest.fixture
def corrected(fitted):
    sky = int(fitted.labels_[TOPICS.index("sky")])
    return fitted.copy().edit(move={ROW: sky}, rename={sky: "Weather"})


def nearness(clusterer):
    """The corrected row's centred cosine with the rows of the cluster that it was put in."""
    vectors = unit(clusterer._result.embeddings)[clusterer._result.inputs.item_of_row]
    vectors = unit(vectors - vectors.mean(axis=0))
    return (vectors[np.array(TOPICS) == "sky"] @ vectors[ROW]).mean()


def test_a_corrected_row_is_drawn_to_its_cluster_and_ids_names_and_corrections_stay(corrected, tmp_path):
    tuned = corrected.copy().fine_tune()
    tuned.save_pretrained(tmp_path)
    saved = TextClusterer.from_pretrained(tmp_path)

    assert nearness(tuned) > nearness(corrected) + 0.3
    assert saved.cluster_names_ == corrected.cluster_names_
    assert saved.predict(TEXTS).tolist() == tuned.labels_.tolist()
    assert tuned.labels_[ROW] == corrected.labels_[ROW] and np.mean(tuned.labels_ == corrected.labels_) > 0.9
    assert saved.model_.config.num_corrections == 1
    assert saved.model_.config.training_run["losses"] == ["supervised loss, fine-tuning the encoder"]
    assert corrected.model_.config.training_run["losses"] == []


def test_a_harmful_run_leaves_the_model_as_it_was(corrected, monkeypatch):
    def ruin(model, _):
        for parameter in model.encoder.parameters():
            parameter.data.add_(1)
        noise = np.random.default_rng(0).normal(size=corrected._result.embeddings.shape)
        return Trained(noise.astype(np.float32), TrainingLog())

    monkeypatch.setattr(TextClusterer, "_training", lambda *_, **__: ruin)
    weights = {name: tensor.clone() for name, tensor in corrected.model_.state_dict().items()}
    corrected.fine_tune()

    assert corrected.changes_ == ["Fine-tuning was undone, so the clusters are as they were."]
    torch.testing.assert_close(corrected.model_.state_dict(), weights)


def test_what_would_be_forgotten_is_refused(fitted, corrected):
    with pytest.raises(InputError, match="No row has been corrected"):
        fitted.copy().fine_tune()
    with pytest.raises(InputError, match="1 of the model's corrected rows is not among these"):
        corrected.fine_tune([text for text in TEXTS if text != TEXTS[ROW]])
    with pytest.raises(InputError, match="has none of these rows"):
        corrected.fine_tune([text for text, topic in zip(TEXTS, TOPICS, strict=True) if topic != "tools"])


def test_images_with_a_copy_and_an_unreadable_one_are_fine_tuned_too(image_encoder):
    images = coloured_images()[0]
    images = [b"junk", images[-1], *images]
    training = {"max_steps": 20, "learning_rate": 1e-3}
    clusterer = ImageClusterer(3, encoder=image_encoder, training_args=training).fit(images)
    before = clusterer.edit(move={2: int(clusterer.labels_[-1])}).labels_
    clusterer.fine_tune()

    assert clusterer.changes_[0].startswith("Fine-tuned")
    assert clusterer.labels_.tolist() == clusterer.predict(images).tolist()
    assert clusterer.labels_[:3].tolist() == before[:3].tolist()
