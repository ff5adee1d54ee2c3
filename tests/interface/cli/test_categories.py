"""The verbs on a taxonomy, of texts and of images."""

import random
import shutil

import pytest
from PIL import Image

from contrasort import HierarchicalClassifier
from support.reviews import reviewing
from support.sheets import answers, change, facts, groups, next_command, predicted, read, run, sheet, write
from support.tiny import topic_texts
from support.tiny_taxonomy import LABELS

FRUIT, TOOLS, SPORT, SKY = (LABELS[topic] for topic in ("fruit", "tools", "sport", "sky"))


def rows_of(*topics, seed=0, start=0, labelled=0):
    pairs = [pair for pair in zip(*topic_texts(40, seed=seed), strict=True) if pair[1] in topics]
    return [
        {"id": f"n{start + at}", "text": text, "topic": topic, "given": LABELS[topic] * (at < labelled)}
        for at, (text, topic) in enumerate(pairs)
    ]


@pytest.fixture(scope="module")
def _three(tmp_path_factory, text_encoder):
    root = tmp_path_factory.mktemp("three")
    source = write(root / "rows.csv", rows_of("fruit", "tools", "sport", labelled=24))
    (root / "tree.txt").write_text("\n".join([FRUIT, TOOLS, SPORT]))
    flags = ["--labels", "given", "--taxonomy", root / "tree.txt", "--encoder", text_encoder]
    assert run("train", source, *flags, "--out", root / "out") == 0
    return root / "out"


@pytest.fixture
def three(_three, tmp_path, monkeypatch):
    """A taxonomy without the sky, free to change."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(_three, tmp_path / "three")


@pytest.mark.parametrize(
    ("flags", "moves"),
    [
        (["--rename", "things=Stuff"], {FRUIT: "Stuff > food > fruit", TOOLS: "Stuff > tools"}),
        (["--rename", "sport=things > games, outdoors"], {SPORT: "things > games, outdoors"}),
        (["--merge", "sport,tools"], {TOOLS: SPORT}),
        (["--merge", "things,things > tools"], {TOOLS: "things"}),
    ],
)
def test_a_rename_or_a_merge_moves_no_other_row_and_lasts_through_learning(three, flags, moves):
    before, given = groups(three), answers(three)

    assert run("edit", three, *flags) == 0

    assert groups(three) == [moves.get(name, name) for name in before]
    assert predicted(three, [row["text"] for row in sheet(three)]) == groups(three)
    change(three, {100: {"your_answer": "ok"}})
    assert run("edit", three) == 0
    assert answers(three) == {key: moves.get(name, name) for key, name in given.items()} | {
        "n100": groups(three)[100]
    }
    assert set(groups(three)) == {moves.get(name, name) for name in before}


def test_a_removed_category_gives_up_its_rows_and_its_answers_go_to_the_history(three):
    before, given = groups(three), answers(three)

    assert run("edit", three, "--remove", "things > food") == 0

    assert all(new == old or old == FRUIT for old, new in zip(before, groups(three), strict=True))
    assert list(HierarchicalClassifier.from_pretrained(three).classes_) == [SPORT, TOOLS]
    assert answers(three) == {key: name for key, name in given.items() if name != FRUIT}
    assert len(read(three / "history" / "answers.csv")) == list(given.values()).count(FRUIT)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--rename", "cakes=pies"], "No single category is called 'cakes'"),
        (["--rename", "tools=FOOD"], "would both be called"),
        (["--merge", "tools,things"], "any parent first"),
        (["--remove", "things"], "fewer than two"),
        (["--split", "sport"], "split by answers"),
        (["--levels"], "is for clusters"),
    ],
)
def test_an_impossible_edit_is_refused(three, capsys, flags, message):
    assert run("edit", three, *flags) == 2
    assert message in capsys.readouterr().err


def test_a_mistyped_category_is_asked_about_and_an_emptied_one_goes(three, capsys):
    change(three, {100: {"your_answer": "sprot"}})
    assert run("edit", three) == 2 and "one letter from 'sport'" in capsys.readouterr().err
    change(three, {100: {"your_answer": '"sprot"'}})
    assert run("edit", three) == 0
    moved = {at: {"label": TOOLS} for at, name in enumerate(groups(three)) if name in (SPORT, "sprot")}
    change(three, moved)

    assert run("edit", three) == 0

    assert list(HierarchicalClassifier.from_pretrained(three).classes_) == [FRUIT, TOOLS]


def test_an_update_proposes_the_new_topic_which_can_be_named_and_corrected(three, tmp_path):
    rows = rows_of("sky", "fruit", seed=1, start=1000)
    source, week = write(tmp_path / "week.csv", rows), tmp_path / "week"
    assert run("predict", three, source, "--flag-outliers", "--out", "flags.csv") == 0
    flagged = [row["topic"] for row in read(tmp_path / "flags.csv") if row["outlier"] == "True"]
    assert flagged.count("sky") >= 32 and flagged.count("fruit") <= 4

    assert run("update", three, source, "--out", week) == 0

    [proposed] = {name for name in groups(week) if name.startswith("(new) ")}
    wanted = [proposed if row["topic"] == "sky" else FRUIT for row in rows]
    assert sum(map(str.__eq__, groups(week), wanted)) >= 76 and not answers(week)

    row = groups(week).index(FRUIT)
    change(week, {row: {"your_answer": "things > toys"}})
    assert run("edit", week, "--rename", f"{proposed}={SKY}") == 0
    assert answers(week) == {rows[row]["id"]: "things > toys"}
    # This week had no tools and no sport, and the model still knows them.
    assert predicted(week, ["hammer saw drill", "golf judo polo", "rain fog snow"]) == [TOOLS, SPORT, SKY]


def test_answers_teach_a_model_whose_training_rows_are_not_at_hand(three, tmp_path):
    shutil.copytree(three / "model", "bare")
    rows = rows_of("sky", "tools", seed=1)
    assert run("edit", "bare", "--input", write(tmp_path / "week.csv", rows), "--out", "week") == 0
    sky = [at for at, row in enumerate(rows) if row["topic"] == "sky"]
    change(tmp_path / "week", {at: {"your_answer": SKY} for at in sky[:6]})

    assert run("edit", "week") == 0

    assert (
        sum(name == LABELS[row["topic"]] for name, row in zip(groups(tmp_path / "week"), rows, strict=True))
        >= 72
    )
    assert predicted("week", ["apple pear plum"]) == [FRUIT]


def test_findings_count_the_answers_and_the_doubted_ones_are_listed(tmp_path, text_encoder):
    rows, generator = rows_of("fruit", "tools", "sport", labelled=120), random.Random(0)
    for row in rows:  # Nothing in these texts tells that they are urgent.
        is_urgent = generator.random() < 0.1
        row |= {"shop": "north" if is_urgent or generator.random() < 0.1 else "south"}
        row |= {"given": "urgent"} if is_urgent else {}
    flags = ["--labels", "given", "--by", "shop", "--preset", "fast", "--encoder", text_encoder]
    out = tmp_path / "out"

    assert run("train", write(tmp_path / "rows.csv", rows), *flags, "--out", out) == 0

    assert groups(out) == predicted(out, [row["text"] for row in rows]) == [row["given"] for row in rows]
    urgent = next(row for row in read(out / "findings.csv") if row["label"] == "urgent")
    assert (urgent["value"], int(urgent["rows"])) == ("north", groups(out).count("urgent"))
    assert {row["your_answer"] for row in read(out / "doubts.csv")} == {"urgent"}
    assert facts(out)["accuracy_low"] < facts(out)["accuracy"] <= facts(out)["accuracy_high"]


def test_sentences_are_cut_alike_from_clusters_to_a_tree_a_classifier_and_the_next_wave(
    tmp_path, text_encoder, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    texts = topic_texts(20)[0]
    rows = [
        {"id": str(at), "reply": f"{one}! {two.capitalize()}."}
        for at, (one, two) in enumerate(zip(texts[::2], texts[1::2], strict=True))
    ]
    source = write(tmp_path / "rows.csv", rows)
    assert (
        run(
            "cluster",
            source,
            "--per",
            "sentence",
            "--clusters",
            4,
            "--encoder",
            text_encoder,
            "--out",
            "found",
        )
        == 0
    )
    assert run("tree", "found", "--out", "tree.csv") == 0
    assert run(*next_command(capsys.readouterr().out)) == 0
    assert run("predict", "found-2", source, "--out", "next.csv") == 0
    assert (
        run(
            "train",
            source,
            "--per",
            "sentence",
            "--taxonomy",
            write(tmp_path / "t.csv", [{"name": name} for name in LABELS]),
            "--encoder",
            text_encoder,
            "--out",
            "named",
        )
        == 0
    )

    mentions = [row["mention"] for row in sheet(tmp_path / "found")]
    assert len(mentions) == 80 and not answers(tmp_path / "found-2")
    for path in ("found-2/assignments.csv", "next.csv", "named/assignments.csv"):
        assert [row["mention"] for row in read(tmp_path / path)] == mentions
    assert [row["label"] for row in read(tmp_path / "next.csv")] == groups(tmp_path / "found-2")


def colours(folder):
    return [row["path"].split("/")[0] for row in sheet(folder)]


def test_images_are_learnt_from_their_subfolders_and_every_verb_goes_on(photos, image_encoder, tmp_path):
    out, blue = tmp_path / "out", shutil.move(photos / "blue", tmp_path / "blue")
    assert (
        run("train", photos, "--labels", "folder", "--by", "folder", "--encoder", image_encoder, "--out", out)
        == 0
    )
    assert groups(out) == colours(out) and len(read(out / "findings.csv")) >= 1
    assert predicted(out, [Image.new("RGB", (9, 9), (220, 20, 20))]) == ["red"]

    assert run("edit", out, "--rename", "red=warm > red") == 0
    with reviewing(out) as client:
        client.answer([0], "warm > red")
        client.post("/save")
    assert [row["your_answer"] for row in sheet(out)][:2] == groups(out)[:2] == ["warm > red", "green"]

    assert run("update", out, blue, "--flag-outliers", "--out", tmp_path / "next") == 0
    assert set(groups(tmp_path / "next")) == {"(new) topic"}
    change(tmp_path / "next", {0: {"your_answer": "blue"}, 1: {"your_answer": "blue"}})
    assert run("train", tmp_path / "next", "--out", tmp_path / "anew") == 0
    assert run("predict", tmp_path / "anew", photos, "--out", tmp_path / "all.csv") == 0
    assert set(groups(tmp_path / "anew")) == {"blue"}
    assert [row["label"] for row in read(tmp_path / "all.csv")] == groups(out)


@pytest.mark.parametrize("start", ["cluster", "ask"])
def test_images_are_learnt_from_a_few_answers(photos, image_encoder, tmp_path, capsys, start):
    flags, out = ["--encoder", image_encoder], tmp_path / "out"
    if start == "cluster":
        assert run("cluster", photos, *flags, "--out", out) == run("ask", out, "--rows", 6) == 0
        path, column, going_on = (
            out / "assignments.csv",
            "your_answer",
            ["train", out, "--out", tmp_path / "round"],
        )
    else:
        path = tmp_path / "round.csv"
        assert run("ask", photos, *flags, "--rows", 6, "--out", path) == 0
        column, going_on = "label", next_command(capsys.readouterr().out)
    write(path, [row | {column: row["path"].split("/")[0] * bool(row["ask"])} for row in read(path)][::-1])

    assert run(*going_on) == 0

    assert (
        groups(tmp_path / "round") == colours(tmp_path / "round")
        and facts(tmp_path / "round")["answers"] == 6
    )
