"""The reports in Chromium. `open_report` also checks for console errors and network requests."""

import numpy as np
import pytest
from PIL import Image

from contrasort.files.facets import Facet
from contrasort.report import Suspect
from contrasort.report.data import Level
from support.pages import downloaded, listed, place_of, status, zoom
from support.reports import KETTLES, PANS, blobs, cluster_report, taxonomy_report

MARKUP = '</script><!--<script>"\'><img id=injected src=x onerror="document.title=1">{{ 7 * 7 }}'
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
PIXELS = "() => { map.draw(); return map.canvas.toDataURL(); }"


def reports_full_of(text):
    shared = {"title": text, "facts": {text: text}, "notes": [text], "scores": {text: {text: 0.5}}}
    shared["history"] = [{"step": 1, text: 1.0}]
    clusters = {"items": [text] * 4, "clusters": np.array([0, 1, 2, -1]), "names": [text] * 3, **shared}
    clusters |= {"keywords": [[text]] * 3, "truth": [text] * 4, "reasons": {3: text}}
    clusters["embeddings_before"] = np.eye(4)
    level = Level(title=text, groups=clusters["clusters"], names=[text] * 3, keywords=[[text]] * 3)
    clusters |= {"broader": [level], "finer": [level], "descriptions": [text] * 3}
    clusters["facets"] = [Facet(text, "category", [text, "b"], np.array([0, 0, 1, -1]))]
    clusters["duplicate_of"] = np.array([-1, 0, 0, -1])
    first, second = (text, text), (text, "b")
    return [
        cluster_report(4, **clusters),
        cluster_report(4, thumbnail=lambda row: Image.new("RGB", (8, 8)), **clusters),
        taxonomy_report(
            nodes=[(text,), first, second],
            texts=[text] * 6,
            truth=[[first]] * 6,
            predicted=[[second]] * 6,
            suspects=[Suspect(text, text, [first], [second], 0.9)],
            label_vectors=np.eye(3),
            kept_tokens=[[(text, True), (text, False)]],
            **shared,
        ),
    ]


def test_search_filters_order_and_pages_combine(open_report):
    page = open_report(cluster_report())
    page.click("#rows [data-page=next]")
    assert (status(page), listed(page)[0]) == ("51–100 of 120", "ticket 50 about topic2")

    page.fill("#search", "TOPIC1 about")
    assert status(page) == "1–40 of 40"
    assert page.locator(".card:visible h3 bdi").all_inner_texts() == ["name 1"]
    page.click("#more-filters")
    page.select_option("[data-filter=confidence]", label="80% and above")
    page.select_option("#order", "sure")
    assert listed(page) == [f"ticket {row} about topic1" for row in range(118, 95, -3)]
    assert [row["row"] for row in downloaded(page)] == [str(row + 1) for row in range(118, 95, -3)]

    page.select_option("#cluster", "0")
    assert status(page) == "Nothing matches"
    page.click("#filters .clear")
    assert status(page) == "1–50 of 120"
    page.click(".card >> text=Show 40 rows")
    assert page.input_value("#cluster") == "0"


def test_the_mouse_picks_zooms_and_drags(open_report):
    page = open_report(cluster_report())
    page.hover("canvas", position=place_of(page, 7))
    assert "ticket 7 about" in page.inner_text(".tooltip")

    page.click("canvas", position=place_of(page, 7))
    assert page.inner_text("#rows [aria-current] .text") == "ticket 7 about topic1"
    assert status(page) == "1–40 of 40"

    page.click("#filters .clear")
    page.check("#in-view")
    start = place_of(page, 7)
    page.hover("canvas", position=start)
    page.keyboard.down("Control")
    for _ in range(5):
        page.mouse.wheel(0, -200)
    page.keyboard.up("Control")
    page.wait_for_selector("canvas[data-zoom^='10']")
    assert place_of(page, 7) == pytest.approx(start, abs=15)
    assert "ticket 7 about topic1" in listed(page) and len(listed(page)) <= 40

    page.click("button[data-zoom=reset]")
    box = page.locator("canvas").bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 130, box["y"] + 100)
    page.mouse.up()
    assert place_of(page, 7)["x"] == pytest.approx(start["x"] + 30, abs=1)


def test_the_keyboard_alone_works_the_explorer(open_report):
    page = open_report(cluster_report())

    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reached {selector}")

    tab_to("#search")
    page.keyboard.type("ticket")
    tab_to("canvas")
    for key in ["+", "+", "-", "ArrowLeft", "Enter"]:
        page.keyboard.press(key)
    assert (zoom(page), status(page), page.locator("#rows [aria-current]").count()) == (1.6, "1–40 of 40", 1)
    page.keyboard.press("Escape")
    tab_to("#legend input")
    page.keyboard.press("ArrowDown")
    assert listed(page)[0] == "ticket 1 about topic1"


def test_each_colouring_and_the_view_before_training_draw_a_different_map(open_report):
    report = cluster_report(embeddings_before=blobs(120, 3, noise=2)[0], truth=list("ab" * 60))
    page = open_report(report, reduced_motion="reduce", color_scheme="dark")
    pictures = {page.evaluate(PIXELS)}
    page.click("text=Before training")
    for colouring in ["cluster", "confidence", "true label"]:
        page.select_option("#colour", label=colouring)
        pictures.add(page.evaluate(PIXELS))
    assert len(pictures) == 4


def test_downloads_guard_formulas_and_keep_everything_else(open_report):
    guarded = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1"]
    plain = ["-5", "+1.5e3", "007", 'a, "b"\nc', "信用卡", "a;=1"]
    page = open_report(cluster_report(11, 1, items=guarded + plain, names=["=name"]))

    rows = downloaded(page)
    assert [row["text"] for row in rows] == [f"'{text}" for text in guarded] + plain
    assert {row["cluster_name"] for row in rows} == {"'=name"}


@pytest.mark.parametrize("report", reports_full_of(MARKUP), ids=["texts", "images", "taxonomy"])
def test_markup_stays_text(open_report, report):
    page = open_report(report)
    page.fill("#search", "<img")
    page.locator("button[data-cluster], button[data-truth]").first.click()
    page.locator("canvas").press("ArrowUp")
    page.locator("canvas").press("Enter")

    assert page.inner_text("h1") == listed(page)[0] == MARKUP
    assert page.title() == f"{MARKUP} · contrasort"
    assert (page.locator("#injected, [onerror]").count(), page.locator("script").count()) == (0, 2)


@pytest.mark.parametrize("report", reports_full_of("w" * 150), ids=["texts", "images", "taxonomy"])
def test_nothing_overflows_a_phone(open_report, report):
    page = open_report(report, **PHONE)
    page.evaluate("byId('more-filters')?.click()")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    clipped = "all => all.filter(box => box.scrollWidth > box.clientWidth).map(box => box.outerHTML)"
    assert page.eval_on_selector_all(".panel:not(.scroll), .tree, .list ol", clipped) == []


def test_a_tap_on_a_thumbnail_lists_its_image(open_report):
    page = open_report(cluster_report(30, thumbnail=lambda row: Image.new("RGB", (20, 30), "red")), **PHONE)
    assert page.eval_on_selector_all(".sheet img", "all => all.map(image => image.naturalWidth)") == [20] * 30

    tile = page.evaluate("() => (map.draw(), map.tiles.at(-1))")
    page.tap("canvas", position={"x": tile["x"] + 8, "y": tile["y"] + 8})
    assert page.inner_text("#rows [aria-current] .text").startswith(f"ticket {tile['index']} ")


def test_100000_rows_are_all_searchable_in_a_small_document(open_report):
    page = open_report(cluster_report(100_000, 160))
    assert (status(page), page.locator("#rows li").count()) == ("1–50 of 100,000", 50)
    assert "a sample" not in page.inner_text("main")

    page.fill("#search", "99999")
    assert listed(page) == ["ticket 99999 about topic159"]
    page.click("#rows .like")
    assert {text.split()[-1] for text in listed(page)} == {"topic159"}
    page.click("#filters .clear")
    page.click("#all-cards")
    assert page.locator(".card:visible").count() == 160


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (cluster_report(1, 1), "1–1 of 1"),
        (cluster_report(3, clusters=np.full(3, -1), truth=list("abc")), "1–3 of 3"),
        (taxonomy_report(texts=[], truth=[], predicted=[], confidence=np.zeros(0)), "Nothing matches"),
        (taxonomy_report(predicted=[[]] * 6, confidence=np.ones(6)), "1–6 of 6"),
    ],
    ids=["one row", "nothing assigned", "nothing held out", "nothing predicted"],
)
def test_nearly_empty_results_still_open(open_report, report, expected):
    assert status(open_report(report)) == expected


def test_the_tree_and_the_confusions_lead_to_their_rows(open_report):
    page = open_report(taxonomy_report(suspects=[Suspect("row 9", "=wok", [KETTLES], [PANS], 0.97)]))
    assert page.inner_text("#tree tr:has-text('Kettles')").split() == [
        "Kettles",
        "10",
        "3",
        "needs",
        "2",
        "more",
    ]
    assert page.inner_text("#tree tr:has-text('Home')").split()[:4] == ["Home", "30", "4", "89%"]

    page.press("#tree button:text-is('Pans')", "Enter")
    assert listed(page) == ["copper kettle", "tea pot", "wok"]
    assert page.evaluate("document.activeElement.textContent") == "Pans"
    page.check("#mistakes")
    assert [row["true_label"] for row in downloaded(page)] == ["Home > Kitchen > Kettles"] * 2

    page.click("#confusions button:text-is('1 row')")
    assert listed(page) == ["kite"]
    page.press("[aria-label='Beneath Home']", "Space")
    assert page.locator("#tree .link").all_inner_texts() == ["Home", "Toys", "Other"]
    assert downloaded(page, "#download-suspects")[0]["text"] == "'=wok"
    assert len(downloaded(page, "#download-tree")) == 7


def test_5000_nodes_are_searchable_and_mapped(open_report):
    leaves = [(f"top{index % 50}", f"leaf{index}") for index in range(4950)]
    nodes = [(f"top{index}",) for index in range(50)] + leaves
    answers = [[leaf] for leaf in leaves[:6]]
    page = open_report(
        taxonomy_report(nodes=nodes, truth=answers, predicted=answers, label_vectors=blobs(5000, 50)[0])
    )

    page.click("#expand")
    page.click("#more-nodes")
    assert page.locator("#tree tbody tr").count() == 600
    page.fill("#find", "leaf4949")
    assert page.locator("#tree .link").all_inner_texts() == ["top49", "leaf4949"]
    page.press("canvas", "Enter")
    assert page.locator("#tree [aria-current]").count() == 1


def test_a_tree_sorted_by_names_alone_shows_its_rows_largest_first(open_report):
    nothing = {"support": {}, "texts": [], "truth": [], "predicted": [], "confidence": np.zeros(0)}
    rows = {("Toys",): 1200, ("Toys", "Other"): 1200, ("Home",): 7, ("Home", "Other"): 7}
    page = open_report(taxonomy_report(sorted_rows=rows, **nothing))

    assert page.locator("#tree th").all_inner_texts() == ["Category", "Rows"]
    assert page.locator("#tree .top").all_inner_texts() == ["Toys", "Home"]
    assert page.locator("#tree td.rows").all_inner_texts()[:3] == ["1,200", "1,200", "7"]
    assert "names alone" in page.inner_text("#explore") and page.is_hidden("#held-out")
    assert downloaded(page, "#download-tree")[0]["rows"] == "7"


@pytest.mark.parametrize(("report", "command"), [(cluster_report(), "edit"), (taxonomy_report(), "ask")])
def test_the_commands_that_correct_a_report_can_be_copied(open_report, tmp_path, report, command):
    page = open_report(report, permissions=["clipboard-read", "clipboard-write"])

    assert f"contrasort {command} " in page.inner_text("#correct") and str(tmp_path) not in page.content()
    page.click("#correct [data-copy]")
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == "contrasort review ."
