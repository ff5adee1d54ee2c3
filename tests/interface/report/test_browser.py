"""Unusual texts and sizes in Chromium. `open_report` also checks for errors and requests."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from contrasort.algorithms.accuracy import Estimate
from contrasort.files.facets import Facet
from contrasort.report import Suspect, layout
from contrasort.report.data import Figures, Level
from contrasort.report.notebook import InlineClusterReport, InlineTaxonomyReport
from contrasort.report.similarity import encode
from contrasort.steering.shares import CHECKED, Mean, Share
from contrasort.steering.waves import COUNTED, ROSE, Change, Comparison
from support.findings import MONTHS, finding
from support.pages import PHONE, chips, downloaded, groups, listed, places, saved, status, words
from support.reports import (
    KETTLES,
    PANS,
    TOYS_OTHER,
    blobs,
    cluster_report,
    taxonomy_report,
    with_everything,
)

pytestmark = pytest.mark.usefixtures("quick_map")

MARKUP = '</svg></script><!--<script>"\'><img id=injected src=x onerror="document.title=1">&amp;{{ 7 * 7 }}'
KINDS = ["photos", "categories"]
UNFOLD = "() => document.querySelectorAll('details').forEach(fold => fold.open = true)"
SPILLING = """() => [...document.querySelectorAll("html, .card, dialog, .dialog-body")]
  .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.id || box.className || box.tagName)"""
SEARCH = """queries => queries.map(value => {
  Object.assign(byId("search"), { value }).dispatchEvent(new Event("input"));
  return [listing.rows, [...byId("row-list").querySelectorAll("mark")].map(mark => mark.textContent)];
})"""
OUTSIDE = """all => all.filter(text => {
  const [own, frame] = [text, text.closest("svg")].map(node => node.getBoundingClientRect());
  return own.left < frame.left - 4 || own.right > frame.right + 4 || own.bottom > frame.bottom + 1;
}).map(text => text.textContent)"""


def report_full_of(text, kind):
    """Four rows, with `text` wherever a user's words can go."""
    name, other = text.strip(), f"{text}!"
    share = Share(name, "", "", 3, 1, 0.5, 1, CHECKED, 3, 1, 0, 20, 1, text)
    changes = Comparison(text, [Change(name, 0.1, 1, 0.9, ROSE, 0.01, 9, 90, 3, 3, COUNTED)])
    shared = {
        "title": text,
        "facts": {text: text},
        "notes": [text],
        "scores": {text: {text: 0.5}},
        "history": [{"step": 1, text: 1.0}],
        "cells": {text: [other] * 4},
        "figures": Figures(
            Estimate.of(np.arange(20) < 14), [share], [Mean(name, text, 3, 2, 2, 0, 3)], changes
        ),
        "facets": [
            Facet(text, "time", MONTHS, np.arange(4)),
            Facet(other, "category", [text, "b"], np.array([0, 0, 1, -1])),
        ],
        "findings": [
            finding(name=name, column=other, value=text, sentence=text),
            finding(name=name, column=text, sentence=text),
        ],
    }
    if kind == "categories":
        first, second = (name, name), (name, "b")
        return taxonomy_report(
            nodes=[(name,), first, second],
            texts=[text] * 4,
            truth=[[first]] * 4,
            predicted=[[second]] * 4,
            confidence=np.ones(4),
            suspects=[Suspect(text, text, [first], [second], 0.9)],
            label_vectors=np.eye(3),
            kept_tokens=[[(text, True), (text, False)]],
            descriptions={name: text},
            **shared,
        )
    own = {"names": [name] * 3, "keywords": [[other]] * 3}
    return cluster_report(
        4,
        items=[text] * 4,
        clusters=np.array([0, 1, 2, -1]),
        truth=[text] * 4,
        reasons={3: text},
        descriptions=[text, "", ""],
        broader=[Level(title="Broad", groups=np.array([0, 0, 1, -1]), **own)],
        duplicate_of=np.array([-1, 0, 0, -1]),
        embeddings_before=np.eye(4),
        thumbnail=lambda row: Image.new("RGB", (8, 8)) if row else None,
        **own | shared,
    )


def go_to(page, address):
    page.evaluate("address => { location.hash = address; }", address)


@pytest.mark.parametrize("kind", KINDS)
def test_markup_stays_text_in_the_page_and_in_saved_charts(open_report, kind):
    page = open_report(report_full_of(MARKUP, kind))
    assert page.inner_text("h1") == page.text_content(".finding figcaption") == MARKUP
    assert page.title() == f"{MARKUP} · contrasort"
    files = [saved(page, f"{figure} .save-svg") for figure in ("#shares", ".finding")]

    page.evaluate("views.groups.enter()")
    assert page.text_content("#group-list .name").replace("›", ">").startswith(MARKUP)
    page.click("[data-finding]")
    page.click("#more-filters")
    page.fill("#search", "<img")
    if kind != "categories":
        page.press("canvas", "ArrowUp")
        files.append(saved(page, ".save-map"))
    page.click("#row-list .open")
    assert page.inner_text("#row-view dt") == MARKUP and chips(page)[1] == f"{MARKUP}!: {MARKUP}"
    assert (page.locator("#injected, [onerror]").count(), page.locator("script").count()) == (0, 2)
    for svg in map(ElementTree.parse, files):
        assert not any(node.tag.endswith(("script", "img")) for node in svg.iter())
        assert MARKUP[:20] in "".join(svg.getroot().itertext())


@pytest.mark.parametrize(("text", "kind"), [("信用卡" * 40, "photos"), ("W" * 150, "categories")], ids=KINDS)
def test_nothing_overflows_a_phone_in_any_view(open_report, text, kind):
    page = open_report(report_full_of(text, kind), **PHONE)
    page.evaluate(UNFOLD)
    page.evaluate("byId('more-filters').click()")
    spilling = {"charts": page.eval_on_selector_all(".drawn:not([data-save=categories]) text", OUTSIDE)}

    filtered = f"q={text}&by.{text}!=0&colour=by.{text}!"
    for view in ("overview", "groups", "groups&level=broad", "teach", f"rows&pane=map&{filtered}", "rows"):
        go_to(page, f"view={view}")
        spilling[view[:20]] = page.evaluate(SPILLING)
    page.tap("#row-list .open")
    page.wait_for_selector("#row-view dd")
    spilling["row"] = page.evaluate(SPILLING)
    assert {view: boxes for view, boxes in spilling.items() if boxes} == {}
    assert page.evaluate("innerWidth") == PHONE["viewport"]["width"]


def test_downloads_guard_formulas_and_keep_everything_else(open_report):
    guarded = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1"]
    plain = ["-5", "+1.5e3", "007", 'a, "b"\nc', "信用卡", "a;=1"]
    page = open_report(cluster_report(11, 1, names=["=name\x01"], cells={"=text": guarded + plain}))
    assert "=name" in ElementTree.parse(saved(page, "#shares .save-svg")).getroot().itertext()

    page.click("#tab-rows")
    rows = downloaded(page)
    assert [row["'=text"] for row in rows] == [f"'{text}" for text in guarded] + plain
    page.click("#tab-groups")
    assert rows[0]["cluster_name"] == downloaded(page, "#download-groups")[0]["group"] == "'=name\x01"


def test_search_finds_words_phrases_and_names_in_any_script(open_report):
    items = [
        "Forgot my PIN",
        "hoping for pins",
        "hoping",
        "my credit\ncard",
        "card for credit",
        "credit cards",
    ]
    items += [
        "what's this",
        "what’s that",
        "クレジットカードを紛失した",
        "私のiPhoneが",
        "ลืมรหัสผ่าน",
        "Ｃafé (x+y)",
    ]
    items += ["ПАРОЛЬ забыт", "البطاقة مفقودة"]
    page = open_report(
        cluster_report(14, 2, items=items, names=["Lost, stolen", "Other things"]), "view=rows"
    )
    searches = {
        "pin": ([0, 1], ["PIN", "pin"]),
        '"pin"': ([0], ["PIN"]),
        "“credit card”": ([3], ["credit\ncard"]),
        '"credit car': ([3, 5], ["credit\ncar", "credit car"]),
        "what’s": ([6, 7], ["what's", "what’s"]),
        "紛失 カード": ([8], ["カード", "紛失"]),
        "ｶｰﾄﾞ": ([8], ["カード"]),
        "iphone": ([9], ["iPhone"]),
        "รหัส": ([10], ["รหัส"]),
        "cafe (x+": ([11], ["Ｃafé", "(x+"]),
        "пароль": ([12], ["ПАРОЛЬ"]),
        "роль": ([], []),
        "بطاقة": ([13], ["بطاقة"]),
        "lost stolen": ([], []),
    }
    found = page.evaluate(SEARCH, list(searches))
    assert dict(zip(searches, map(tuple, found), strict=True)) == searches
    page.click("text=Go to Lost, stolen")
    assert (status(page), chips(page)) == ("7 of 14 rows", ["Lost, stolen"])

    # Whatever is typed, marking keeps the text whole, and a quoted text finds itself.
    rng, letters = np.random.default_rng(0), [*"aİßﬁé\u0301ｶﾞ語😀 \\([*'’-", '"']
    pairs = [["".join(rng.choice(letters, size)) for size in (12, 3)] for _ in range(50)]
    broken = """pairs => pairs.filter(([text, value]) =>
        element("p", {}, ...highlighted(text, searchTerms(value))).textContent !== text ||
        !searcher(() => text)(0, searchTerms(`"${text.replaceAll('"', '" "')}"`)))"""
    assert page.evaluate(broken, pairs) == []


def test_any_address_opens_and_a_garbled_part_is_ignored(open_report):
    page = open_report("clusters")
    names = "by.date confidence who like moved level colour order at before pane in-view __proto__"
    values = ["x", "999", "-7", "9..2", "1.5", "constructor", "1_2", "NaN_1_1", "%", "0..999"]
    addresses = [
        "&".join(f"{name}={values[at % 10]}" for at, name in enumerate(names.split(), turn))
        for turn in range(0, 10, 2)
    ]
    visit = "all => all.map(own => (location.hash = `view=rows&${own}`, byId('row-count').textContent))"
    assert page.evaluate(visit, addresses) == ["160 rows"] * 5

    go_to(page, "view=constructor")
    assert page.is_visible("#overview")
    go_to(page, "view=rows&group=99")
    assert chips(page) == ["A cluster that has been merged or removed"]
    page.click("text=Show them all")
    assert status(page) == "160 rows"


def test_copies_and_unassigned_rows_are_marked_and_listed(open_report):
    report = with_everything(cluster_report(30, noun="sentence", reasons={2: "It is too long."}))
    report.clusters[[2, 7]], report.embeddings[[2, 7]], report.duplicate_of[5] = -1, np.nan, 1
    page = open_report(report)
    page.click(".tile:has-text('Copies')")
    assert places(page) == [0, 4, 8, 1, 5] and page.locator("#row-list .badge").count() == 3
    assert [(row["sentence"], row["duplicate_of"]) for row in downloaded(page)][-2:] == [
        ("2", ""),
        ("6", "2"),
    ]

    page.click("#row-list .open >> nth=4")
    page.click("text=Its copies")
    assert (places(page), chips(page)) == ([1, 5], ["Copies of sentence 2"])
    page.click("#more-filters")
    page.select_option("[aria-label=Copies]", "none")
    assert status(page) == "27 of 30 sentences"

    page.select_option("#group", label="Blank or unreadable")
    assert page.locator("#row-list .status").all_inner_texts() == ["It is too long.", "In no cluster"]
    assert [(row["cluster_name"], row["confidence"]) for row in downloaded(page)] == [("", "")] * 2
    go_to(page, "view=rows&like=9")  # Rows without a code must not shift the others'.
    assert sorted(places(page)[:9]) == list(range(5, 30, 3))


@pytest.mark.parametrize(("budget", "bits"), [(10**6, 4), (60 * 8, 2)])
def test_more_like_this_ranks_rows_by_their_codes(open_report, monkeypatch, budget, bits):
    monkeypatch.setattr("contrasort.report.similarity.BUDGET", budget)
    embeddings = blobs(60, 3, dim=48, noise=1)[0]
    page = open_report(cluster_report(60, embeddings=embeddings), "view=rows&like=8")

    codes = encode(embeddings)
    vectors = codes.unpacked()
    cosines = vectors @ vectors[7] / np.linalg.norm(vectors, axis=1)
    assert codes.bits == bits
    assert cosines[places(page)] == pytest.approx(np.sort(cosines)[::-1][:50], abs=1e-3)


def test_each_colouring_and_the_view_before_training_draw_a_different_map(open_report):
    report = cluster_report(30, embeddings_before=np.eye(30), truth=list("aab" * 5 + "b" * 15))
    page = open_report(report, "view=rows")
    draw = "() => (map.draw(), map.canvas.toDataURL())"
    pictures = {page.evaluate(draw)}
    page.check("#before")
    for colouring in ["cluster", "confidence", "true label"]:
        page.select_option("#colour", label=colouring)
        pictures.add(page.evaluate(draw))
    assert len(pictures) == 4

    page.click("#tab-groups")
    assert "10 rows · 100% labelled b" in words(page, "#group-list > li:has-text('name 2')")


def test_a_row_with_several_labels_is_listed_under_each(open_report):
    both = [KETTLES, TOYS_OTHER]
    rows = {"texts": ["toy kettle", "pot", "doll"], "confidence": np.array([0.9, 0.6, 0.5])}
    report = taxonomy_report(truth=[both] * 3, predicted=[both[::-1], [KETTLES, PANS], [TOYS_OTHER]], **rows)
    page = open_report(report)
    assert words(page, ".tile >> nth=0").startswith("Rows sorted 3 ")

    page.click("#shares [title=Home]")
    assert listed(page) == ["toy kettle", "pot"]
    page.select_option("#group", label="Toys (2)")
    row = downloaded(page)[0]
    assert listed(page) == ["toy kettle", "doll"]
    assert row["label"] == row["true_label"] == "Home > Kitchen > Kettles | Toys > Other"


def test_six_findings_lead_and_the_rest_are_folded(open_report):
    found = [finding(name="name 0", sentence=f"Finding {index}.") for index in range(8)]
    page = open_report(replace(with_everything(cluster_report(3)), findings=found))
    assert page.locator("figcaption:visible").all_inner_texts() == [own.sentence for own in found[:6]]
    page.click("text=2 more findings")
    assert page.locator("figcaption:visible").count() == 8


def test_a_sample_counts_every_row_and_keeps_the_inputs_numbers_and_cells(open_report, monkeypatch):
    monkeypatch.setattr(layout, "MAX_ROWS", 40)
    page = open_report(cluster_report(600, cells={"id": list(map(str, range(600)))}), "view=rows")

    rows = [int(text.split()[1]) for text in listed(page)]
    assert (
        status(page) == "40 rows sampled"
        and page.locator("#group option").last.inner_text() == "name 2 (200)"
    )
    assert [int(row["id"]) for row in downloaded(page)] == rows
    page.click("#row-list .open >> nth=9")
    page.click("text=More like this")
    page.reload()
    assert (chips(page), places(page)[0]) == ([f"Like row {rows[9] + 1}"], 9)


def test_100000_rows_are_all_searchable_in_a_small_document(open_report):
    page = open_report(cluster_report(100_000, 160), "view=rows", **PHONE)
    assert (status(page), len(places(page)), page.inner_text("#limits").strip()) == ("100,000 rows", 60, "")
    page.fill("#search", "99999")
    assert listed(page) == ["ticket 99999 about topic159"]


def test_5000_categories_are_searchable(open_report):
    leaves = [(f"top{index % 50}", f"leaf{index}") for index in range(4950)]
    answers = [[leaf] for leaf in leaves[:6]]
    page = open_report(taxonomy_report(nodes=leaves, truth=answers, predicted=answers), "view=groups")

    assert (page.inner_text("#group-count"), len(groups(page))) == ("4,950 categories, under 50 parents", 50)
    page.click(".fold-branch")
    assert len(groups(page)) == 60
    page.click("#more-groups")
    assert (len(groups(page)), page.inner_text("#more-groups")) == (120, "Show more (29 left)")
    page.fill("#find", "leaf4949")
    assert groups(page) == ["top49 › leaf4949"]


@pytest.mark.parametrize(
    ("report", "rows"),
    [
        (cluster_report(1, 1), "1 row"),
        (cluster_report(3, clusters=np.full(3, -1), truth=list("abc")), "3 rows"),
        (taxonomy_report(texts=[], truth=[], predicted=[], confidence=np.zeros(0)), "0 rows"),
        (taxonomy_report(predicted=[[]] * 6), "6 rows"),
    ],
    ids=["one row", "nothing assigned", "nothing held out", "nothing predicted"],
)
def test_nearly_empty_results_still_open(open_report, report, rows):
    page = open_report(report, "view=groups")
    go_to(page, "view=rows")
    assert status(page) == rows


def test_reports_work_inside_a_notebook(browser, tmp_path):
    reports = {
        "2": InlineClusterReport(**vars(cluster_report(3, title='"></iframe>&amp;', cells={"id": "abc"}))),
        "wok": InlineTaxonomyReport(**vars(taxonomy_report())),
    }
    notebook, errors = tmp_path / "notebook.html", []
    outputs = "".join(report._repr_html_() for report in reports.values())
    notebook.write_text(f"<meta charset=utf-8>{outputs}", encoding="utf-8")
    with browser.new_page(offline=True, viewport={"width": 600, "height": 1800}) as page:
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(notebook.as_uri())
        for at, (query, report) in enumerate(reports.items()):
            frame = page.query_selector_all("iframe")[at].content_frame()
            frame.click("#tab-rows")
            frame.fill("#search", query)
            assert (frame.inner_text("h1"), len(listed(frame))) == (report.title, 1)
            assert (frame.evaluate("origin"), frame.url, page.url) == (
                "null",
                "about:srcdoc",
                notebook.as_uri(),
            )
            with page.expect_download():
                frame.click("#download")
    assert errors == [] and all(len(repr(report)) < 80 for report in reports.values())
