import json
import shutil

import pytest
from huggingface_hub import ModelCard
from transformers import AutoModel, pipeline

from contrasort import InputError, TextClusterer
from contrasort.cli import main
from contrasort.inference.saving import load_model
from contrasort.modeling.hub_upload import open_repository
from contrasort.trainers import train_cc, train_hgclr, train_sccl
from support.hub import READ_TOKEN, TOKEN


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_push_uploads_the_model_alone_in_one_commit(hub, run, predict, tmp_path, capsys):
    folder = shutil.copytree(run.model, tmp_path / "model")
    (folder / "checkpoint-5").mkdir()
    for stray in ("assignments.csv", "report.html", ".env", "notes.py", "checkpoint-5/model.safetensors"):
        (folder / stray).write_text("private")

    assert main(["push", str(folder), "org/name"]) == 0

    out, error = capsys.readouterr()
    assert out == f"Pushed {hub.url}/org/name\n"
    assert "org/name, which is private" in error and hub.repos["model", "org/name"].private
    assert "mean embeddings" in error and "Weights for each group" in error
    files = hub.files("org/name")
    assert set(files) == {".gitattributes", *contents(run.model)}
    assert len(hub.repos["model", "org/name"].commits) == 2  # The Hub makes the first.
    assert b'model_id = "org/name"\n' in files["README.md"]
    assert predict("org/name", run.source, tmp_path / "out.csv") == run.answers


def test_no_token_path_or_row_is_uploaded_even_after_a_pull(hub, run, tmp_path):
    load_model(run.model).push_to_hub("org/first", private=True, token=TOKEN)
    AutoModel.from_pretrained("org/first", token=TOKEN, cache_dir=tmp_path).push_to_hub("org/second")

    secrets = [TOKEN, str(tmp_path.parent), hub.url, *(item for item in run.items if len(item) > 20)]
    for repo_id in ("org/first", "org/second"):
        everything = b"".join(hub.files(repo_id).values())
        assert [secret for secret in secrets if secret.encode() in everything] == []
    assert b'model_id = "org/second"\n' in hub.files("org/second")["README.md"]


def test_estimators_models_and_pipelines_all_push(hub, trained, tmp_path):
    run = trained["sccl"]
    clusterer = TextClusterer.from_pretrained(run.model)
    clusterer.push_to_hub("org/estimator", commit_message="First", tags=["tickets"])
    clusterer.model_.save_pretrained(tmp_path / "kept", push_to_hub=True, repo_id="org/saved")
    clusterer.model_.save_pretrained(tmp_path / "unnamed", push_to_hub=True)
    pipeline(model=str(run.model)).push_to_hub("org/pipeline")

    for repo_id in ("org/estimator", "org/saved", "user/unnamed", "org/pipeline"):
        pulled = TextClusterer.from_pretrained(repo_id)
        assert pulled.predict(run.items).tolist() == [answer["cluster"] for answer in run.answers]
    assert all(repo.private for repo in hub.repos.values())
    assert contents(tmp_path / "kept").keys() == contents(run.model).keys()
    assert list(hub.repos["model", "org/estimator"].commits.values())[-1][0] == "First"
    assert ModelCard.load("org/estimator").data.tags[-1] == "tickets"


def test_predict_takes_a_branch_or_a_commit(hub, trained, predict, tmp_path):
    run = trained["sccl"]
    model = load_model(run.model)
    first = model.push_to_hub("org/name").oid
    for revision in ("draft", None):
        model.config.cluster_names = [revision or "latest"] * 4
        model.push_to_hub("org/name", revision=revision)

    def name(*flags):
        return predict("org/name", run.source, tmp_path / "out.csv", *flags)[0]["cluster_name"]

    assert (name(), name("--revision", "draft")) == ("latest", "draft")
    assert name("--revision", first) == run.answers[0]["cluster_name"]


def test_pulling_says_what_is_wrong(hub, trained, tmp_path, capsys, monkeypatch):
    from huggingface_hub import create_repo

    run = trained["sccl"]
    load_model(run.model).push_to_hub("org/name", private=True)
    create_repo("org/empty")

    def error(model, *flags):
        assert main(["predict", str(model), str(run.source), "--out", str(tmp_path / "o.csv"), *flags]) == 2
        return capsys.readouterr().err

    assert "no such revision" in error("org/name", "--revision", "v9")
    assert "does not exist on the Hub" in error("org/absent")
    assert "has no config.json" in error("org/empty")
    assert "only to a Hub id" in error(run.model, "--revision", "v9")
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # The client waits between its attempts.
    for lost in (".", "safetensors"):
        hub.drop = lost
        assert "connection to the Hub failed" in error("org/name")
    hub.drop = None
    monkeypatch.setenv("HF_TOKEN", "")
    load_model(run.model).push_to_hub("org/closed", private=True, token=TOKEN)
    assert "hf auth login" in error("org/closed")
    assert not (tmp_path / "o.csv").exists()
    assert not any("discussions" in request for request in hub.requests)  # The search for converted weights.


@pytest.mark.parametrize(
    ("token", "repo_id", "message"),
    [
        ("", "org/name", "needs a Hugging Face token"),
        ("hf_wrong", "org/name", "was not accepted"),
        (READ_TOKEN, "org/name", "write access"),
        (TOKEN, "org/not/a name", "ORG/NAME"),
    ],
)
def test_a_refused_push_says_why(hub, trained, token, repo_id, message, monkeypatch, capsys):
    monkeypatch.setenv("HF_TOKEN", token)
    assert main(["push", str(trained["sccl"].out), repo_id]) == 2
    assert message in capsys.readouterr().err
    assert not hub.repos


def test_only_public_publishes_and_it_says_so(hub, trained, capsys):
    folder = str(trained["sccl"].out)

    assert main(["push", folder, "org/open", "--public"]) == 0
    notice = capsys.readouterr().err
    assert "which is public" in notice and not hub.repos["model", "org/open"].private
    assert all(f"“{name}”" in notice for name in load_model(folder).config.names)
    assert main(["push", folder, "org/open"]) == 2 and "add --public" in capsys.readouterr().err
    assert len(hub.repos["model", "org/open"].commits) == 2
    assert main(["push", folder, "org/closed"]) == main(["push", folder, "org/closed", "--public"]) == 0
    assert capsys.readouterr().err.count("which is private") == 2
    assert train_sccl.SCRIPT.parse(["--public"])["hub_private_repo"] is False


def test_private_never_lands_in_a_public_repository(hub, trained):
    model = load_model(trained["sccl"].model)
    model.push_to_hub("user/open", private=False)
    for repo_id in ("user/open", "open"):
        with pytest.raises(InputError, match="exists and is public"):
            model.push_to_hub(repo_id)
    for _ in range(2):
        assert main(["push", str(trained["sccl"].out), "org/closed", "--private"]) == 0
    assert hub.repos["model", "org/closed"].private


@pytest.mark.parametrize("lost", ["repos/create", "PUT /lfs/", "/commit/"])
def test_after_a_dropped_connection_nothing_has_changed_and_pushing_again_works(
    hub, trained, lost, monkeypatch, capsys
):
    run = trained["sccl"]
    before, hub.drop = contents(run.model), lost
    monkeypatch.setattr("time.sleep", lambda seconds: None)

    assert main(["push", str(run.model), "org/name"]) == 2
    assert "connection to the Hub failed" in capsys.readouterr().err
    assert contents(run.model) == before
    assert not hub.repos or list(hub.files("org/name")) == [".gitattributes"]

    hub.drop = None
    assert main(["push", str(run.model), "org/name"]) == 0
    assert hub.files("org/name")["model.safetensors"] == before["model.safetensors"]


def test_a_new_model_removes_the_weights_and_tokenizer_that_it_replaces(hub, trained, tmp_path):
    for model, size in (
        (load_model(trained["sccl"].model), "50GB"),
        (load_model(trained["cc"].model), "40KB"),
    ):
        model.push_to_hub("org/name", max_shard_size=size)
        model.save_pretrained(tmp_path, max_shard_size=size)
    for names in (hub.files("org/name"), contents(tmp_path)):
        assert not {"model.safetensors", "tokenizer.json"} & set(names)
    assert len({path.stat().st_mode for path in tmp_path.iterdir()}) == 1
    items = trained["cc"].items
    assert (
        load_model("org/name").predict(items) == load_model(tmp_path).predict(items) == model.predict(items)
    )


def script_flags(script, text_encoder, folder):
    own = {
        train_sccl: ["--encoder", text_encoder, "--clusters", "3"],
        train_hgclr: ["--encoder", text_encoder],
        train_cc: ["--resnet_width", "4", "--image_size", "16"],
    }
    common = ["--max_steps", "2", "--save_steps", "1", "--output_dir", str(folder), "--push_to_hub"]
    return [*own[script], *common, "--hub_model_id", "org/name"]


@pytest.mark.parametrize("script", [train_sccl, train_hgclr, train_cc])
def test_a_script_pushes_its_finished_model_once(hub, script, text_encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "")
    flags = script_flags(script, text_encoder, tmp_path)
    assert script.main([*flags, "--hub_token", TOKEN]) == 0

    repo, files = hub.repos["model", "org/name"], hub.files("org/name")
    assert (len(hub.repos), len(repo.commits), repo.private) == (1, 2, True)
    assert list(tmp_path.rglob("checkpoint-*"))
    assert set(files) == {".gitattributes", *contents(tmp_path)}
    assert files["model.safetensors"] == (tmp_path / "model.safetensors").read_bytes()
    assert json.loads(files["config.json"])["training_run"]["scores"]
    assert b"| This model |" in files["README.md"]
    assert not any(TOKEN.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_token_that_may_only_read_an_existing_repository_is_refused(hub):
    open_repository("org/name")

    with pytest.raises(InputError, match="write access"):
        open_repository("org/name", token=READ_TOKEN)


@pytest.mark.parametrize(("token", "message"), [("", "needs a Hugging Face token"), (READ_TOKEN, "refused")])
def test_a_script_checks_its_token_before_training(
    hub, token, message, text_encoder, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("HF_TOKEN", token)
    monkeypatch.setattr(train_sccl, "train", lambda *_: pytest.fail("Training began."))
    assert train_sccl.main(script_flags(train_sccl, text_encoder, tmp_path / "out")) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_script_whose_push_fails_keeps_the_model(hub, text_encoder, tmp_path, capsys):
    hub.drop = "/commit/"
    assert train_sccl.main(script_flags(train_sccl, text_encoder, tmp_path)) == 2
    assert f"`contrasort push {tmp_path} org/name`" in capsys.readouterr().err

    hub.drop = None
    for folder in (tmp_path, next(tmp_path.rglob("checkpoint-1"))):
        assert main(["push", str(folder), "org/name"]) == 0
        assert pipeline(model="org/name")("apple")["cluster"] >= 0
    assert b"No finished run is recorded" in hub.files("org/name")["README.md"]
