"""The written file, read without a browser."""

import base64
import gzip
import io
import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from contrasort.algorithms.accuracy import Estimate
from contrasort.files.facets import Facet
from contrasort.report import Suspect, layout, write_report
from contrasort.report.data import Figures, Level
from contrasort.report.lettering import to_json
from contrasort.steering.coding import Coding
from contrasort.steering.share_estimates import Membership
from contrasort.steering.shares import Mean, share_table
from contrasort.steering.waves import COUNTED, ROSE, Change, Comparison
from support.findings import MONTHS, PARENTS, PATHS, TEXTS, finding, sheet_report
from support.reports import (
    KETTLES,
    PANS,
    TOYS_OTHER,
    blobs,
    cluster_report,
    embedded_data,
    overview_words,
    taxonomy_report,
    with_everything,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


def test_the_same_input_gives_the_same_file_and_other_clusters_the_same_map(path):
    report = cluster_report(30, cells={"id": list(map(str, range(30)))})
    write_report(path, report)
    first, maps = path.read_bytes(), embedded_data(path)["page"]["maps"]

    write_report(path, report)
    assert path.read_bytes() == first
    write_report(path, replace(report, clusters=np.arange(30) // 10))
    assert embedded_data(path)["page"]["maps"] == maps


def test_unassigned_rows_are_listed_but_not_mapped(path):
    report = cluster_report(12, reasons={1: "blank"})
    report.clusters[1], report.embeddings[1], report.confidence[1] = -1, np.nan, np.nan
    write_report(path, report)

    page = embedded_data(path)["page"]
    assert (len(page["item"]), page["reasons"], page["maps"][0][2:4]) == (12, {"1": "blank"}, [-1, -1])
    assert "Rows sorted 11 1 more blank or unreadable" in overview_words(report)


def test_rows_sorted_counts_a_row_with_several_labels_once():
    labels = [(PATHS[0], PATHS[1]), (PATHS[0], PATHS[2]), (PATHS[3],), ()] * 40
    coding = Coding.of(Membership(PARENTS + PATHS, nested=True), TEXTS, TEXTS, labels, np.ones(160), [])
    for figures in (None, Figures(coding.estimate(), share_table(coding))):
        words = overview_words(sheet_report("categories", coding=coding, figures=figures))
        assert "Rows sorted 120 40 more blank" in words and "Base: 120 rows" in words
        assert "Kitchen 66.7% 80 Kettles 66.7% 80 Pans 33.3% 40" in words


def test_without_a_sheet_a_taxonomy_lists_its_held_out_rows(path):
    write_report(path, taxonomy_report(truth=[[("Books", "Poetry"), TOYS_OTHER]] * 6))

    page, sorting = embedded_data(path).values()
    sizes = {group["name"]: group["size"] for group in sorting["groups"]}
    assert page["item"] == taxonomy_report().texts
    assert page["truth"]["names"] == ["Books > Poetry | Toys > Other"]
    assert (sizes["Home"], sizes["Home > Kitchen > Pans"], sizes["Books > Poetry"]) == (5, 3, 0)


def test_scores_and_loss_terms_are_shown():
    scores = {"trained": {"acc": 0.8125, "nmi": 0.5}, "k-means": {"acc": 0.736, "nmi": float("nan")}}
    words = overview_words(cluster_report(scores=scores, history=[{"step": 1, "instance_loss": 2.0}]))
    assert "Method ACC NMI trained 81.2% 50.0% k-means 73.6% –" in words
    assert "Instance loss" in words and "Findings" not in words


@pytest.mark.parametrize(
    ("scored", "tile"), [(9, "Accuracy – Not checked yet"), (20, "Accuracy 70% 90% interval: 49% to 86%")]
)
def test_the_accuracy_is_a_headline_once_enough_checks_tell_it(scored, tile):
    estimate = replace(Estimate.of(np.arange(scored) < 14), rows=100)
    words = overview_words(cluster_report(figures=Figures(estimate)))
    assert tile in words and ("1 more random check" in words) == (scored == 9)


def test_the_changes_since_the_last_wave_and_the_means_are_tabled():
    changes = Comparison("spring", [Change("name 0", 0.1, 0.25, 0.15, ROSE, 0.01, 9, 90, 30, 120, COUNTED)])
    means = [Mean("name 1", "stars", 40, 2, 3.5, -0.75, 120)]
    words = overview_words(cluster_report(figures=Figures(Estimate(), means=means, comparison=changes)))
    assert "Since spring 1 change is more than chance" in words and "name 0 10.0% 25.0% +15.0 Rose" in words
    assert "What moves stars" in words and "name 1 40 2.00 -0.75" in words


def test_a_score_from_15_rows_shows_how_little_it_says():
    rows = {"texts": ["a"] * 15, "truth": [[KETTLES]] * 15, "confidence": np.full(15, 0.8)}
    words = overview_words(taxonomy_report(predicted=[[KETTLES]] * 12 + [[PANS]] * 3, **rows))
    assert "Path accuracy 80% 55% to 93%" in words
    assert "Kettles taken for Home › Kitchen › Pans 3 of 15" in words


@pytest.mark.parametrize(
    ("right", "advice"), [([KETTLES], "--min-confidence 0.8"), ([KETTLES, TOYS_OTHER], "confidence ≥ 0.8")]
)
def test_the_cut_off_is_a_flag_unless_rows_have_several_labels(right, advice):
    # Confidence falls from 0.99 in steps of 0.01. The 11th row is wrong, and so is each from the 21st.
    predicted = [[PANS] if row == 10 or row >= 20 else right for row in range(40)]
    rows = {"texts": ["a"] * 40, "truth": [right] * 40, "confidence": (99 - np.arange(40)) / 100}
    words = overview_words(taxonomy_report(predicted=predicted, **rows))

    assert f"For 95% right Accepts 50% of rows. 19 of 20 right; 95% interval: 76% to 99% {advice} " in words
    assert "For 99% right Too few rows to tell: it takes 60 more" in words


def test_suspects_are_worded_as_doubts_and_the_strongest_comes_first():
    suspects = [Suspect(f"row {row}", "wok", [KETTLES], [PANS], row / 10) for row in (6, 9)]
    words = overview_words(taxonomy_report(suspects=suspects))
    assert "doubts, not corrections" in words and words.index("row 9") < words.index("row 6")


def test_no_finding_is_said_plainly_and_the_shares_by_column_are_still_there():
    words = overview_words(sheet_report("categories", findings=[]))
    assert "No category differs by date , region or shop more than chance" in words
    assert "By region every category" in words


def test_500_groups_and_thousands_of_findings_make_a_small_page(path, quick_map):
    values, codes = [f"value {value}" for value in range(59)], np.arange(2000) % 59
    facets = [Facet("date", "time", values, codes), Facet("shop", "category", values, codes)]
    found = [finding(name=f"name {index % 500}") for index in range(3000)]
    write_report(path, cluster_report(2000, 500, facets=facets, findings=found))

    page = path.read_text(encoding="utf-8")
    assert len(page) < 1_200_000
    assert all(part in page for part in ("54 more findings", "holds all 3,000", "30 largest of 500 clusters"))


def test_a_sample_is_stated_and_keeps_small_clusters(path, monkeypatch, quick_map):
    monkeypatch.setattr(layout, "MAX_ROWS", 50)
    write_report(path, cluster_report(600, clusters=np.array([0] * 597 + [1, 2, -1])))

    sorting = embedded_data(path)["sorting"]
    listed = Counter(tuple(sorting["labels"][code]) for code in sorting["codes"])
    assert listed == {(0,): 47, (1,): 1, (2,): 1, (): 1}
    assert [group["size"] for group in sorting["groups"]] == [597, 1, 1]
    assert "a sample: 50 of 600" in path.read_text(encoding="utf-8")


def test_long_texts_are_cut_and_the_page_says_so(path):
    write_report(path, cluster_report(3, items=["x" * 50_000, "short", "bad \udcff name"]))
    assert embedded_data(path)["page"]["item"] == ["x" * 1999 + "…", "short", "bad ? name"]
    assert "cut to 2,000 characters" in path.read_text(encoding="utf-8")


@pytest.mark.parametrize("text", ["x" * 3_000, "語" * 80], ids=["long", "wide"])
def test_texts_give_way_to_the_numbers_of_levels_and_facets(path, monkeypatch, quick_map, text):
    monkeypatch.setattr(layout, "ROW_BYTES", 40_000)
    write_report(path, with_everything(cluster_report(240, 4, items=[text] * 240)))

    page, sorting = embedded_data(path).values()
    columns = [page[key] for key in ("row", "item", "copyOf", "maps")] + [sorting["confidence"]]
    columns += [own["codes"] for own in (sorting, *sorting["broader"], *sorting["finer"], *page["facets"])]
    assert 36_000 < len(to_json(columns).encode()) < 40_000


def test_columns_beyond_the_budget_are_left_out_the_largest_first(path, monkeypatch):
    monkeypatch.setattr(layout, "CELL_BYTES", 500)
    notes = [np.random.default_rng(row).bytes(300).hex() for row in range(3)]
    write_report(path, cluster_report(3, cells={"notes": notes, "id": ["007", "008", "009"]}))

    cells = dict(embedded_data(path)["page"]["cells"])
    assert cells["notes"] is None
    assert json.loads(gzip.decompress(base64.b64decode(cells["id"]))) == ["007", "008", "009"]
    assert "leave out these columns: <bdi>notes</bdi>" in path.read_text(encoding="utf-8")


def test_a_huge_folder_of_noisy_images_stays_under_20_mb(path, quick_map):
    noise = Image.fromarray(255 * np.random.default_rng(0).integers(2, size=(128, 128, 3), dtype=np.uint8))
    opened = []
    report = cluster_report(
        110_000,
        200,
        items=[f"holidays/2020/day {row}/IMG_{row}.jpg" for row in range(110_000)],
        thumbnail=lambda row: opened.append(row) or noise,
        embeddings=blobs(110_000, 200, dim=64)[0],
    )
    write_report(path, with_everything(report))

    page = embedded_data(path)["page"]
    assert path.stat().st_size < 20_000_000
    assert len(opened) <= len(page["pictures"]) + 1  # The last one opened did not fit.
    assert {page["row"][place] % 200 for place, _ in page["pictures"]} == set(range(200))


def test_thumbnails_match_their_rows_and_carry_no_metadata(path, quick_map):
    def thumbnail(row):
        assert row != 0, "an unreadable image was opened again"
        image = Image.new("RGB", (300, 200), (40 * row, 0, 0))
        image.info["comment"] = b"private"
        return None if row == 1 else image

    write_report(path, cluster_report(5, clusters=np.array([-1, 0, 1, 2, 2]), thumbnail=thumbnail))

    pictures = embedded_data(path)["page"]["pictures"]
    files = {row: base64.b64decode(url.partition(",")[2]) for row, url in pictures}
    reds = {row: Image.open(io.BytesIO(file)).getpixel((9, 9))[0] for row, file in files.items()}
    assert reds == pytest.approx({2: 80, 3: 120, 4: 160}, abs=4)
    assert not any(b"private" in file for file in files.values())


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (cluster_report(truth=["a"]), "truth needs one entry for each item: 120, not 1"),
        (cluster_report(names=["a"]), "2 has no name"),
        (cluster_report(finer=[Level(title="Fine", groups=np.zeros(3), names=["a"])]), "'Fine' needs one"),
        (cluster_report(duplicate_of=np.zeros(3)), "duplicate_of needs one entry"),
        (cluster_report(facets=[Facet("date", "time", MONTHS, np.array([0]))]), "'date' needs one entry"),
        (cluster_report(cells={"id": ["1"]}), "'id' needs one entry for each item: 120, not 1"),
        (taxonomy_report(label_vectors=np.eye(2)), "label_vectors needs one entry for each node: 7, not 2"),
        (sheet_report("categories", items=(), facets=(), cells={}), "needs one entry for each"),
    ],
    ids=["truth", "names", "level", "copies", "facet", "cells", "label vectors", "coding"],
)
def test_mismatched_inputs_are_refused_and_leave_an_earlier_report_whole(path, report, message):
    write_report(path, cluster_report(3))
    earlier = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        write_report(path, report)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [earlier]
