import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from transformers import AutoConfig, AutoModel, pipeline

import contrasort
from contrasort import InputError
from contrasort.cli import main
from support.formats import roughly
from support.isolated import run_python, run_without_contrasort


def columns(answers):
    return [{key: value for key, value in answer.items() if key != "alternatives"} for answer in answers]


def test_a_pipeline_gives_the_answers_of_predict_however_it_is_fed(run):
    sort, wanted = pipeline(model=str(run.model), trust_remote_code=True), roughly(run.answers)
    assert columns(sort(run.items)) == wanted
    assert columns(sort(tuple(run.items), batch_size=3)) == wanted
    assert columns(sort(np.array(run.items, dtype=object))) == wanted
    assert columns(map(sort, run.items)) == wanted
    assert sort([]) == []

    remaining = iter(run.items)
    assert columns([next(sort(remaining, batch_size=2))]) == wanted[:1]
    assert list(remaining) == run.items[2:]


def test_data_sets_stream_and_missing_texts_stay_unassigned(trained):
    from datasets import Dataset
    from transformers.pipelines.pt_utils import KeyDataset

    run = trained["sccl"]
    sort, rows = pipeline(model=str(run.model), batch_size=4), Dataset.from_dict({"text": run.items})
    assert sort(rows["text"]) == list(sort(KeyDataset(rows, "text"))) == roughly(run.answers)
    assert [answer["cluster"] for answer in sort([None, float("nan")])] == [-1, -1]
    for bad, options, message in [
        (rows, {}, "not the whole table"),
        ([Image.new("RGB", (4, 4))], {}, "sorts texts"),
        (["apple"], {"min_confidence": 0.5}, "does not apply"),
        (["apple"], {"batch_size": 0}, "at least 1"),
    ]:
        with pytest.raises(InputError, match=message):
            sort(bad, **options)


def test_an_image_may_be_a_path_bytes_a_picture_or_an_array(trained, caplog):
    run = trained["cc"]
    sort, path = pipeline(model=str(run.model)), Path(run.items[0])
    with Image.open(path) as image:
        forms = [path, path.read_bytes(), image, np.asarray(image)]
        assert sort(forms) == [sort(form) for form in forms] == roughly([run.answers[0]] * 4)
        assert sort(np.stack([forms[-1]] * 2)) == roughly([run.answers[0]] * 2)
    assert sort("absent.png")["cluster"] == -1
    assert "'absent.png', which gets cluster -1" in caplog.text


def test_a_classifier_takes_the_options_of_predict(trained, predict, tmp_path):
    run = trained["hgclr"]
    sort = pipeline(model=str(run.model), top_k=3)
    answers = sort(run.items, min_confidence=0.9)
    assert columns(answers) == roughly(
        predict(run.model, run.source, tmp_path / "out.csv", "--min-confidence", "0.9")
    )
    assert columns(answers) != roughly(run.answers)
    assert len(answers[0]["alternatives"]) == 2


def test_the_installed_code_is_used_and_the_saved_code_is_not_needed(run, tmp_path):
    AutoModel.from_pretrained(run.model).save_pretrained(tmp_path)
    for source in tmp_path.glob("*.py"):
        source.unlink()

    model = AutoModel.from_pretrained(tmp_path)
    assert type(model) is getattr(contrasort, type(model).__name__)
    assert type(AutoConfig.from_pretrained(tmp_path)) is model.config_class
    assert type(AutoModel.from_config(model.config)) is type(model)
    for sort in (pipeline(model=str(tmp_path)), pipeline("contrasort", model=model)):
        assert columns(sort(run.items)) == roughly(run.answers)


@pytest.mark.parametrize(
    "imports",
    [
        "import contrasort, contrasort.cli\n"
        "contrasort.cli.build_parser()\n"
        "assert 'transformers' not in sys.modules\n"
        "from transformers import AutoModel, pipeline",
        "from transformers import AutoModel, pipeline\nimport contrasort",
        "from contrasort import SCCLConfig\nfrom transformers import AutoModel, pipeline",
        "from contrasort import SCCLModel\nfrom transformers import AutoModel, pipeline",
    ],
    ids=["contrasort first", "transformers first", "a config first", "a model first"],
)
def test_either_import_order_works_and_loads_only_the_method_in_use(trained, tmp_path, imports):
    code = f"""import json, sys
{imports}
folder = {str(trained["sccl"].model)!r}
assert type(AutoModel.from_pretrained(folder)).__module__ == "contrasort.modeling.modeling_sccl"
pipeline(model=folder)("apple")
print(json.dumps([name for name in sys.modules if name.startswith(("contrasort", "transformers_modules"))]))
"""
    assert not [name for name in run_python(code, tmp_path) if name.endswith(("_hgclr", "_cc", "_modules"))]


ONLINE = """
import json, re
from huggingface_hub import ModelCard
from transformers import AutoModel, pipeline

found = {}
for name, items in json.load(open("items.json")).items():
    repo_id, card = f"org/{name}", ModelCard.load(f"org/{name}")
    model = AutoModel.from_pretrained(repo_id, trust_remote_code=True)
    sort = pipeline(model=repo_id, trust_remote_code=True)
    tagged = pipeline(card.data.pipeline_tag, model=repo_id, trust_remote_code=True)
    found[name] = [sort(items, batch_size=5), tagged(items), model.predict(items[:6])]
    repr(sort.model.config)
    exec(re.search("```python\\n(.*?)```", card.text, re.S)[1])
    model.save_pretrained(f"{name}-model")
    sort.save_pretrained(f"{name}-pipeline")
    model.push_to_hub(f"org/{name}-again")
print(json.dumps(found))
"""
OFFLINE = """
import json, os, re
from transformers import AutoModel, pipeline

found, home = {}, os.getcwd()
for name, items in json.load(open("items.json")).items():
    AutoModel.from_pretrained(f"{name}-model", trust_remote_code=True).save_pretrained(f"{name}-twice")
    folders = (f"{name}-pipeline", f"{name}-twice")
    found[name] = [pipeline(model=folder, trust_remote_code=True)(items) for folder in folders]

os.chdir(os.environ["LOCAL_MODEL"])
exec(re.search("```python\\n(.*?)```", open("README.md").read(), re.S)[1])
os.chdir(home)
config = json.load(open("sccl-twice/config.json"))
json.dump(config | {"format_version": 99}, open("sccl-twice/config.json", "w"))
try:
    AutoModel.from_pretrained("sccl-twice", trust_remote_code=True)
except ValueError as error:
    found["refusal"] = str(error)
print(json.dumps(found))
"""


def test_pushed_models_work_without_contrasort_and_then_offline(hub, trained, tmp_path):
    for name, run in trained.items():
        assert main(["push", str(run.out), f"org/{name}"]) == 0
    (tmp_path / "items.json").write_text(json.dumps({name: run.items for name, run in trained.items()}))

    online = run_without_contrasort(ONLINE, tmp_path, **hub.environment() | {"HF_HOME": str(tmp_path / "hf")})
    requests = len(hub.requests)
    offline = run_without_contrasort(OFFLINE, tmp_path, LOCAL_MODEL=str(trained["sccl"].model))

    assert len(hub.requests) == requests
    assert "Upgrade contrasort" in offline["refusal"]
    for name, run in trained.items():
        *piped, direct = online[name]
        assert columns(direct) == roughly(run.answers[:6])
        for answers in (*piped, *offline[name]):
            assert columns(answers) == roughly(run.answers)
        first, again = hub.files(f"org/{name}"), hub.files(f"org/{name}-again")
        assert again["README.md"] == first["README.md"].replace(
            name.encode() + b'"', name.encode() + b'-again"'
        )
        assert again.keys() == first.keys()
        assert {path.name for path in (tmp_path / f"{name}-twice").iterdir()} == set(first) - {
            ".gitattributes"
        }
