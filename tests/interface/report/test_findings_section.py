"""The findings that both reports share, and their charts."""

from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import sparse

from contrasort.files.facets import Facet
from contrasort.report import write_taxonomy_report
from contrasort.report.findings import findings_section
from contrasort.report.lettering import width, wrap
from contrasort.report.taxonomy import taxonomy_page
from support.findings import MONTHS, finding, sheet_report
from support.reports import taxonomy_report

PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}
MARKUP = '</svg></script><img id=injected src=x>&amp;"\x01{{ 7 * 7 }}'
SVG = "{http://www.w3.org/2000/svg}"
OUTSIDE = """all => all.filter(text => {
  const [own, frame] = [text, text.closest("svg")].map(node => node.getBoundingClientRect());
  return own.left < frame.left - 4 || own.right > frame.right + 4 || own.bottom > frame.bottom + 1;
}).map(text => text.textContent)"""


def section_of(groups, facet, findings=(), **options):
    """Row i is in `groups[i]`, or in none if that is -1."""
    members = sparse.csr_matrix(np.array(groups)[:, None] == np.arange(max(groups) + 1))
    names = [f"group {group}" for group in range(members.shape[1])]
    return findings_section(
        taxonomy_report(facets=[facet], findings=findings), members, names, noun="row", **options
    )


def shares(chart, points):
    top = float(chart.y_ticks[-1][1].removesuffix("%"))
    return [top * (100 - down) / 100 for _, down in points]


def report_full_of(text):
    paths = [[(text, "a")], [("b",)]] * 20
    values = [f"{text} {index}" for index in range(20)]
    facets = [
        Facet(text, "time", MONTHS, np.arange(40) // 10),
        Facet(f"{text}!", "category", values, np.arange(40) // 2),
    ]
    found = [finding(column=text, sentence=text), finding(column=f"{text}!", value=values[0], sentence=text)]
    return sheet_report(
        nodes=[(text,), (text, "a"), ("b",)], sorted_paths=paths, facets=facets, findings=found
    )


def saved(page, selector):
    with page.expect_download() as download:
        page.locator(f"{selector} .save-svg").first.click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def test_without_facets_there_is_no_section(tmp_path):
    write_taxonomy_report(tmp_path / "report.html", taxonomy_report())
    assert 'id="findings"' not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_charts_show_each_periods_share_and_count_rows_beneath_a_category():
    (*_, trend), (*_, regions) = taxonomy_page(sheet_report()).context["findings"].first

    assert trend.title == "Home › Kitchen › Kettles"
    assert shares(trend, trend.points) == pytest.approx([10, 20, 30, 40], abs=0.01)
    assert shares(trend, trend.guide)[::3] == pytest.approx([10, 40], abs=0.01)
    assert [(bar.label, bar.share, bar.rows, bar.marked) for bar in regions.bars] == [
        ("South", 1, 80, True),
        ("North", 0, 80, False),
    ]
    assert regions.overall == 0.5


def test_blank_cells_and_rows_in_no_group_are_not_counted():
    facet = Facet("stars", "number", ["1", "2", "3"], np.array([0, 0, 0, 2, 2, -1]))
    chart = section_of([0, 1, -1, 0, 0, 0], facet).columns[0][1][0]
    assert ([(bar.label, bar.share) for bar in chart.bars], chart.overall) == ([("1", 0.5), ("3", 1)], 0.75)


def test_mentions_are_counted_once_for_their_source_row():
    facet = Facet("region", "category", ["North"], np.zeros(4, dtype=int))
    charts = section_of([0, 0, 1, 0], facet, units=np.array([7, 7, 7, 9])).columns[0][1]
    assert [(chart.bars[0].share, chart.bars[0].rows) for chart in charts] == [(1, 2), (0.5, 2)]


def test_an_empty_period_keeps_its_place_and_a_thin_one_does_not_set_the_scale():
    facet = Facet("date", "time", [*MONTHS, "May 2025"], np.repeat([0, 1, 3, 4], [100, 100, 100, 1]))
    chart = section_of([int(row % 20 > 0) for row in range(301)], facet).columns[0][1][1]

    assert [across for across, _ in chart.points] == [0, 25, 75]
    assert shares(chart, chart.points) == pytest.approx([5] * 3, abs=0.01) and chart.y_ticks[-1][1] == "15%"


def test_a_rare_value_is_drawn_if_the_finding_names_it():
    facet = Facet("shop", "category", list("abcdefghijkl"), np.repeat(range(12), range(13, 1, -1)))
    chart = section_of([0, 1] * 45, facet, [finding(column="shop", value="l")]).first[0][2]
    assert {bar.label for bar in chart.bars} == set("abcdefghil") and "10 of 12 values" in chart.summary


@pytest.mark.parametrize(("codes", "charts"), [([-1, -1], 0), ([1, 1], 2)], ids=["blank", "one period"])
def test_a_column_that_says_nothing_does_not_cost_the_report(codes, charts):
    assert len(section_of([0, 1], Facet("date", "time", MONTHS, np.array(codes))).columns[0][1]) == charts


def test_a_facet_of_other_rows_is_refused():
    with pytest.raises(ValueError, match="'date' needs one entry for each row: 2, not 1"):
        section_of([0, 1], Facet("date", "time", MONTHS, np.array([0])))


def test_500_groups_and_thousands_of_findings_make_a_small_page(tmp_path):
    nodes, codes = [(f"group {group}",) for group in range(500)], np.arange(20_000) % 59
    values = [f"value {value}" for value in range(59)]
    facets = [Facet("date", "time", values, codes), Facet("shop", "category", values, codes)]
    found = [finding(group=index % 500) for index in range(3000)]
    report = sheet_report(
        nodes=nodes, sorted_paths=[[node] for node in nodes] * 40, facets=facets, findings=found
    )
    write_taxonomy_report(tmp_path / "report.html", report)

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert len(page) < 1_000_000
    assert all(
        part in page for part in ("54 more findings", "holds all 3,000", "30 largest of 500 categories")
    )


@pytest.mark.parametrize("seed", range(5))
def test_wrapped_text_fits_and_loses_only_its_end(seed):
    rng = np.random.default_rng(seed)
    for length in range(60):
        text = "".join(rng.choice(list("aiW 信\n\u0301"), length))
        lines = wrap(text, 9, lines=3)
        kept, whole = ("".join(part.split()) for part in ("".join(lines), text))
        assert 1 <= len(lines) <= 3 and max(map(width, lines)) <= 9 + 1e-9
        assert whole.startswith(kept[:-1]) if kept.endswith("…") else kept == whole


def test_six_findings_lead_the_page_and_the_rest_are_folded(open_report):
    page = open_report(sheet_report(findings=[finding(sentence=f"Finding {index}.") for index in range(8)]))
    assert page.locator("main > section").first.get_attribute("id") == "findings"
    assert "false discoveries are held to 5%" in page.inner_text("#findings")
    assert page.locator("#findings figcaption:visible").all_inner_texts() == [
        f"Finding {i}." for i in range(6)
    ]

    page.click("text=2 more findings")
    assert page.locator("#findings figcaption:visible").count() == 8


def test_no_finding_is_said_plainly_and_the_shares_are_still_there(open_report):
    page = open_report(sheet_report(findings=[]))
    assert "No category differs by date or region more than chance" in page.inner_text("#findings")

    page.click("summary:has-text('By region')")
    assert page.locator("#findings svg:visible").count() == 6
    assert page.locator("#findings .marked").count() == 0


def test_a_chart_saved_from_a_dark_page_stands_alone_on_white(open_report):
    page = open_report(sheet_report(), color_scheme="dark")
    before = page.evaluate("getComputedStyle(document.body).color")
    name, content = saved(page, ".finding")
    svg = ElementTree.fromstring(content)

    assert name == "home-kitchen-kettles.svg" and svg[0].get("fill") == "#fff"
    assert {"Home › Kitchen › Kettles", "Jan 2025", "40%", "Trend"} <= {
        text.text for text in svg.iter(f"{SVG}text")
    }
    assert max(map(int, svg.find(f"{SVG}text").get("fill")[4:-1].split(","))) < 80
    assert [line.get("fill") for line in svg.iter(f"{SVG}polyline")] == ["none", "none"]
    assert b"var(" not in content and b"class=" not in content
    assert page.evaluate("getComputedStyle(document.body).color") == before
    assert b"Accuracy of the rows answered" in saved(page, "#coverage")[1]


def test_markup_stays_text_in_the_page_and_in_a_saved_chart(open_report):
    page = open_report(report_full_of(MARKUP))
    assert page.locator("#injected").count() == 0
    assert (
        page.text_content(".finding figcaption")
        == page.get_attribute(".show-finding", "data-column")
        == MARKUP
    )
    title = ElementTree.fromstring(saved(page, ".finding")[1]).find(f"{SVG}title").text
    assert title.startswith(MARKUP.replace("\x01", ""))


@pytest.mark.parametrize(
    "text", ["W" * 150, "信用卡" * 40, "Credit reporting and repair " * 6], ids=["wide", "Chinese", "words"]
)
def test_long_names_stay_inside_their_charts_on_a_phone(open_report, text):
    page = open_report(report_full_of(text), **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.eval_on_selector_all(".finding text", OUTSIDE) == []
