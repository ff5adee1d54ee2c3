import json
import re
import shutil
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import ModelCard
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import contrasort.model_cards
from contrasort import TextClusterer
from contrasort.cli import main
from contrasort.model_cards import render_card
from contrasort.model_cards.escaping import as_text

MARKUP = [
    "<script>alert(1)</script>",
    "![x](http://example.invalid/x.png)",
    "a | b\n# Heading",
    "**bold** _slanted_ `code` ~~gone~~ &lt; \\",
    '{{ 7 * 7 }} $x$\n```python\nmodel_id = "other"',
]


def config_of(run):
    return json.loads((run.model / "config.json").read_text())


def html(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)


def test_the_card_holds_the_real_run(run):
    card, config = ModelCard.load(run.model / "README.md"), config_of(run)
    record = config["training_run"]

    assert card.data.library_name == "transformers"
    assert card.data.base_model == config["encoder_name"]
    assert [card.data.pipeline_tag] == list(config["custom_pipelines"])
    results = {result.metric_type: result.metric_value for result in card.data.eval_results}
    assert results == pytest.approx(record["scores"]["This model"], abs=1e-4)
    baseline = next(row for row in record["scores"] if "untrained" in row)
    headline = record["scores"][baseline].get("acc") or record["scores"][baseline]["micro_f1"]
    assert f"| {baseline} | {100 * headline:.1f} |" in card.text
    for fact in (
        record["hardware"],
        f"{record['items']} distinct",
        "@inproceedings",
        "the model holds:",
    ):
        assert fact in card.text


def test_a_run_without_true_labels_claims_no_score(trained):
    config = config_of(trained["sccl"])
    config["training_run"]["scores"] = {}
    card = ModelCard(render_card(config))
    assert card.data.eval_results is None
    assert "not scored" in card.text


def test_test_scores_are_kept_apart_from_validation_scores(trained):
    config = config_of(trained["hgclr"])
    config["training_run"] |= {"dataset": "wos", "test_scores": {"micro_f1": 0.25, "levels": [0.5]}}
    results = ModelCard(render_card(config)).data.eval_results
    assert {(result.dataset_name, result.dataset_split) for result in results} == {
        ("wos", "validation"),
        ("wos", "test"),
    }
    assert [result.metric_value for result in results if result.dataset_split == "test"] == [0.25]


@pytest.mark.parametrize("method", ["sccl", "hgclr"])
def test_names_stay_text(trained, method):
    config = config_of(trained[method]) | {"encoder_name": MARKUP[0] + "\n---"}
    config |= {"cluster_names": MARKUP} if method == "sccl" else {"taxonomy": [[name] for name in MARKUP]}
    card = ModelCard(render_card(config))

    cells = re.findall(r"<td>(.*?)</td>", html(card.text))[-len(MARKUP) :]
    assert not any("<" in cell for cell in cells)
    assert [unescape(cell) for cell in cells] == [" ".join(name.split()) for name in MARKUP]
    assert "<script" not in card.content
    assert "http://" not in card.content
    assert card.data.base_model is None


@given(st.text(st.sampled_from("aw1é <>&*_`~[]()!\\|#$:/.@;-\n")))
def test_any_name_renders_as_itself(name):
    cell = re.search(r"<td>(.*)</td>", html(f"| a |\n|---|\n| {as_text(name)} |\n"))[1]
    assert "<" not in cell
    assert unescape(cell) == " ".join(name.split())


def test_a_long_taxonomy_is_counted_and_not_listed(trained):
    text = render_card(config_of(trained["hgclr"]) | {"taxonomy": [[f"n{node}"] for node in range(5000)]})
    assert "The other 4,800 are in" in text
    assert len(text) < 10_000


def test_an_edited_card_is_kept_until_the_config_changes(hub, trained, tmp_path):
    folder = shutil.copytree(trained["sccl"].model, tmp_path / "edited")
    edited = (folder / "README.md").read_text() + "\nOur own remarks.\n"
    (folder / "README.md").write_text(edited)

    assert main(["push", str(folder), "org/name"]) == 0
    clusterer = TextClusterer.from_pretrained("org/name")
    for _ in range(2):
        clusterer.save_pretrained(tmp_path / "again")
        assert (tmp_path / "again" / "README.md").read_text().endswith("Our own remarks.\n")

    clusterer.model_.config.cluster_names[0] = "renamed"
    clusterer.save_pretrained(tmp_path / "again")
    assert "| 0 | renamed |" in (tmp_path / "again" / "README.md").read_text()


@pytest.mark.parametrize("method", ["sccl", "hgclr", "cc"])
def test_the_committed_cards_have_scores_and_a_baseline(method):
    card = ModelCard.load(Path(contrasort.model_cards.__file__).with_name(f"{method}.md"))
    assert card.data.eval_results
    assert "on the untrained encoder |" in card.text


def test_the_card_says_how_much_is_read_and_what_is_disclosed(trained):
    config = config_of(trained["sccl"]) | {"max_length": 256, "chunked_length": 1024, "boilerplate": ["ab"]}
    assert "first 1,024 tokens" in render_card(config)
    assert "Hashes of passages" in render_card(config)
    assert "tokens of a text" not in render_card(config_of(trained["cc"]))


def test_the_example_of_a_model_of_vectors_runs(tmp_path, monkeypatch):
    TextClusterer(2).fit(np.random.default_rng(0).normal(size=(20, 5))).save_pretrained(tmp_path)
    monkeypatch.chdir(tmp_path)
    example = re.search(r"```python\n(.*?)```", (tmp_path / "README.md").read_text(), re.S)[1]
    exec(example, names := {})
    assert names["sort"](names["items"])[0]["cluster"] in (0, 1)
