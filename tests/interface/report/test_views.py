"""A clustering's levels, facets, neighbours, copies and charts in Chromium, and reports in a notebook."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from contrasort.report.notebook import InlineClusterReport, InlineTaxonomyReport
from contrasort.report.similarity import encode
from support.findings import finding
from support.pages import IN_SIGHT, cards, chips, downloaded, legend, listed, saved, status
from support.reports import blobs, cluster_report, taxonomy_report, with_everything

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def report():
    return with_everything(cluster_report(120, 4, descriptions=["About the first.", "", "", ""]))


def numbers(page):
    return [int(text.split()[1]) for text in listed(page)]


def test_everything_follows_the_level(open_report, report):
    page = open_report(report)
    assert page.locator("[data-card='3'] .parent bdi").all_inner_texts() == ["broad 1"]
    assert page.locator("[data-card='3'] .children bdi").all_inner_texts() == ["fine 6", "fine 7"]
    assert page.locator(".description").all_inner_texts() == ["About the first."]

    page.click("#explore [data-level=broader1]")
    assert legend(page) == {"broad 0": "60", "broad 1": "60"}
    assert cards(page) == page.evaluate("map.labels.map(({ text }) => text)") == ["broad 0", "broad 1"]
    first, second, third = page.evaluate("[0, 1, 2].map(map.colourOf)")
    assert first == second != third and page.inner_text("#rows .detail bdi") == "broad 0"
    page.select_option("#cluster", label="broad 1")
    row = downloaded(page)[0]
    assert (row["row"], row["broad_cluster_name"], row["cluster_name"]) == ("3", "broad 1", "name 2")

    page.click("#explore [data-level=finer1]")
    page.fill("#search", "topic3")
    assert legend(page) == {"fine 6": "15 of 15", "fine 7": "15 of 15"}
    page.click("#legend label:has-text('fine 7')")
    assert chips(page)[1:] == ["Broad cluster: broad 1", "Fine cluster: fine 7"]
    page.click(".parent button")
    assert (cards(page), chips(page)) == (["name 3"], ["Cluster: name 3"])


def test_facets_colour_and_filter(open_report, report):
    page = open_report(report)
    page.select_option("#colour", label="date")
    assert len(set(page.evaluate("everyRow.map(map.colourOf)"))) == len(legend(page)) == 24

    page.click("#more-filters")
    page.select_option("[aria-label='date: from']", label="month 2")
    assert status(page) == "1–50 of 110"
    page.select_option("[aria-label='date: to']", label="month 3")
    page.select_option("select[aria-label='region']", label="South")
    page.reload()
    assert (numbers(page), chips(page)) == ([11, 14, 17], ["date: month 2 – month 3", "region: South"])
    assert [(row["date"], row["rating"]) for row in downloaded(page)][-1] == ("month 3", "3")

    page.select_option("#colour", label="region")
    assert legend(page) == {"North": "4 of 40", "South": "3 of 40", "(blank)": "3 of 40"}
    page.click("#legend label:has-text('(blank)')")
    assert numbers(page) == [12, 15, 18]


def test_a_finding_leads_to_its_rows(open_report, report):
    found = [finding(group=2), finding(group=1, column="region", value="South", direction="more")]
    page = open_report(replace(report, findings=found))
    page.click("#explore [data-level=finer1]")
    page.click(".show-finding[data-value=South]")
    assert numbers(page) == list(range(5, 120, 12)) and page.eval_on_selector("#filters", IN_SIGHT)

    page.click(".show-finding[data-value='']")
    assert (chips(page), page.input_value("#colour")) == (["Cluster: name 2"], "by.date")


@pytest.mark.parametrize(("budget", "bits"), [(10**6, 4), (120 * 8, 2)])
def test_more_like_this_ranks_rows_by_their_codes(open_report, monkeypatch, budget, bits):
    monkeypatch.setattr("contrasort.report.similarity.BUDGET", budget)
    embeddings = blobs(120, 3, dim=48, noise=1)[0]
    page = open_report(cluster_report(embeddings=embeddings))
    page.locator("#rows .like").nth(7).click()

    codes = encode(embeddings)
    vectors = codes.unpacked()
    cosines = vectors @ vectors[7] / np.linalg.norm(vectors, axis=1)
    assert (codes.bits, chips(page)) == (bits, ["Like row 8"])
    assert cosines[numbers(page)] == pytest.approx(np.sort(cosines)[::-1][:50], abs=1e-3)


def test_copies_are_marked_and_listed(open_report, report):
    report.duplicate_of[5] = 1
    page = open_report(replace(report, noun="sentence"))
    page.click("#list-copies")
    assert numbers(page) == [0, 4, 8, 1, 5]
    assert page.locator("#rows .copy").all_inner_texts()[:2] == ["Has 2 copies", "Copy of sentence 1"]
    assert [row["duplicate_of"] for row in downloaded(page)] == ["", "1", "1", "", "2"]

    page.click("text=Copy of sentence 2")
    assert numbers(page) == [1, 5]
    page.click("#more-filters")
    page.select_option("#copies", "none")
    assert status(page) == "1–50 of 117"


def test_the_sizes_and_the_map_save_as_svg(open_report):
    names = ["<b> & \x01", "small", "large"]
    report = cluster_report(clusters=np.repeat([0, 1, 2], [40, 20, 60]), names=names)
    page = open_report(report, color_scheme="dark")

    sizes = ElementTree.parse(saved(page, "#sizes .save-svg"))
    _, *bars = (float(bar.get("width")) for bar in sizes.iter(f"{SVG}rect"))
    assert np.divide(bars, bars[0]) == pytest.approx([1, 2 / 3, 1 / 3], abs=0.01)
    assert {"large", "60 · 50.0%", "<b> & "} < {text.text for text in sizes.iter(f"{SVG}text")}

    page.select_option("#colour", label="confidence")
    drawn = ElementTree.parse(saved(page, ".save-map"))
    assert sorted(path.get("d").count("M") for path in drawn.iter(f"{SVG}path")) == [24, 36, 60]
    assert {"large", "Below 50%"} < {text.text for text in drawn.iter(f"{SVG}text")}


@pytest.mark.parametrize(
    ("report", "query"),
    [
        (InlineClusterReport(**vars(cluster_report(title='"></iframe>&amp;'))), "119"),
        (InlineTaxonomyReport(**vars(taxonomy_report())), "wok"),
    ],
)
def test_a_report_works_inside_a_notebook(browser, tmp_path, report, query):
    notebook, errors = tmp_path / "notebook.html", []
    notebook.write_text(f"<meta charset=utf-8>{report._repr_html_()}", encoding="utf-8")
    with browser.new_page(offline=True) as page:
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.goto(notebook.as_uri())
        _, frame = page.frames
        frame.click("nav >> text=Correct it")
        frame.fill("#search", query)
        assert (frame.inner_text("h1"), status(frame), frame.url) == (
            report.title,
            "1–1 of 1",
            "about:srcdoc",
        )
        assert frame.evaluate("origin") == "null"
        with page.expect_download():
            frame.click("#download")
    assert errors == [] and len(repr(report)) < 80
