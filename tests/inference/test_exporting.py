import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from contrasort import TextClusterer
from contrasort.cli import main
from contrasort.configuration.main_text import main_text
from contrasort.inference.saving import load_model
from contrasort.modeling.saved_files import export_files
from support.formats import EXPORT
from support.tiny import save_text_encoder, topic_texts
from support.tiny_images import coloured_images

onnxruntime = pytest.importorskip("onnxruntime", reason="needs the onnx extra")
pytest.importorskip("onnxscript", reason="needs the onnx extra")


# These have word features and adapters, and trace quickest.
COMMITTED = Path(__file__).parent.parent / "formats" / "v1"


def assert_same_answers(answers, model, items, facts):
    for found, wanted in zip(answers, model.predict(items), strict=True):
        name = "label" if "label" in wanted else "cluster_name"
        assert found[name] == wanted[name]
        assert found[name] in json.loads(facts["labels"])
        assert found["confidence"] == pytest.approx(wanted["confidence"], abs=2e-3)


@pytest.mark.parametrize("method", ["sccl", "hgclr", "cc"])
def test_the_export_answers_real_items_as_the_model_does(method, tmp_path):
    folder = shutil.copytree(COMMITTED / method, tmp_path / "model")
    assert main(["export", str(folder), "--onnx"]) == 0

    (file,) = (folder / "onnx").iterdir()
    assert export_files(folder) == [file]
    model, session = load_model(folder), onnxruntime.InferenceSession(file)
    facts = session.get_modelmeta().custom_metadata_map
    if "image_size" in facts:
        items = coloured_images(2)[0]
        inputs = model.preprocessor(items, return_tensors="np")
    else:
        items = [*topic_texts(2, seed=1)[0], "apple hammer apple", "fog rain " * 600]
        inputs = model.preprocessor(
            items, padding=True, truncation=True, max_length=int(facts["max_length"]), return_tensors="np"
        )
    feed = {given.name: inputs[given.name] for given in session.get_inputs()}
    logits, second = map(torch.from_numpy, session.run(None, feed))

    answers = model.decode(logits, second) if facts["model_type"] == "hgclr" else model.describe(logits)
    assert_same_answers(answers, model, items, facts)
    assert sys.prefix.encode() not in file.read_bytes()


def test_an_export_that_differs_on_other_shapes_is_not_written(tmp_path, monkeypatch, capsys):
    honest = onnxruntime.InferenceSession.run

    def right_only_as_traced(session, names, inputs):
        outputs = honest(session, names, inputs)
        return outputs if len(outputs[0]) == 2 else [np.roll(output, 1, axis=0) for output in outputs]

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", right_only_as_traced)
    earlier = tmp_path / "earlier.onnx"
    earlier.write_text(EXPORT)

    assert main(["export", str(COMMITTED / "cc"), "--onnx", "--out", str(earlier), "--overwrite"]) == 2
    assert "differs from torch" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == [EXPORT]


def test_export_refuses_before_any_long_work(hub, trained, tmp_path, monkeypatch, capsys):
    folder = trained["sccl"].model
    load_model(folder).push_to_hub("org/name")
    (tmp_path / "model.onnx").touch()
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    for arguments, message in [
        ([folder, "--out", tmp_path], "--overwrite"),
        ([folder, "--out", tmp_path / "model.onnx" / "deeper"], "under, a file"),
        (["org/name"], "Name a place with --out"),
        ([folder, "--out", tmp_path / "new"], 'pip install ".[onnx]"'),
    ]:
        assert main(["export", "--onnx", *map(str, arguments)]) == 2
        assert message in capsys.readouterr().err


def test_the_graph_pools_chunks_and_says_how_to_prepare_a_text(tmp_path, tmp_path_factory):
    encoder = save_text_encoder(tmp_path_factory.mktemp("one-layer"), layers=1)
    texts = [f"<p>{text}</p> Sent from my tablet" for text in topic_texts()[0]]
    TextClusterer(4, encoder=encoder, prompt="about ").fit(texts).save_pretrained(tmp_path)
    assert main(["export", str(tmp_path), "--onnx"]) == 0

    model, session = load_model(tmp_path), onnxruntime.InferenceSession(tmp_path / "onnx" / "model.onnx")
    facts = session.get_modelmeta().custom_metadata_map
    assert "main_text" in facts["preparation"] and "chunks of 64" in facts["chunks"]
    items = [*texts[:8], "apple hammer apple", "apple " * 70 + "fog " * 100]
    left = [main_text(text, markup=True, boilerplate=json.loads(facts["boilerplate"])) for text in items]
    inputs = model.preprocessor([facts["prompt"] + text for text in left], padding=True, return_tensors="np")
    logits, embeddings = session.run(None, {name: inputs[name] for name in ("input_ids", "attention_mask")})
    np.testing.assert_allclose(embeddings, model.encode(items), atol=1e-4)
    assert model.words is not None
    assert_same_answers(model.describe(torch.from_numpy(logits)), model, items, facts)
