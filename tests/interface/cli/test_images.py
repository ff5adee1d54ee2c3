import csv
import io
import pickle

import datasets
import numpy as np
import pandas
import pytest
from PIL import Image
from sklearn.base import clone

from contrasort import ImageClusterer, InputError
from contrasort.algorithms.metrics import clustering_scores
from contrasort.cli import main
from contrasort.files.images import holds_images, read_images
from contrasort.modeling.image_decoding import decode_image
from contrasort.modeling.modeling_cc import ContrastiveClusteringModel
from support.sheets import as_predicted
from support.tiny_images import coloured_images, encoded, png_header


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()
    }


def contrasort(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def fitted(image_encoder):
    return ImageClusterer(3, encoder=image_encoder).fit(coloured_images()[0])


def test_a_messy_folder_is_sorted_and_predicted_alike(photos, image_encoder, tmp_path, capsys):
    red = (photos / "red/000.png").read_bytes()
    (photos / "red/=copy.jpg").write_bytes(red)
    (photos / "red/cut.png").write_bytes(red[:200])
    (photos / "blue/huge.png").write_bytes(png_header(13_000, 13_000))
    (photos / "notes.txt").write_text("Not a picture.")
    before, out = contents(photos), tmp_path / "out"
    command = [
        "cluster",
        photos,
        "--clusters",
        3,
        "--truth",
        "folder",
        "--encoder",
        image_encoder,
        "--out",
        out,
    ]

    assert contrasort(*command, "--links") == 0
    rows = as_predicted(rows_of(out / "assignments.csv"))
    failed = {row["path"]: row["reason"] for row in rows if row["cluster"] == "-1"}
    assert list(rows[0]) == ["path", "cluster", "cluster_name", "confidence", "reason"]
    assert len(rows) == 39
    assert [reason.split(":")[0] for reason in failed.values()] == ["too large", "damaged image"]
    # The copy makes red the largest cluster.
    assert {row["cluster"] for row in rows if row["path"].startswith("red") and not row["reason"]} == {"0"}
    assert "This model: ACC 100.0" in capsys.readouterr().err
    assert "data:image/" in (out / "report.html").read_text()
    assert {path.resolve().parent.name for path in (out / "clusters/0").iterdir()} == {"red"}

    assert contrasort("predict", out / "model", photos, "--out", tmp_path / "again.csv") == 0
    assert rows_of(tmp_path / "again.csv") == rows
    assert contrasort("predict", out, photos / "blue/030.png", "--out", tmp_path / "one.csv") == 0
    assert rows_of(tmp_path / "one.csv") == [rows[6] | {"path": "030.png"}]

    assert contrasort(*command, "--overwrite") == 0
    assert "Found 36 of 38 embeddings in the cache" in capsys.readouterr().err
    assert as_predicted(rows_of(out / "assignments.csv")) == rows
    assert not (out / "clusters").exists()
    assert contents(photos) == before


def test_a_parquet_file_is_sorted_into_a_number_of_clusters_that_is_found(image_encoder, tmp_path):
    images, labels = coloured_images(20)
    datasets.Dataset.from_dict({"label": labels, "image": images}).to_parquet(tmp_path / "in.parquet")
    command = ["cluster", tmp_path / "in.parquet", "--truth", "label", "--encoder", image_encoder]

    assert contrasort(*command, "--out", tmp_path / "out") == 0
    rows = rows_of(tmp_path / "out/assignments.csv")
    assert [row["label"] for row in rows] == labels
    assert clustering_scores(labels, [row["cluster"] for row in rows])["acc"] == 1
    assert contrasort(*command, "--out", tmp_path / "other", "--links") == 2


def test_a_hub_data_set_is_read_with_its_class_names(hub):
    images, labels = coloured_images(2)
    datasets.Dataset.from_dict({"img": images, "label": labels}).class_encode_column("label").push_to_hub(
        "org/pics"
    )
    assert holds_images("org/pics")
    found = read_images("org/pics")
    assert found.truth("label") == labels
    assert [decode_image(image).tobytes() for image in found.images] == [image.tobytes() for image in images]


def test_links_never_replace_a_folder_of_the_users(photos, tmp_path, capsys):
    (tmp_path / "out/clusters").mkdir(parents=True)
    assert contrasort("cluster", photos, "--out", tmp_path / "out", "--links", "--overwrite") == 2
    assert "did not write" in capsys.readouterr().err


def test_every_kind_of_input_gets_the_fitted_answers(fitted, tmp_path):
    images = coloured_images()[0]
    for number, image in enumerate(images):
        image.save(tmp_path / f"{number:02}.png")
    paths = sorted(map(str, tmp_path.iterdir()))
    column = datasets.Dataset.from_dict({"image": paths}).cast_column("image", datasets.Image())["image"]
    for X in (
        tmp_path,
        paths,
        pandas.DataFrame({"path": paths}),
        column,
        np.stack(images),
        map(encoded, images),
    ):
        assert fitted.predict(X).tolist() == fitted.labels_.tolist()
    assert fitted.predict([]).tolist() == []


def test_answers_are_the_same_alone_shuffled_and_after_a_reload(fitted, tmp_path):
    images = coloured_images()[0]
    fitted.save_pretrained(tmp_path)
    alone = [ContrastiveClusteringModel.from_pretrained(tmp_path).predict(images[30])[0]]
    assert [answer["cluster"] for answer in alone] == [fitted.labels_[30]]
    assert alone[0]["confidence"] == pytest.approx(fitted.confidence_[30], abs=1e-3)
    for copy in (ImageClusterer.from_pretrained(tmp_path), pickle.load(io.BytesIO(pickle.dumps(fitted)))):
        assert copy.predict(images[::-1]).tolist() == fitted.labels_[::-1].tolist()
    assert clone(fitted).fit(images).confidence_.tolist() == fitted.confidence_.tolist()


def test_a_class_with_40_percent_of_the_images_is_not_split(image_encoder):
    images, labels = coloured_images(40)
    white = [Image.new("RGB", (8, 8), (255 - shade,) * 3) for shade in range(20)]
    images, labels = images[:60] + images[80:100] + white, labels[:60] + labels[80:100] + ["white"] * 20
    clusterer = ImageClusterer(4, encoder=image_encoder).fit(images)
    assert clusterer.labels_[:40].tolist() == [0] * 40
    assert clustering_scores(labels, clusterer.labels_)["acc"] == 1


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ([b"junk", b"more junk", b""], "2 of them for this reason: not an image"),
        ([encoded(Image.new("RGB", (4, 4)))] * 9, "only 1 distinct"),
        (Image.new("RGB", (4, 4)), "got one Image"),
    ],
    ids=["unreadable", "copies", "one image"],
)
def test_too_few_usable_images_get_a_clear_error(image_encoder, images, message):
    with pytest.raises(InputError, match=message):
        ImageClusterer(2, encoder=image_encoder).fit(images)


@pytest.mark.download
def test_the_default_encoder_sorts_the_sample_shapes():
    from contrasort.trainers.launch import example

    clusterer = ImageClusterer(4, preset="fast").fit(example("shapes"))
    assert (
        clustering_scores([path.split("/")[0] for path in clusterer.paths_], clusterer.labels_)["acc"] > 0.9
    )
