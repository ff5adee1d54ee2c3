import csv
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from contrasort.algorithms.keywords import Vocabulary
from contrasort.algorithms.naming import Meaning, name_groups, name_mixed_groups
from contrasort.algorithms.phrases import Phrases
from contrasort.algorithms.privacy import is_publishable

EXAMPLES = Path(__file__).parents[2] / "examples"


def read(*groups):
    clusters = np.repeat(np.arange(len(groups)), [len(group) for group in groups]).astype(int)
    return Vocabulary([text for group in groups for text in group], clusters), clusters


def describe(*groups, **options):
    vocabulary, clusters = read(*groups)
    terms = vocabulary.terms(clusters, len(groups))
    names = name_groups(vocabulary, terms, **options)
    return [names.get(group) for group in range(len(groups))], list(map(vocabulary.keywords, terms))


def thrice(phrase):
    return [f"{phrase}, please", f"so, {phrase}", f"{phrase}!"]


def test_the_sample_topics_have_their_subject_as_first_keyword():
    with (EXAMPLES / "tickets.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    subjects = {"sign-in": "password", "late delivery": "delivery", "returns": "return", "app crash": "app"}

    _, keywords = describe(*([row["text"] for row in rows if row["topic"] == topic] for topic in subjects))

    assert [words[0] for words in keywords] == list(subjects.values())
    assert [len(words) for words in keywords] == [10] * 4


def test_a_terms_score_is_p_log_p_over_q():
    vocabulary, clusters = read(["tea", "a tea", "my tea", "milk"], ["the tea", "oil", "ink", "rum", "gin"])
    best = vocabulary.terms(clusters, 2)[0][0]
    assert (vocabulary.phrases.spelling(best.phrase), best.rows) == ("tea", 3)
    assert best.score == pytest.approx(0.75 * np.log(0.75 / (1.5 / 6)))


@given(st.lists(st.lists(st.sampled_from(["tea", "oil", "rum", "the", "."]), max_size=7), max_size=6))
def test_the_phrases_are_those_that_a_plain_search_finds(rows):
    rows = [[*row, ".", "gin"] for row in rows]
    runs = [
        (number, run)
        for number, row in enumerate(rows)
        for run in (tuple(row[at : at + size]) for size in (1, 2, 3, 4) for at in range(len(row) - size + 1))
        if "." not in run and "the" not in (run[0], run[-1]) and (len(run) == 1 or run[-1] != run[-2])
    ]
    counts = Counter(run for _, run in runs)
    phrases = Phrases([" ".join(row) for row in rows])
    found = {(row, phrases.spelling(phrase)) for row, phrase in zip(*phrases.holds.nonzero(), strict=True)}
    assert found == {(row, " ".join(run)) for row, run in runs if len(run) == 1 or counts[run] > 1}


def test_a_word_common_to_every_cluster_names_none():
    names, _ = describe(*([f"bitte, {text}" for text in thrice(word)] for word in ("karte", "konto")))
    assert names == ["karte", "konto"]


@pytest.mark.parametrize(
    "forms",
    [
        ("card", "cards"),
        ("charge", "charged", "charging"),
        ("delivery", "deliveries"),
        ("calorie", "calories"),
        ("meeting", "meetings"),
        ("address", "addresses"),
        ("ship", "shipped"),
    ],
)
def test_forms_of_one_word_are_one_keyword_in_the_commonest_form(forms):
    _, keywords = describe([f"a {forms[0]}", *forms], ["weather"])
    assert keywords[0] == [forms[0]]


def test_a_name_is_a_phrase_with_stop_words_only_inside():
    names, keywords = describe(thrice("to set an alarm for"), thrice("my credit score"))
    assert (names, keywords[1]) == (["set an alarm", "credit score"], ["credit score"])


def test_the_encoder_chooses_the_phrase_that_lies_nearest():
    groups = [f"urgent, {text}" for text in thrice("refund")], thrice("parcel")
    for nearest in ("urgent", "refund"):
        meaning = Meaning(
            lambda names, own=nearest: np.array([[name == own, 1.0] for name in names]), np.eye(2)
        )
        assert describe(*groups, meaning=meaning)[0] == [nearest, "parcel"]


def test_repeated_rows_count_once():
    assert describe(["asdf"] * 1000 + thrice("refund"), ["parcel"] * 9)[0] == ["refund", None]


def test_a_name_is_in_three_distinct_rows():
    assert describe(thrice("Jo Bloggs")[:2], thrice("parcel"))[0] == [None, "parcel"]


@pytest.mark.parametrize(
    "secret",
    [
        "jo@example.com",
        "https://example.com/a",
        "www.example.com",
        "AB1234567",
        "4111 1111 1111 1111",
        "221B Baker Street",
        "XXXX",
    ],
)
def test_addresses_numbers_and_masks_are_in_no_name(secret):
    assert describe(thrice(f"refund {secret}"), thrice("parcel"))[0][0] == "refund"


def test_unassigned_rows_are_ignored():
    groups = np.array([0, -1, 2])
    vocabulary = Vocabulary(["apple", "zebra", "pear"], groups)
    assert list(map(vocabulary.keywords, vocabulary.terms(groups, 3))) == [["apple"], [], ["pear"]]


def test_capitals_stay_only_where_they_belong_to_the_phrase():
    groups = (
        thrice("my Wells Fargo"),
        ["Refund it", "Refund me", "Refund us"],
        thrice("SQL"),
        thrice("URGENT"),
    )
    assert describe(*groups)[0] == ["Wells Fargo", "refund", "SQL", "urgent"]


# Model-written.
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("yes|yes!|yes, yes", "parcel|a parcel|my parcel", ["yes", "parcel"]),
        (
            "quiero cerrar la cuenta de Ana|no puedo entrar en la cuenta desde ayer|han bloqueado la cuenta",
            "el paquete todavía no ha llegado|dónde está el paquete|el paquete llegó muy tarde y roto",
            ["cuenta", "paquete"],
        ),
        ("मेरा कार्ड नहीं आया|कार्ड खो गया|कार्ड", "पासवर्ड भूल गया|नया पासवर्ड|पासवर्ड", ["कार्ड", "पासवर्ड"]),
        ("我的信用卡还没到|信用卡被拒了|申请信用卡", "忘记密码了|修改密码|密码不对", ["信用卡", "密码"]),
        (
            "アラームを設定してください|明日のアラームを設定する|アラームを設定したい",
            "今日の天気はどうですか|天気を教えてください|東京の天気は",
            ["アラームを設定", "天気"],
        ),
        ("บัตรเครดิตหาย|สมัครบัตรเครดิต|ขอบัตรเครดิตใหม่", "ok", ["บัตรเครดิต", None]),
        ("👍👍", "?!", [None, None]),
    ],
    ids=["one word", "Spanish", "Devanagari", "Chinese", "Japanese", "Thai", "no letters"],
)
def test_names_in_other_languages(first, second, expected):
    assert describe(*(own.split("|") for own in (first, second)))[0] == expected


def test_a_japanese_loanword_stays_whole():
    assert (
        describe(["牛乳をリマインドして", "明日リマインドする", "リマインドを消す"], thrice("tea"))[0][0]
        == "リマインド"
    )


def test_one_cluster_is_named_by_its_commonest_words():
    assert describe(["late parcel", "parcel lost", "my parcel"])[0] == ["parcel"]


def test_no_two_groups_get_forms_of_one_term_or_a_name_that_is_taken():
    assert describe(thrice("card"), thrice("cards"), thrice("tea"), taken=["Tea"])[0] == ["card", None, None]


def test_a_mixed_group_is_named_by_terms_that_cover_it():
    mixed = [*thrice("alarm"), "an alarm", *thrice("timer"), "rain", "snow"]
    vocabulary, groups = read(mixed, thrice("refund"))
    assert name_mixed_groups(vocabulary, groups, 2) == {0: "alarm, timer", 1: "refund"}


@given(
    st.lists(
        st.lists(st.text(max_size=30) | st.text("信用卡กิัab1@ \n", max_size=9), max_size=6),
        min_size=1,
        max_size=5,
    )
)
def test_any_texts_get_unique_single_line_names(groups):
    names = list(filter(None, describe(*groups)[0]))
    assert len(set(names)) == len(names)
    assert all(name.strip() and "\n" not in name and is_publishable(name) for name in names)
