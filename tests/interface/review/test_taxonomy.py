import threading

from contrasort import HierarchicalClassifier
from contrasort.review.learning import Snapshot
from contrasort.verbs.category_sorter import CategorySorter
from support.reviews import reviewing
from support.sheets import facts, groups, run, sheet, write
from support.tiny_taxonomy import labelled_texts


def reply(client, question, label, **options):
    return client.answer(
        [question["row"]], label, asked="check" if question["check"] else "chosen", **options
    )


def test_answers_and_new_categories_reach_the_sheet_and_the_model_over_two_saves(taxonomy):
    given = {}
    with reviewing(taxonomy) as client:
        for typed, written in (("THINGS >  toys ", "things > toys"), ("sport", "sport")):
            question = client.settled()["question"]
            given[question["row"]] = written
            reply(client, question, typed)
            shown, state = client.names(), client.post("/save")
            assert groups(taxonomy) == shown
        assert (state["steps"], state["unsaved"], state["recent"]) == (0, False, list(given)[::-1])

    assert {row: sheet(taxonomy)[row]["your_answer"] for row in given} == given
    assert "things > toys" in HierarchicalClassifier.from_pretrained(taxonomy / "model").classes_


def test_categories_are_renamed_moved_merged_and_removed_saved_or_not(taxonomy):
    with reviewing(taxonomy) as client:
        before, keys, given = (
            client.names(),
            client.group_keys(),
            [row["your_answer"] for row in sheet(taxonomy)],
        )
        client.edit("rename", "things", to="goods")
        client.edit("rename", "sport", to="hobbies > games")
        client.edit("merge", "goods > food > fruit", to="goods > tools")
        new = {"sport": "hobbies > games", "nature > sky": "nature > sky"}
        assert client.names() == [new.get(name, "goods > tools") for name in before]
        assert (client.group_keys()["goods > tools"], client.group_keys()["hobbies > games"]) == (
            keys["things > tools"],
            keys["sport"],
        )
        client.edit("remove", "nature")
        shown = client.names()
        status, refusal = client.send("POST", "/step", {"do": "split", "groups": [keys["sport"]]})
        assert status == 400 and "split by answers" in refusal["error"]

    assert run("edit", taxonomy) == 0
    assert groups(taxonomy) == shown and set(shown) == {"hobbies > games", "goods > tools"}
    new |= {"": "", "nature > sky": ""}
    assert [row["your_answer"] for row in sheet(taxonomy)] == [
        new.get(name, "goods > tools") for name in given
    ]


def test_only_save_fine_tunes(taxonomy, monkeypatch):
    presets, new_estimator = [], CategorySorter._new_estimator

    def noted(sorter):
        presets.append((estimator := new_estimator(sorter)).preset)
        return estimator.set_params(preset="fast")

    monkeypatch.setattr(CategorySorter, "_new_estimator", noted)
    monkeypatch.setattr("contrasort.trainers.hgclr.auto.LEAST_LABELS", 18)
    with reviewing(taxonomy) as client:
        for row in (20, 21):
            client.answer([row], "sport")
            client.post("/save")
    assert presets == ["fast", "fast", "auto"]


def test_a_model_from_an_earlier_wave_is_taught_and_not_fitted_again(taxonomy, tmp_path, monkeypatch):
    source = write(tmp_path / "next.csv", [{"text": text} for text in labelled_texts(8, seed=1)[0]])
    assert run("update", taxonomy, source, "--out", tmp_path / "next") == 0
    monkeypatch.setattr(CategorySorter, "fit", None)
    with reviewing(tmp_path / "next") as client:
        before, question = client.names(), client.settled("checks")["question"]
        assert reply(client, question, "things > toys")["problem"] == ""
        assert client.names()[question["row"]] == "things > toys"
        client.undo()
        assert client.names() == before
        assert client.undo("redo")["checks"] == 1
        shown = client.names()
        client.post("/save")
    assert groups(tmp_path / "next") == shown


def test_the_first_checks_and_then_every_fifth_row_are_random_and_count_saved_or_not(taxonomy):
    with reviewing(taxonomy, check=9) as client:
        kinds, state = [], client.settled()
        ahead = [question["row"] for question in state["questions"]]
        for count in range(15):
            kinds.append(state["question"]["check"])
            state = reply(client, state["question"], state["question"]["choices"][0][0], wait=False)
            state = state if state["question"] and state["question"]["choices"] else client.settled()
            if count == 3:
                assert state["recent"] == ahead[::-1], "the questions come as they were announced"
            if count == 13:
                client.post("/save")
                assert facts(taxonomy)["accuracy_rows"] == 10
        assert client.settled("checks")["question"]["check"] and client.settled()["checks"] == 11
        assert client.answer([59], "sport", asked="check")["checks"] == 11, "a row out of turn is not random"
    assert kinds == [True] * 10 + [False, False, False, False, True]
    assert run("edit", taxonomy) == 0 and facts(taxonomy)["accuracy_rows"] == 11


def test_every_unlabelled_row_is_asked_about_once_and_undo_asks_again_without_the_undone_category(taxonomy):
    with reviewing(taxonomy) as client:
        rows, state = [], client.settled()
        while len(rows) < 43:
            rows.append(state["question"]["row"])
            state = client.post("/step", do="skip", rows=rows[-1:], asked="chosen")
            state = state if state["question"] else client.settled()
        last = client.settled()["question"]
        assert reply(client, last, "New")["question"] is None and "New" in client.group_keys()
        assert sorted([*rows, last["row"]]) == list(range(16, 60))
        again = client.undo()["question"]
        assert again["row"] == last["row"] and "New" not in client.group_keys()
        assert {key for key, _ in again["choices"]} == {key for key, _ in last["choices"]}


def test_the_next_row_does_not_wait_for_learning_and_survives_its_failure(taxonomy, monkeypatch):
    began, may_end = threading.Event(), threading.Event()

    def slow(*arguments, **options):
        began.set()
        may_end.wait()
        raise MemoryError("no room")

    with reviewing(taxonomy) as client:
        state = client.settled()
        monkeypatch.setattr(Snapshot, "after", slow)
        try:
            for _ in range(10):
                state = reply(client, state["question"], "sport", wait=False)
            assert began.wait(60) and state["learning"] and state["question"]
        finally:
            may_end.set()
        assert client.settled()["problem"] == "Could not learn (no room). Your answers are kept."
        monkeypatch.undo()
        state = reply(client, state["question"], "sport")
        assert (state["problem"], state["steps"], state["learning"]) == ("", 11, False)


def test_a_category_that_the_sheet_could_not_hold_is_refused(taxonomy):
    with reviewing(taxonomy) as client:
        for label in ([" "], ["a | b"], ["a > > b"], ["x" * 201], ["sport", "(none)"]):
            status, refusal = client.send("POST", "/step", {"do": "answer", "rows": [20], "labels": [label]})
            assert status == 400 and refusal["error"], label
        assert client.settled()["steps"] == 0
