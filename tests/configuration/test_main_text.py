import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from contrasort.configuration.main_text import main_text, passages, without_markup
from contrasort.configuration.text_cleaning import clean_text

SIGNATURE = "Kind regards, Sam Sample | Example Ltd, 12 Mill Road"
PIECES = [
    "<p>",
    "</p>",
    "<",
    ">",
    "<!--",
    "&amp;",
    "&#0;",
    "。",
    ". ",
    " A",
    "b",
    " ",
    "é",
    "](",
    "[",
    SIGNATURE,
]


def hashes(text):
    return {key for key, _ in passages(text)}


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        ('<div dir="ltr">My <b>c</b>ard<br>is lost</div><o:p></o:p>', "My card is lost"),
        ("<html><head><style>p {color: red}</style></head><!-- a > b --><P>Hi</P></html>", "Hi"),
        ("fish&nbsp;&amp; chips &#8211; it&#39;s &lt;b&gt;", "fish & chips – it's <b>"),
        ("see [the form](https://example.com/a?b=1) today", "see the form today"),
        ("<p>if a < b and c > d, mail <sam@example.com></p>", "if a < b and c > d, mail <sam@example.com>"),
    ],
)
def test_markup_leaves_what_a_reader_sees(text, seen):
    assert without_markup(text) == seen


@pytest.mark.parametrize("text", ["Sort a List<T>", "Centre a <div>", "R&D; ?a=1&copy=2", "x[i](y) <3 >:("])
def test_what_only_looks_like_markup_stays(text):
    assert without_markup(text) == text


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"my card is lost {SIGNATURE}", "my card is lost"),
        (f"Lost. {SIGNATURE.replace('12', '345')} PS: found it", "Lost. PS: found it"),
        (SIGNATURE, SIGNATURE),
        ("my kind regards to sam", "my kind regards to sam"),
    ],
)
def test_known_passages_go_unless_nothing_else_is_there(text, left):
    assert main_text(text, markup=False, boilerplate=hashes(SIGNATURE)) == left


def test_scripts_without_spaces_have_passages_too():
    closing = "よろしくお願いいたします。"
    assert (
        main_text(f"荷物が届きません。{closing}", markup=False, boilerplate=hashes(closing))
        == "荷物が届きません。"
    )


def test_the_hashes_are_part_of_the_saved_format():
    expected = hashlib.blake2b(b"Sent from phone 0", digest_size=8).hexdigest()
    assert list(passages("Sent from phone 15")) == [(expected, (0, 18))]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4)).map("".join).map(clean_text))
def test_a_text_stays_clean_and_never_grows_or_empties(text):
    left = main_text(text, markup=True, boilerplate=hashes(SIGNATURE))
    assert (clean_text(left), bool(left)) == (left, bool(text))
    assert len(left) <= len(text)
    assert main_text(text, markup=False, boilerplate=()) == text


@pytest.mark.parametrize(
    ("header", "kept"),
    [
        (
            "-----Original Message----- From: Al Bo <al@example.com> Sent: Monday, May 06, 2024 03:48 PM "
            "To: Cy Do <cy@example.com>; Help Desk Cc: Ed Subject: Late parcel",
            "Late parcel ",
        ),
        (
            "---------- Forwarded message --------- From: Al Bo <al@example.com> Date: Mon, 6 May 2024 at "
            "10:02 Subject: Late parcel To: Cy Do <cy@example.com>, <ed@example.com>",
            "Late parcel ",
        ),
        ("> From: al@example.com > To: Cy Do > Date: 6 May 2024 10:02", ""),
        ("Von: Al Bo Gesendet: Montag, 6. Mai 2024 10:02 An: Cy Do Betreff: Paket", "Paket "),
        ("On Mon, May 6, 2024 at 10:02 AM Al Bo <al@example.com> wrote: >", ""),
        ("Subject: Late Date: Mon, 6 May 2024 10:02:00 +0100 From: Al <al@example.com>", "Late "),
        ("Al Bo <al@example.com> schrieb am Mo., 6. Mai 2024, 10:02:", ""),
        ("Am 06.05.2024 um 10:02 schrieb Al Bo <al@example.com>:", ""),
        ("Le lun. 6 mai 2024 à 10:02, Al Bo <al@example.com> a écrit :", ""),
    ],
)
def test_a_quoted_mail_loses_its_header_and_keeps_its_subject(header, kept):
    text = f"Please see. {header} It never came."

    assert main_text(text, markup=True, mail=True) == f"Please see. {kept}It never came."
    assert main_text(text, markup=True) == text


@pytest.mark.parametrize(
    "text",
    [
        "From: London To: Paris Date: 4 March 2024 was late",
        "On 6 May I wrote: no reply",
        "Date: today. Subject: fees",
        "On 5 May you charged me $49.99 twice, so I wrote: please refund",
        "Le 12 mars 2024 à 10h30 mon colis est arrivé cassé et le vendeur a écrit : non",
    ],
)
def test_what_only_resembles_a_mail_header_stays(text):
    assert main_text(text, markup=True, mail=True) == text


@given(
    st.lists(st.sampled_from(["On", "Le", "my", "card", "4", "May", "10:30", "was", "Stolen"]), min_size=1)
)
def test_no_word_of_a_message_is_lost_beside_a_header(words):
    message = " ".join(["the", *words, "again."])
    block = "From: al@example.com Date: 6 May 2024 To: cy@example.com"
    text = f"{block} {message} On 6 May 2024 at 10:02, Al <al@example.com> wrote: {message} {block}"

    assert main_text(text, markup=True, mail=True) == f"{message} {message}"


def test_a_tag_that_prose_mentions_does_not_take_the_rest_with_it():
    assert main_text("I typed <script> and saw </div> twice", markup=True) == "I typed and saw twice"


def test_a_mail_loses_its_greeting_and_its_senders_names():
    reply = "Hi Cy, It broke. Thanks, Al Bo On Mon, 6 May 2024 at 10:02, "
    reply += "Cy Do <cy@example.com> wrote: > Why? Cy Do"

    assert main_text(reply, markup=True, mail=True) == "It broke. Why?"
