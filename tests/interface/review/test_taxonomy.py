import threading

from contrasort import HierarchicalClassifier
from contrasort.review.taxonomy import ANSWERS_A_LESSON
from contrasort.trainers.teaching.tutor import Tutor
from support.reviews import reviewing
from support.sheets import facts, run, sheet


def asked(client):
    return client.get("/state")["question"]["row"]


def test_answers_and_new_categories_reach_the_sheet_and_the_model_over_two_saves(taxonomy):
    given = {}
    with reviewing(taxonomy) as client:
        for typed, written in ((["THINGS", " toys "], "things > toys"), (["sport"], "sport")):
            given[row := asked(client)] = written
            client.answer("label", rows=[row], paths=[typed])
            state = client.post("/save")
        assert (state["labelled"], state["answers"], state["unsaved"]) == (18, 0, False)

    assert {row: sheet(taxonomy)[row]["your_answer"] for row in given} == given
    assert "things > toys" in HierarchicalClassifier.from_pretrained(taxonomy / "model").classes_


def test_the_first_checks_and_then_every_fifth_row_are_random_and_count_saved_or_not(taxonomy):
    with reviewing(taxonomy, check=9) as client:
        kinds = []
        for count in range(19):
            question = client.settled()["question"]
            kinds.append(question["check"])
            client.answer("label", rows=[question["row"]], paths=[question["likeliest"][0]["path"]])
            if count == 13:
                client.post("/save")
                assert facts(taxonomy)["accuracy_rows"] == 10
    assert kinds == [True] * 9 + [False, False, False, False, True] * 2
    assert run("edit", taxonomy) == 0 and facts(taxonomy)["accuracy_rows"] == 11


def test_every_unlabelled_row_is_asked_about_once_and_undo_asks_again(taxonomy):
    with reviewing(taxonomy) as client:
        rows, state = [], client.settled()
        while state["question"]:
            rows.append(state["question"]["row"])
            state = client.answer("skip" if len(rows) % 2 else "label", rows=rows[-1:], paths=[["New"]])
        assert sorted(rows) == list(range(16, 60)) and state["added"] == [["New"]]
        assert client.undo()["question"]["row"] == rows[-1]


def test_undoing_its_only_answer_takes_a_new_category_away(taxonomy):
    with reviewing(taxonomy) as client:
        client.answer("label", rows=[asked(client)], paths=[["New"]])
        state = client.post("/undo", id=client.get("/state")["undo"]["id"])
        assert state["added"] == [] and ["New"] not in [c["path"] for c in state["question"]["likeliest"]]


def test_the_next_row_does_not_wait_for_learning_and_survives_its_failure(taxonomy, monkeypatch):
    began, may_end = threading.Event(), threading.Event()

    def slow(*arguments, **options):
        began.set()
        may_end.wait()
        raise MemoryError("no room")

    with reviewing(taxonomy) as client:
        monkeypatch.setattr(Tutor, "advise", slow)
        try:
            for _ in range(2 * ANSWERS_A_LESSON):
                state = client.post("/answer", do="label", rows=[asked(client)], paths=[["sport"]])
            assert began.wait(60) and state["learning"] and state["question"]
        finally:
            may_end.set()
        assert client.settled()["problem"] == "Could not learn (no room). Your answers are kept."
        monkeypatch.undo()
        assert client.answer("skip", rows=[asked(client)])["problem"] == ""


def test_a_category_that_the_sheet_could_not_hold_is_refused(taxonomy):
    with reviewing(taxonomy) as client:
        for paths in (None, [], [[]], ["sport"], [[1]], [[" "]], [["a | b"]], [["a > b"]], [["x" * 201]]):
            status, reply = client.send("POST", "/answer", {"do": "label", "rows": [20], "paths": paths})
            assert status == 400 and reply["error"], paths
        assert client.send("POST", "/answer", {"do": "label", "rows": [60], "paths": [["sport"]]})[0] == 400
        assert client.settled()["answers"] == 0
