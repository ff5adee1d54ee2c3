"""A program written against a release keeps working. Each release's promises are a JSON file here."""

import json
import shlex
from importlib import import_module
from pathlib import Path

import datasets
import pytest

from contrasort.cli import main
from releases.write_promises import flags, parsers, signatures
from support.manual import ROOT, run_examples
from support.tiny import save_writer, topic_texts
from support.tiny_taxonomy import LABELS

RELEASES = {path.stem: json.loads(path.read_bytes()) for path in sorted(Path(__file__).parent.glob("*.json"))}
each_release = pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)

_READING = "--text text --sheet Rows --quantize"
_FITTING = f"{_READING} --preset full --encoder ENCODER --seed 1 --max-steps 1 --chunk-size 4 --overwrite"
_CHANGING = "--revision v1 --overwrite --namer NAMER"
_TRAINING = "--preset paper --overwrite --overwrite_output_dir --max_steps 1"
# Between them, these use every flag. A flag of a script's config must also arrive in the saved model.
COMMANDS = {
    "contrasort cluster": [
        f"rows.xlsx --out a {_FITTING} --clusters 5 --truth label --known known --names golf --namer NAMER",
        "photos --out b --links",
        "my-org/rows --split train --out c",
    ],
    "contrasort train": [
        f"rows.xlsx --out a {_FITTING} --labels label --validation rows.csv --taxonomy taxonomy.txt",
        "my-org/rows --split train --labels label --out b",
    ],
    "contrasort predict": [
        f"my-org/tickets rows.xlsx --out a.csv {_READING} --revision v1 --flag-outliers",
        "HGCLR my-org/rows --split train --out b.csv --top-k 2 --min-confidence 0.5",
    ],
    "contrasort update": [
        f"my-org/tickets rows.xlsx --out a {_READING} {_CHANGING}",
        "SCCL my-org/rows --split train --out b",
        "CC photos --out c --links",
    ],
    "contrasort edit": [
        f"my-org/tickets --input rows.xlsx --out a {_READING} {_CHANGING} --rename 0=A --merge 1,2 --split 3",
        "SCCL --input my-org/rows --input-split train --out b --split 0",
        "CC --input photos --out c --links --split 0",
    ],
    "contrasort tree": ["SCCL --out tree.csv --groups 2 --namer NAMER --overwrite"],
    "contrasort push": ["SCCL my-org/pushed --private"],
    "contrasort export": ["my-org/tickets --onnx --out exported --revision v1 --overwrite"],
    "contrasort dataset": ["agnews --data-dir data --out built --push my-org/agnews --private"],
    "contrasort.trainers.train_sccl": [
        f"--data my-org/rows --split train --text text --truth label --clusters 3 {_TRAINING} --output_dir a "
        "--encoder ENCODER --augmentation deletion --augmentation_rate 0.3 --augmentation_models ENCODER "
        "--head_rate_multiplier 2 --stable_share 0.1 --keep_trained --objective clustering "
        "--instance_weight 2 --clustering_weight 2 --consistency_weight 2 --temperature 2 --alpha 2 "
        "--max_length 8",
        "--dataset agnews --data_dir data --preset fast --output_dir b",
    ],
    "contrasort.trainers.train_hgclr": [
        f"--data rows.csv --labels label --text text --validation rows.csv --test rows.csv {_TRAINING} "
        "--output_dir a --encoder ENCODER --taxonomy taxonomy.txt --keep_share 0.4 --head_rate_multiplier 2 "
        "--patience 1 --positives adversarial --graph_encoder none --graph_layers 2 --graph_heads 2 "
        "--label_ids false --name_embedding word_embeddings --spatial_encoding false --edge_encoding false "
        "--contrastive_weight 2 --temperature 2 --keep_threshold 0.1 --gumbel_input log_probabilities "
        "--gumbel_temperature 2 --adversarial_step 0.1 --bce_reduction sum --dropout 0.2 --decoding paths "
        "--pooling mean --max_length 8",
        "--dataset wos --data_dir data --preset fast --output_dir b",
    ],
    "contrasort.trainers.train_cc": [
        f"--data my-org/photos --split train --truth label --unlabelled photos --clusters 2 {_TRAINING} "
        "--output_dir a --keep_trained --objective cluster --entropy_weight 2 --instance_temperature 2 "
        "--cluster_temperature 2 --resnet_depth 10 --resnet_width 4 --small_stem true --image_size 16 "
        "--pooling cls_mean --augmented_views 1 --crop_scale 0.5 --flip_probability 0.1 "
        "--jitter_probability 0.1 --jitter_strength 0.1 --grey_probability 0.1 --blur_probability 0.1",
        "--dataset cifar10 --data_dir photos --preset fast --encoder facebook/dinov2-small --output_dir b",
    ],
    "contrasort.trainers.sharing.catalogue": ["my-org --data_dir data --output_dir a --private --dry_run"],
}


@pytest.mark.parametrize(
    "blocks",
    [
        pytest.param(blocks, id=f"{name} {page}")
        for name, release in RELEASES.items()
        for page, blocks in release["examples"].items()
    ],
)
def test_the_released_manuals_examples_run(blocks, users_folder):
    run_examples(blocks)


@each_release
def test_released_names_import_and_take_their_released_arguments(release):
    for place, members in release["signatures"].items():
        now = signatures(*place.split(":"))
        for member, before in members.items():
            assert is_compatible(before, now[member]), (place, member)
    for module, names in release["published imports"].items():
        assert set(names) <= set(dir(import_module(module)))
    assert all((ROOT / file).is_file() for file in release["files"])


def is_compatible(before, now):
    """Whether every call that fitted the parameters `before` fits those of `now`, and means the same."""
    keywords = before.index("*") if "*" in before else len(before)
    kept = [new for new in now if new in before or new.partition("=")[0] in before]
    in_place = all(
        old in (new, new.partition("=")[0]) for old, new in zip(before[:keywords], now, strict=False)
    )
    return (
        in_place
        and len(kept) == len(before)
        and all("=" in new or "*" in new for new in set(now) - set(kept))
    )


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        ("a=0 b=1 * c=2 d=3", True),
        ("a b=1 * d=3 c=2", True),
        ("a b=9 * c=2", False),
        ("a * b=1 c=2", False),
        ("a b=1", False),
        ("a b=1 * c=2 d", False),
    ],
)
def test_the_check_of_arguments_tells_an_addition_from_a_break(now, expected):
    assert is_compatible(["a", "b=1", "*", "c=2"], now.split()) == expected


@each_release
def test_released_flags_parse_as_they_did(release):
    now = parsers()
    for program, before in release["flags"].items():
        found = flags(now[program])
        for name, flag in before.items():
            assert found[name]["nargs"] == flag["nargs"], name
            assert found[name]["default"] == flag["default"] or name == "--parts", name  # All, however many.
            assert not found[name]["choices"] or set(flag["choices"]) <= set(found[name]["choices"]), name


@each_release
def test_every_released_flag_of_ours_is_run_below(release):
    scripts = [set(found) for program, found in release["flags"].items() if ".train_" in program]
    shared = {
        "--data",
        "--dataset",
        "--data_dir",
        "--preset",
        "--encoder",
        "--overwrite",
        "--overwrite_output_dir",
    }
    of_the_trainer = set.intersection(*scripts) - shared
    for program, before in release["flags"].items():
        if program not in ("contrasort.cli", "benchmarks.__main__"):
            wanted = {name for name in before if name.startswith("--")}
            used = set(" ".join(COMMANDS[program]).split())
            assert wanted - used <= (of_the_trainer if ".train_" in program else set()), program


@pytest.fixture
def inputs(users_folder, text_encoder, trained):
    """Writes what `COMMANDS` read, and returns the values of their words in capitals."""
    texts, topics = topic_texts(20)
    labels = [LABELS[topic] for topic in topics]
    rows = datasets.Dataset.from_dict({"text": texts, "label": labels, "known": [labels[0], *[""] * 79]})
    rows.push_to_hub("my-org/rows")
    rows.to_csv("rows.csv")
    rows.to_pandas().to_excel("rows.xlsx", sheet_name="Rows", index=False)
    datasets.Dataset.from_parquet("cifar10.parquet").push_to_hub("my-org/photos")
    Path("taxonomy.txt").write_text("\n".join([*LABELS.values(), "nature > sea"]))
    lines = (f"{list(LABELS).index(topic)}\t{text}\n" for text, topic in zip(texts, topics, strict=True))
    Path("data/agnewsdataraw-8000").write_text("".join(lines))
    for split in ("train", "validation", "test"):
        datasets.Dataset.from_dict({"text": texts, "labels": labels}).to_parquet(f"data/{split}.parquet")
    namer = save_writer(users_folder / "namer", text_encoder, "causal")
    return {
        "ENCODER": text_encoder,
        "NAMER": namer,
        **{name.upper(): str(run.out) for name, run in trained.items()},
    }


@pytest.mark.parametrize("program", COMMANDS)
def test_the_released_flags_run(program, inputs):
    for command in COMMANDS[program]:
        words = [inputs.get(word, word) for word in shlex.split(command)]
        if " " in program:
            assert main([program.split()[1], *words]) == 0, command
        else:
            assert import_module(program).main(words) == 0, command
    if ".train_" in program:
        script, words = import_module(program).SCRIPT, COMMANDS[program][0].split()
        given, saved = script.parse(words), json.loads(Path("a/config.json").read_text())
        assert all(saved[name] == given[name] for name in script.config_flags.split() if name in given)


def test_the_version_flag_runs(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out.startswith("contrasort 0.")
