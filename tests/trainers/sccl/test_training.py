import json

import numpy as np
import pytest
import torch

from contrasort import SCCLModel, TextClusterer
from contrasort.algorithms.geometry import silhouette, unit
from contrasort.algorithms.metrics import clustering_scores
from contrasort.files.tables import read_table
from contrasort.trainers import train_sccl
from contrasort.trainers.clustering.result import UNTRAINED_ROW
from contrasort.trainers.launch import example
from contrasort.trainers.sccl.recipe import fit_sccl
from contrasort.trainers.sccl.settings import SCCLSettings
from support.tiny import topic_texts


def run(encoder, *, texts=None, training=None, **settings):
    defaults = {"preset": "paper", "num_clusters": 4, "augmentation": "deletion", "head_rate_multiplier": 1}
    training = {"max_steps": 4, "per_device_train_batch_size": 32, "logging_steps": 2, **(training or {})}
    return fit_sccl(
        texts or topic_texts()[0], SCCLSettings(encoder=encoder, training=training, **defaults | settings)
    )


def separation(result, embeddings, topics):
    return silhouette(unit(embeddings[result.inputs.item_of_row]), np.unique(topics, return_inverse=True)[1])


def test_training_draws_a_random_encoders_topics_apart(text_encoder):
    result, topics = (
        run(text_encoder, training={"max_steps": 60, "learning_rate": 2e-3}, keep_trained=True),
        topic_texts()[1],
    )
    assert result.log.history[-1]["instance_loss"] < result.log.history[0]["instance_loss"] - 0.5
    assert separation(result, result.embeddings, topics) > 1.5 * separation(result, result.untrained, topics)
    assert [answer["cluster"] for answer in result.model.predict(topic_texts()[0])] == list(
        result.clusters[result.inputs.item_of_row]
    )


def test_a_run_that_destroys_the_clusters_is_undone_with_a_warning(text_encoder):
    clustering = run(text_encoder, training={"max_steps": 10, "learning_rate": 1.0})
    assert any("undone" in note for note in clustering.log.notes)
    assert clustering.model.config.training_run["losses"] == []
    assert clustering_scores(clustering.log.answers[UNTRAINED_ROW], clustering.clusters)["acc"] == 1


@pytest.mark.parametrize(
    ("objective", "phases"),
    [
        ("instance", [{"instance_loss"}] * 2),
        ("clustering", [{"clustering_loss"}] * 2),
        ("sequential", [{"instance_loss"}, {"clustering_loss"}]),
        ("joint", [{"instance_loss", "clustering_loss"}] * 2),
    ],
)
def test_each_ablation_logs_its_own_terms_and_reloads(text_encoder, tmp_path, objective, phases):
    clustering = run(text_encoder, config={"objective": objective}, keep_trained=True)
    assert [set(row) - {"step", "loss"} for row in clustering.log.history] == phases
    assert [row["step"] for row in clustering.log.history] == [2, 4]
    clustering.model.save_pretrained(tmp_path)
    torch.testing.assert_close(
        SCCLModel.from_pretrained(tmp_path).state_dict(), clustering.model.state_dict()
    )


def test_the_paper_head_answers_by_the_nearest_stored_centroid(text_encoder):
    clustering = run(text_encoder, augmentation="dropout", keep_trained=True)
    distances = torch.cdist(torch.from_numpy(clustering.embeddings), clustering.model.centroids.detach())
    assert distances.argmin(1).tolist() == list(clustering.clusters)
    assert clustering.model.config.clustering_weight == 0.5


def test_full_starts_from_fast_and_stops_when_assignments_are_stable(text_encoder):
    training = {
        "max_steps": 1000,
        "per_device_train_batch_size": 4,
        "learning_rate": 1e-7,
        "logging_steps": 50,
    }
    result = run(text_encoder, preset="full", training=training, stable_share=0.002)
    assert result.log.history[-1]["step"] == 200
    assert clustering_scores(topic_texts()[1], result.clusters[result.inputs.item_of_row])["acc"] > 0.95


def test_the_script_takes_yaml_under_flags_and_every_checkpoint_predicts(text_encoder, tmp_path, capsys):
    settings = tmp_path / "run.yaml"
    settings.write_text(
        f"encoder: {text_encoder}\nalpha: 10\nlearning_rate: 1e-4\nmax_steps: 50\nsave_steps: 2\n"
    )
    arguments = [str(settings), "--max_steps", "4", "--keep_trained", "--output_dir", str(tmp_path / "out")]
    assert train_sccl.main(arguments) == 0
    output = capsys.readouterr()
    assert output.out == ""
    assert f"{UNTRAINED_ROW}: ACC" in output.err
    config = json.loads((tmp_path / "out" / "config.json").read_text())
    stage = config["training_run"]["settings"]["fine-tuning (joint)"]
    assert (config["alpha"], stage["steps"], stage["learning_rate"]) == (10, 4, 1e-4)
    texts = read_table(example("tickets.csv")).column("text")
    for folder in ("checkpoint-2", "checkpoint-4", "."):
        assert len(set(TextClusterer.from_pretrained(tmp_path / "out" / folder).predict(texts))) > 1
    assert train_sccl.main(arguments) == 2
    assert "in use" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--objective", "both"], "objective must be one of"),
        (["--augmentation", "synonyms"], "synonyms"),
        (["--chunk_size", "0"], "chunk_size"),
        (["absent.yaml"], "Cannot read settings"),
    ],
)
def test_the_script_refuses_bad_settings_and_leaves_nothing(text_encoder, tmp_path, capsys, flags, message):
    assert train_sccl.main([*flags, "--encoder", text_encoder, "--output_dir", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.download
def test_fine_tuning_minilm_draws_the_sample_topics_apart():
    table = read_table(example("tickets.csv"))
    result = run(
        "sentence-transformers/all-MiniLM-L6-v2",
        texts=table.column("text"),
        num_clusters=8,
        head_rate_multiplier=20,
        config={"alpha": 10.0},
        training={"max_steps": 20, "learning_rate": 5e-5, "per_device_train_batch_size": 24},
    )
    topics = table.column("topic")
    assert result.model.config.training_run["losses"]
    assert separation(result, result.embeddings, topics) > 1.2 * separation(result, result.untrained, topics)
    assert clustering_scores(topics, result.clusters[result.inputs.item_of_row])["acc"] > 0.9
