import argparse
import os
import subprocess
import sys

import datasets
import huggingface_hub
import pytest
from PIL import Image

from contrasort.cli import dataset as command
from contrasort.configuration.errors import InputError
from contrasort.configuration.hub_errors import hub_errors
from contrasort.dataset_scripts import load_benchmark
from contrasort.dataset_scripts.publishing import publish_dataset
from contrasort.files.tables import read_table
from support.hub import READ_TOKEN, TOKEN

ROWS = [{"text": "rain at last", "label": "1"}, {"text": 'a "late" goal', "label": "2"}]
pytestmark = pytest.mark.usefixtures("hub")


@pytest.fixture
def tweets(tmp_path):
    (tmp_path / "tweet-original-order.txt").write_text("".join(f"{r['label']}\t{r['text']}\n" for r in ROWS))
    return tmp_path


def run(*arguments):
    parser = argparse.ArgumentParser()
    command.add_parser(parser.add_subparsers())
    parsed = parser.parse_args(["dataset", *map(str, arguments)])
    parsed.run(parsed)


def test_a_published_set_loads_by_name_with_its_script_and_card(hub, tweets):
    run("tweet", "--data-dir", tweets, "--push", "org/short_text")  # Named like its script.

    assert datasets.load_dataset("org/short_text")["train"].to_list() == ROWS
    assert read_table("org/short_text").column("text") == [row["text"] for row in ROWS]
    assert b"class ShortText" in hub.files("org/short_text", "dataset")["script/short_text.py"]
    card = huggingface_hub.DatasetCard.load("org/short_text")
    assert card.data.pretty_name == "Tweet"
    assert "| train | 2 |" in card.text and "Rakib" in card.text and str(tweets) not in card.text


def test_another_process_reads_a_published_set(hub, tweets):
    publish_dataset("tweet", "org/tweets", data_dir=tweets, private=True)
    code = "from contrasort.files.tables import read_table; print(len(read_table('org/tweets')))"
    variables = os.environ | hub.environment(READ_TOKEN)

    result = subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True, text=True)

    assert result.stdout == "2\n", result.stderr


def test_published_images_carry_their_pixels_and_serve_as_a_source(tmp_path):
    for colour in ("red", "blue"):
        (tmp_path / colour).mkdir()
        Image.new("RGB", (4, 4), colour).save(tmp_path / colour / "one.png")
    publish_dataset("cifar10", "org/colours", data_dir=tmp_path)

    rows = load_benchmark("cifar10", data_dir="org/colours")["train"]

    assert {row["label"]: row["image"].getpixel((0, 0)) for row in rows} == {
        "red": (255, 0, 0),
        "blue": (0, 0, 255),
    }


def test_hub_splits_are_chosen_and_class_numbers_are_named():
    features = datasets.Features(
        text=datasets.Value("string"), label=datasets.ClassLabel(names=["no", "yes"])
    )
    part = datasets.Dataset.from_dict({"text": ["a", "b"], "label": [1, -1]}, features=features)
    api = huggingface_hub.HfApi()
    api.create_repo("org/votes", repo_type="dataset")
    for split in ("test", "validation"):
        path = datasets.config.HF_DATASETS_CACHE.parent / f"{split}.parquet"
        part.to_parquet(path)
        api.upload_file(
            path_or_fileobj=path, path_in_repo=path.name, repo_id="org/votes", repo_type="dataset"
        )

    assert read_table("org/votes", split="test").column("label") == ["yes", ""]
    with pytest.raises(InputError, match="Choose one with --split"):
        read_table("org/votes")


@pytest.mark.parametrize("name", ["nyt", "rcv1", "reuters21578", "imagenet10", "tiny-imagenet"])
def test_licensed_data_is_refused_before_any_request(hub, name, tmp_path):
    with pytest.raises(InputError, match="may not be published"):
        publish_dataset(name, "org/news", data_dir=tmp_path, private=True)
    assert hub.requests == []


@pytest.mark.parametrize(
    ("token", "message"),
    [("", "needs a Hugging Face token"), ("hf_x", "not accepted"), (READ_TOKEN, "write access")],
)
def test_a_token_that_cannot_write_is_explained(hub, tweets, monkeypatch, token, message):
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(InputError, match=message):
        publish_dataset("tweet", "org/tweets", data_dir=tweets)
    assert not hub.repos


def test_a_dropped_connection_publishes_nothing_and_pushing_again_works(hub, tweets):
    hub.drop = "/commit/"
    with pytest.raises(InputError, match="connection to the Hub failed"):
        publish_dataset("tweet", "org/tweets", data_dir=tweets)
    assert list(hub.files("org/tweets", "dataset")) == [".gitattributes"]

    hub.drop = None
    publish_dataset("tweet", "org/tweets", data_dir=tweets)
    assert len(read_table("org/tweets")) == 2


def test_private_stays_private(tweets, monkeypatch):
    publish_dataset("tweet", "org/open", data_dir=tweets, private=False)
    with pytest.raises(InputError, match="exists and is public"):
        publish_dataset("tweet", "org/open", data_dir=tweets)

    publish_dataset("tweet", "org/closed", data_dir=tweets)
    monkeypatch.setenv("HF_TOKEN", "")
    for repo_id in ("org/closed", "org/absent"):
        with pytest.raises(InputError, match="does not exist on the Hub, or it is private"):
            read_table(repo_id)


def test_a_model_has_revisions_and_errors_show_through_transformers(text_encoder):
    from transformers import AutoConfig, AutoModel

    model = AutoModel.from_pretrained(text_encoder)
    first = model.push_to_hub("org/tiny").oid
    huggingface_hub.create_tag("org/tiny", tag="v1", token=TOKEN)
    model.config.hidden_dropout_prob = 0.5
    model.push_to_hub("org/tiny")

    assert AutoModel.from_pretrained("org/tiny").config.hidden_dropout_prob == 0.5
    for revision in (first, "v1"):
        assert AutoConfig.from_pretrained("org/tiny", revision=revision).hidden_dropout_prob == 0.1
    with pytest.raises(InputError, match="no such revision"), hub_errors("org/tiny"):
        AutoConfig.from_pretrained("org/tiny", revision="v2")
    with pytest.raises(InputError, match="does not exist"), hub_errors("org/absent"):
        AutoConfig.from_pretrained("org/absent")


def test_other_errors_pass_through():
    with pytest.raises(ZeroDivisionError), hub_errors("org/tiny"):
        raise ZeroDivisionError


def test_out_writes_a_loadable_folder_and_overwrites_nothing(tweets, capsys):
    run("tweet", "--data-dir", tweets, "--out", tweets / "out")
    assert datasets.load_dataset(str(tweets / "out"))["train"].to_list() == ROWS

    with pytest.raises(InputError, match="in use"):
        run("tweet", "--data-dir", tweets, "--out", tweets)
    run("tweet", "--data-dir", tweets)
    assert "train: 2 rows" in capsys.readouterr().out
