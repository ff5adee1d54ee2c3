"""`--teacher` on `train` and `edit`, against a mock."""

import pytest

from support.chat import error, teacher_server
from support.reviews import reviewing
from support.sheets import (
    CODES,
    answers,
    change,
    coded_rows,
    facts,
    groups,
    predicted,
    run,
    sheet,
    snapshot,
    write,
)
from support.tiny import TOPICS


def topic_of(text):
    return next(topic for topic, words in TOPICS.items() if text.split()[1] in words)


def code_of(text):
    return CODES[topic_of(text)]


def replies(folder):
    return {row["text"]: row["teacher_answer"] for row in sheet(folder) if row["teacher_answer"]}


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CONTRASORT_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def train(tmp_path, text_encoder):
    """The words that sort 160 rows by the topics' names."""
    (tmp_path / "topics.txt").write_text("\n".join(TOPICS))
    source = write(tmp_path / "rows.csv", coded_rows(40, labelled=0))
    return ["train", source, "--taxonomy", tmp_path / "topics.txt", "--encoder", text_encoder]


def test_a_teacher_teaches_is_scored_by_later_checks_and_is_paid_once(train, tmp_path, capsys):
    folder = tmp_path / "out"
    with teacher_server(topic_of) as server:
        flags = ["--teacher", server.url + "?key=hush", "--teacher-model", "m", "--teacher-rows", 72]
        assert run(*train, *flags, "--out", folder) == 0
        assert "up to 72 rows" in capsys.readouterr().err
        assert run(*train, *flags, "--out", tmp_path / "again") == run("edit", folder, *flags) == 0
    assert sorted(server.texts) == sorted(replies(folder)) and len(server.texts) == 72
    assert groups(folder) == groups(tmp_path / "again") == [topic_of(row["text"]) for row in sheet(folder)]
    assert not answers(folder) and facts(folder)["accuracy"] is None
    assert not any(b"hush" in content for content in snapshot(folder).values())

    assert run("ask", folder, "--rows", 12, "--check", 12) == 0
    asked = [at for at, row in enumerate(sheet(folder)) if row["ask"]]
    change(folder, {at: {"your_answer": "ok" if at in asked[3:] else "other"} for at in asked})
    assert run("edit", folder) == 0
    found = facts(folder)
    assert (found["teacher"], found["teacher_rows"], found["teacher_accuracy"]) == (
        "m at 127.0.0.1",
        72,
        0.75,
    )
    assert "and the teacher 9, which is 75%" in capsys.readouterr().out
    assert len(replies(folder)) == 72 and groups(folder).count("other") >= 3


def test_a_persons_answer_binds_and_is_an_example_unless_it_is_a_check(folder):
    assert run("ask", folder, "--rows", 4, "--check", 2) == 0
    rows = sheet(folder)
    asked = {at: bool(row["check"]) for at, row in enumerate(rows) if row["ask"]}
    change(folder, {at: {"your_answer": "ok"} for at in asked})
    with teacher_server(lambda text: "sky") as server:
        assert run("edit", folder, "--teacher", server.url, "--teacher-rows", 20) == 0
    assert len(answers(folder)) == 16 and len(replies(folder)) == 20
    instructions = "".join(str(body["messages"]).rpartition("Rows:")[0] for _, _, body in server.requests)
    assert all((rows[at]["text"] in instructions) != is_check for at, is_check in asked.items())
    assert sum(group == code_of(row["text"]) for group, row in zip(groups(folder), rows, strict=True)) >= 38


def test_the_count_of_doubts_follows_the_answers_that_it_is_of(tmp_path, text_encoder, capsys):
    rows = [{"text": row["text"], "given": topic_of(row["text"])} for row in coded_rows(30)]
    rows[0]["given"] = next(topic for topic in TOPICS if topic != rows[0]["given"])
    for row in rows[100:]:
        row["given"] = ""
    words = ["train", write(tmp_path / "rows.csv", rows), "--labels", "given", "--preset", "fast"]
    with teacher_server(topic_of) as server:
        assert run(*words, "--encoder", text_encoder, "--teacher", server.url, "--out", tmp_path / "out") == 0
    said = capsys.readouterr().out
    assert "100 rows have your answer.\nThe model doubts 1 of those" in said
    assert "20 rows have the teacher's label" in said


def test_the_rows_on_which_the_two_disagree_are_asked_first_and_replies_follow_a_rename(folder):
    wrong = [row["text"] for row in sheet(folder) if not row["your_answer"] and code_of(row["text"]) == "01"]
    with teacher_server(lambda text: "02" if text in wrong else "sky") as server:
        assert run("edit", folder, "--teacher", server.url) == 0
    assert run("edit", folder, "--rename", "02=tools") == 0
    assert {replies(folder)[text] for text in wrong} == {"tools"}

    rows = zip(sheet(folder), groups(folder), strict=True)
    disputed = {at for at, (row, own) in enumerate(rows) if row["teacher_answer"] not in ("", own)}
    assert run("ask", folder, "--rows", len(disputed) + 2, "--check", 0) == 0
    places = {at: int(row["ask"]) for at, row in enumerate(sheet(folder)) if row["ask"]}
    assert set(sorted(places, key=places.get)[:-2]) == disputed and len(disputed) > 10
    with reviewing(folder) as client:
        row, said = client.settled()["question"]["row"], dict(client.get("/sorting")["replies"])
    assert places[row] == 1 and said[row] == [sheet(folder)[row]["teacher_answer"]]


def test_two_commands_lead_from_nothing_to_a_named_classifier(tmp_path, text_encoder):
    """The teacher finds that the weather fits none of the names."""
    folder, rows = tmp_path / "out", coded_rows(30, labelled=0)
    source = write(tmp_path / "rows.csv", [{"text": row["text"]} for row in rows])
    with teacher_server(
        lambda text: "(none)" if topic_of(text) == "sky" else topic_of(text).title()
    ) as server:
        label = server.answer
        server.answer = lambda prompt: (
            label(prompt)
            if "\nRows:\n" in prompt
            else '{{"name": "{0}", "description": "All about {0}."}}'.format(
                topic_of(prompt.splitlines()[1][2:]).title()
            )
        )
        words = ["--clusters", 4, "--encoder", text_encoder, "--namer", server.url]
        assert run("cluster", source, *words, "--out", folder) == 0
        assert run("edit", folder, "--teacher", server.url, "--teacher-rows", 60) == 0
    assert "All about Fruit." in server.prompts[-1]
    texts = [row["text"] for row in coded_rows(5, seed=9)]
    wanted = ["(none)" if topic_of(text) == "sky" else topic_of(text).title() for text in texts]
    assert predicted(folder, texts) == wanted and facts(folder)["answers"] == 0
    card = (folder / "model" / "README.md").read_text(encoding="utf-8")
    assert (
        "Answers from a person | 0" in card and "regroupings by a teacher after fitting | 1 |" in card.lower()
    )
    assert "labels from a teacher" not in card.lower()

    assert run("train", folder, "--out", tmp_path / "taxonomy") == 0
    assert predicted(tmp_path / "taxonomy", texts) == wanted


def test_a_teacher_that_fails_midway_changes_nothing_and_the_next_run_goes_on(train, tmp_path, capsys):
    folder = tmp_path / "out"
    assert run(*train, "--out", folder) == 0
    before = snapshot(folder)
    with teacher_server(topic_of) as server:
        label = server.answer
        server.answer = lambda prompt: label(prompt) if len(server.requests) < 2 else error(401, "No.")
        assert run("edit", folder, "--teacher", server.url, "--teacher-rows", 40) == 2
        assert "CONTRASORT_NAMER_KEY" in capsys.readouterr().err and snapshot(folder) == before
        server.answer, server.requests = label, []
        assert run("edit", folder, "--teacher", server.url, "--teacher-rows", 40) == 0
    assert len(server.texts) == 20 and len(replies(folder)) == 40


def test_replies_carry_on_to_the_next_wave_and_another_teacher_starts_anew(train, tmp_path, capsys):
    first, second, third = (tmp_path / name for name in ("first", "second", "third"))
    with teacher_server(topic_of) as server:
        assert run(*train, "--teacher", server.url, "--teacher-rows", 30, "--out", first) == 0
        new = write(tmp_path / "new.csv", coded_rows(10, seed=4, start=500, labelled=0))
        assert run("update", first, new, "--out", second) == 0
        assert run("edit", second, "--teacher", server.url) == 2
        assert "`contrasort train` on that folder" in capsys.readouterr().err
        assert run("train", second, "--out", third) == 0
        assert groups(third) == [topic_of(row["text"]) for row in sheet(third)]
        assert run("edit", first, "--teacher", server.url, "--teacher-model", "b", "--teacher-rows", 9) == 0
    assert len(replies(first)) == 9 and len(server.texts) == 39


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--teacher-rows", 5], "--teacher-rows needs a teacher"),
        (["--teacher", "llama3"], "must be the URL"),
        (["--teacher", "{url}", "--preset", "paper"], "The papers have no teacher"),
        (["--teacher", "{url}"], "Cannot use the teacher"),
    ],
)
def test_a_teacher_that_cannot_work_is_refused_before_any_work(train, tmp_path, capsys, flags, message):
    with teacher_server(topic_of) as server:
        server.models = server.no_messages = error(401, "No.")
        assert (
            run(*train, *(str(own).format(url=server.url) for own in flags), "--out", tmp_path / "out") == 2
        )
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists() and not server.texts
