import json

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file

from contrasort.algorithms.metrics import clustering_scores
from contrasort.modeling.modeling_cc import ContrastiveClusteringModel
from contrasort.trainers.cc.recipe import fit_cc
from contrasort.trainers.cc.settings import CCSettings
from contrasort.trainers.clustering.result import UNTRAINED_ROW
from contrasort.trainers.train_cc import main
from support.tiny_images import TINY_RESNET, coloured_images, save_image_folder

GENTLE = {"jitter_probability": 0.0, "grey_probability": 0.0}
TINY_FLAGS = [f"--{name}={value}" for name, value in TINY_RESNET.items()]


def paper(images, *, config=(), steps=4, count=3, **training):
    training = {"max_steps": steps, "learning_rate": 5e-3, "logging_steps": 1, **training}
    return fit_cc(
        images,
        CCSettings(preset="paper", num_clusters=count, config=TINY_RESNET | dict(config), training=training),
    )


def clusters_by(model, images):
    return [answer["cluster"] for answer in model.predict(images)]


def stripes(count=48):
    """Upright or level stripes under random colours, which hide them from an untrained network."""
    rng, images = np.random.default_rng(0), []
    for number in range(count):
        wave = np.tile(np.sin(np.arange(16) * rng.uniform(1.2, 1.8) + rng.uniform(0, 6)), (16, 1))
        pixels = rng.uniform(50, 205, 3) + 45 * (wave if number % 2 else wave.T)[:, :, None]
        images.append(Image.fromarray(pixels.astype(np.uint8)))
    return images, [number % 2 for number in range(count)]


def test_training_from_scratch_learns_what_the_untrained_network_misses():
    images, labels = stripes()
    clustering = paper(
        images, config={"crop_scale": 0.6, "jitter_strength": 0.5, "resnet_width": 8}, steps=50, count=2
    )
    model = clustering.model
    with torch.no_grad():
        pixels = torch.stack([model.preprocess(image) for image in images])
        assignments = model.cluster_projector(model.embed(pixels)).softmax(1)

    assert clustering_scores(labels, clustering.log.answers[UNTRAINED_ROW])["acc"] < 0.75
    assert clustering_scores(labels, clustering.clusters)["acc"] > 0.95
    assert clustering.clusters.tolist() == assignments.argmax(1).tolist() == clusters_by(model, images)
    lowered = assignments.amax(1).numpy() - clustering.confidence  # By the ceiling, for the furthest few.
    assert lowered.min() > -1e-3 and np.mean(lowered < 1e-3) > 0.75


def test_the_instance_ablation_answers_by_kmeans_on_z_in_every_checkpoint(tmp_path):
    images, labels = coloured_images()
    config = GENTLE | {"objective": "instance"}
    clustering = paper(
        images, config=config, steps=34, learning_rate=1e-3, save_steps=30, output_dir=str(tmp_path)
    )
    model = clustering.model
    with torch.no_grad():
        z = model.instance_projector(model.embed(torch.stack([model.preprocess(image) for image in images])))
    z, clusters = z / z.norm(dim=1, keepdim=True), torch.from_numpy(clustering.clusters)
    means = torch.stack([z[clusters == cluster].mean(0) for cluster in range(3)])

    assert torch.equal(torch.cdist(z, means).argmin(1), clusters)
    checkpoint = ContrastiveClusteringModel.from_pretrained(tmp_path / "checkpoint-30")
    assert clustering_scores(labels, clusters_by(checkpoint, images))["acc"] > 0.9


def test_a_collapse_into_one_cluster_gets_a_warning():
    # Views that hide every difference, with nothing to hold the sizes up.
    images = [Image.new("RGB", (16, 16), (120 + shade, 120, 120)) for shade in range(12)]
    notes = paper(images, config={"entropy_weight": 0.0}, steps=2).log.notes
    assert any("one cluster" in note and "gentler augmentation" in note for note in notes)


def test_full_fine_tunes_the_encoder_and_undoes_a_harmful_run(image_encoder):
    images, labels = coloured_images()

    def run(config, **options):
        training = {"max_steps": 4, "learning_rate": options.pop("rate"), "warmup_steps": 0}
        settings = CCSettings(
            preset="full", encoder=image_encoder, num_clusters=3, config=config, training=training, **options
        )
        return fit_cc(images, settings)

    kept = run({}, rate=1e-4, keep_trained=True)
    assert not np.allclose(kept.embeddings, kept.untrained)
    assert kept.model.config.training_run["losses"] == ["neighbour loss, fine-tuning the encoder"]
    with_heads = run({"objective": "joint"}, rate=1e-4, keep_trained=True)
    assert "cluster loss, fine-tuning the encoder" in with_heads.model.config.training_run["losses"]
    assert clusters_by(kept.model, images) == kept.clusters.tolist()
    assert clustering_scores(labels, kept.clusters)["acc"] == 1

    undone = run({"grey_probability": 1.0}, rate=300.0)
    assert any("undone" in note for note in undone.log.notes)
    assert clustering_scores(labels, clusters_by(undone.model, images))["acc"] == 1


def test_paper_takes_a_pretrained_encoder_and_finds_the_count(image_encoder):
    images = coloured_images(20)[0]
    settings = CCSettings(preset="paper", encoder=image_encoder, keep_trained=True, training={"max_steps": 2})
    clustering = fit_cc(images, settings)
    assert (clustering.model.config.assignment, clustering.model.config.num_clusters) == ("cluster_head", 3)
    assert clusters_by(clustering.model, images) == clustering.clusters.tolist()


def test_with_no_data_the_script_trains_on_the_sample(tmp_path):
    assert main(["--max_steps=2", f"--output_dir={tmp_path}"]) == 0
    assert ContrastiveClusteringModel.from_pretrained(tmp_path).config.training_run["items"] == 48


def test_stl10_epochs_begin_with_the_unlabelled_pass_and_resume_exactly(tmp_path):
    save_image_folder(tmp_path / "stl10", 4)
    (tmp_path / "stl10/unlabelled").mkdir()
    for number, image in enumerate(coloured_images(3, seed=1)[0]):
        image.save(tmp_path / f"stl10/unlabelled/{number}.png")
    flags = [
        *TINY_FLAGS,
        "--dataset=stl10",
        f"--data_dir={tmp_path / 'stl10'}",
        f"--output_dir={tmp_path / 'out'}",
    ]
    flags += [
        "--per_device_train_batch_size=4",
        "--num_train_epochs=2",
        "--logging_steps=1",
        "--save_steps=6",
    ]
    assert main([*flags, "--eval_strategy=steps", "--eval_steps=5"]) == 0
    whole = load_file(tmp_path / "out/model.safetensors")
    log = json.loads((tmp_path / "out/checkpoint-10/trainer_state.json").read_text())["log_history"]

    assert ["cluster_loss" in row for row in log if "loss" in row] == [False, False, True, True, True] * 2
    assert [row["epoch"] for row in log if "eval_acc" in row] == [1, 2]
    assert json.loads((tmp_path / "out/config.json").read_text())["jitter_strength"] == 1

    (tmp_path / "out/model.safetensors").unlink()
    assert main([*flags, f"--resume_from_checkpoint={tmp_path / 'out/checkpoint-6'}"]) == 0
    torch.testing.assert_close(load_file(tmp_path / "out/model.safetensors"), whole, rtol=0, atol=0)
