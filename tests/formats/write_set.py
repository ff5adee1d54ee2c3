"""Writes a tiny saved model of each kind, with its answers: `python tests/formats/write_set.py`.

Run it once for each new format version. A released version's folder must never be written again.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parent.parent))

from contrasort import (
    HGCLRForHierarchicalClassification,
    HierarchicalClassifier,
    ImageClusterer,
    TextClusterer,
)
from contrasort.cli import main
from contrasort.configuration.formats import FORMAT_VERSION
from contrasort.inference.backbones import new_resnet_model
from support.formats import answers_of, train_briefly
from support.tiny import save_text_encoder, topic_texts
from support.tiny_images import TINY_RESNET, coloured_images, save_image_encoder
from support.tiny_taxonomy import PATHS, labelled_texts
from support.trained import write_csv

TEXTS = [*topic_texts(2, seed=1)[0], "apple hammer", "Rain,  or\u200b golf?", "zebra 7", "fog " * 80, ""]


def narrowed(folder):
    """Replace the encoder in `folder` with one layer of width 8, which keeps the set small."""
    from transformers import AutoConfig, AutoModel

    shape = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "initializer_range": 0.2}
    own = {"bert": {"intermediate_size": 16}, "dinov2": {"out_features": None, "out_indices": None}}
    values = json.loads(Path(folder, "config.json").read_text())
    config = AutoConfig.for_model(**values | shape | own[values["model_type"]])
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(folder)
    return folder


def with_adapter(estimator):
    """A run drops an adapter that does not help, and the set must hold one."""
    model = estimator.model_
    model.config.adapter_size = 4
    model.build_adapter()
    torch.nn.init.normal_(model.adapter.output_weight, std=0.05)
    return model


def with_branch(estimator):
    """Likewise for what a classifier's contrastive stage adds."""
    model = estimator.model_
    head, model.config.hidden_features = model.path_head, 4
    model.path_head = type(head)(model.config)
    solved = {name: value for name, value in head.state_dict().items() if not name.startswith("branch")}
    model.path_head.load_state_dict(solved, strict=False)
    return model


def write(folder, scratch):
    text_encoder = narrowed(save_text_encoder(scratch / "tiny-bert"))
    image_encoder = narrowed(save_image_encoder(scratch / "tiny-dinov2"))
    images = [f"{number}.png" for number in range(6)]
    (folder / "images").mkdir(parents=True)
    for name, image in zip(images, coloured_images(2, seed=1, side=12)[0], strict=True):
        image.save(folder / "images" / name)

    texts = TextClusterer(4, preset="fast", encoder=text_encoder).fit(topic_texts()[0])
    pictures = ImageClusterer(3, preset="fast", encoder=image_encoder).fit(coloured_images()[0])
    classifier = HierarchicalClassifier(preset="fast", encoder=text_encoder).fit(*labelled_texts(5))
    models = {"sccl": with_adapter(texts), "hgclr": with_branch(classifier), "cc": with_adapter(pictures)}
    texts.edit([TEXTS[1], *topic_texts()[0]], move={0: "Corrected"})
    pictures.edit([*coloured_images(2, seed=1, side=12)[0], *coloured_images()[0]], move={1: "Corrected"})
    classifier.assign([TEXTS[1], *labelled_texts(5)[0]]).learn({0: "Corrected"})
    # The papers' heads and the ResNet have other tensors. Untrained ones pin them down as well.
    models["hgclr-paper"] = HGCLRForHierarchicalClassification.from_backbone(
        text_encoder, taxonomy=PATHS, max_length=32, pooling="mean"
    )
    models["cc-paper"] = new_resnet_model(
        **TINY_RESNET | {"resnet_width": 2}, projection_size=4, num_clusters=3
    )
    expected = {}
    for name, model in models.items():
        model.save_pretrained(folder / name)
        if name.endswith("-paper"):  # The same source files lie beside the others.
            for source in (folder / name).glob("*.py"):
                source.unlink()
        items = images if name.startswith("cc") else TEXTS
        expected[name] = {"items": items, "answers": answers_of(model, items, folder)}

    history = train_briefly(models["sccl"], scratch / "run")
    checkpoint = shutil.copytree(
        scratch / "run" / "checkpoint-2",
        folder / "checkpoint-2",
        ignore=shutil.ignore_patterns("*.py", "*.md"),
    )
    expected[checkpoint.name] = {"history": history}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")

    source = write_csv(scratch / "rows.csv", [["text"], *zip(topic_texts(5)[0])])
    flags = ["--clusters", "4", "--encoder", text_encoder, "--out", str(scratch / "results")]
    assert main(["cluster", str(source), *flags]) == 0
    shutil.copytree(scratch / "results", folder / "results", ignore=shutil.ignore_patterns("*.py", "*.html"))
    write_mentions(folder, scratch, text_encoder)


def write_mentions(folder, scratch, text_encoder):
    """A result with a prompt, boilerplate, chunks, mentions, levels and findings, and its input."""
    texts, topics = topic_texts(30)
    answers = [
        f"{one} Sent from my tablet!<br>{other}" for one, other in zip(texts[::2], texts[1::2], strict=True)
    ]
    rows = zip([*answers[1:], "fog rain " * 50], topics[::2], strict=True)
    source = write_csv(folder / "answers.csv", [["text", "kind"], *rows])
    flags = ["--per", "sentence", "--prompt", "about ", "--levels", "--by", "kind", "--clusters", "2"]
    assert (
        main(["cluster", str(source), *flags, "--encoder", text_encoder, "--out", str(scratch / "mentions")])
        == 0
    )
    shutil.copytree(
        scratch / "mentions", folder / "mentions", ignore=shutil.ignore_patterns("*.py", "*.html")
    )


if __name__ == "__main__":
    target = Path(__file__).parent / f"v{FORMAT_VERSION}"
    if target.exists() and "--overwrite" not in sys.argv:
        sys.exit(f"{target} exists. If that format was never released, pass --overwrite.")
    shutil.rmtree(target, ignore_errors=True)
    with tempfile.TemporaryDirectory() as temporary:
        os.environ.update(CONTRASORT_CACHE=temporary, ACCELERATE_USE_CPU="true")
        write(target, Path(temporary))
