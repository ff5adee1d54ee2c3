"""The geometry of the Overview's charts: findings, shares and training curves."""

from dataclasses import replace

import numpy as np
import pytest

from contrasort.files.facets import Facet
from contrasort.report.charts import ticks, training_charts
from contrasort.report.contents import contents_of
from contrasort.report.findings import findings_section
from contrasort.report.lettering import width, wrap
from contrasort.report.overview import overview_of
from support.findings import MONTHS, finding, sheet_report
from support.reports import cluster_report


def section_of(groups, facet, findings=(), **changes):
    """Row i is in `groups[i]`, or in none if that is -1."""
    report = cluster_report(len(groups), max(groups) + 1, clusters=np.array(groups), facets=[facet])
    return findings_section(contents_of(replace(report, findings=findings, **changes)))


def shares(chart, points):
    top = float(chart.y_ticks[-1][1].removesuffix("%"))
    return [top * (100 - down) / 100 for _, down in points]


@pytest.mark.parametrize("kind", ["clusters", "categories"])
def test_charts_show_each_periods_share_and_count_the_rows_beneath_a_broad_group(kind):
    trend, _, toys = (chart for *_, chart in findings_section(contents_of(sheet_report(kind))).first)

    assert shares(trend, trend.points) == pytest.approx([10, 20, 30, 40], abs=0.01)
    assert shares(trend, trend.guide)[::3] == pytest.approx([10, 40], abs=0.01)
    assert [(bar.label, bar.share, bar.rows, bar.marked) for bar in toys.bars] == [
        ("South", 0.8, 80, True),
        ("North", 0, 80, False),
    ]
    assert (toys.title, toys.overall, toys.base) == ("Toys", 0.4, "Base: 160 rows")


def test_blank_cells_and_rows_in_no_group_are_not_counted():
    facet = Facet("stars", "number", ["1", "2", "3"], np.array([0, 0, 0, 2, 2, -1]))
    chart = section_of([0, 1, -1, 0, 0, 0], facet).columns[0][1][0]
    assert [(bar.label, bar.share) for bar in chart.bars] == [("1", 0.5), ("3", 1)]
    assert (chart.overall, chart.base) == (0.75, "Base: 4 rows")


def test_mentions_are_counted_once_for_their_source_row():
    facet = Facet("region", "category", ["North"], np.zeros(4, dtype=int))
    charts = section_of([0, 0, 1, 0], facet, noun="mention", sources=np.array([7, 7, 7, 9])).columns[0][1]
    assert [(chart.bars[0].share, chart.base) for chart in charts] == [
        (1, "Base: 2 answers"),
        (0.5, "Base: 2 answers"),
    ]


def test_an_empty_period_keeps_its_place_and_a_thin_one_does_not_set_the_scale():
    facet = Facet("date", "time", [*MONTHS, "May 2025"], np.repeat([0, 1, 3, 4], [100, 100, 100, 1]))
    chart = section_of([int(row % 20 > 0) for row in range(301)], facet).columns[0][1][1]

    assert [across for across, _ in chart.points] == [0, 25, 75]
    assert shares(chart, chart.points) == pytest.approx([5] * 3, abs=0.01) and chart.y_ticks[-1][1] == "15%"


def test_a_rare_value_is_drawn_if_the_finding_names_it():
    facet = Facet("shop", "category", list("abcdefghijkl"), np.repeat(range(12), range(13, 1, -1)))
    chart = section_of([0, 1] * 45, facet, [finding(name="name 0", column="shop", value="l")]).first[0][2]
    assert {bar.label for bar in chart.bars} == set("abcdefghil") and "10 of 12 values" in chart.summary


@pytest.mark.parametrize(("codes", "charts"), [([-1, -1], 0), ([1, 1], 2)], ids=["blank", "one period"])
def test_a_column_that_says_nothing_does_not_cost_the_report(codes, charts):
    assert len(section_of([0, 1], Facet("date", "time", MONTHS, np.array(codes))).columns[0][1]) == charts


def test_each_level_of_a_taxonomy_has_its_own_slide():
    slides = overview_of(contents_of(sheet_report("categories")))["slides"]
    assert [[(" ".join(label), line.share) for label, line in slide.lines] for slide in slides] == [
        [("Kitchen", 0.6), ("Toys", 0.4)],
        [("Kitchen › Pans", 0.35), ("Toys › Kites", 0.3), ("Kitchen › Kettles", 0.25), ("Toys › Dolls", 0.1)],
    ]


def test_a_slide_says_how_many_groups_and_rows_it_leaves_out():
    report = cluster_report(41, 20, clusters=np.array([*range(20), *range(20), -1]))
    (slide,) = overview_of(contents_of(report))["slides"]
    assert slide.notes[0] == "Base: 40 rows, leaving out 1 blank. The 12 largest of 20 groups."


@pytest.mark.parametrize("seed", range(5))
def test_wrapped_text_fits_and_loses_only_its_end(seed):
    rng = np.random.default_rng(seed)
    for length in range(60):
        text = "".join(rng.choice(list("aiW 信\n\u0301"), length))
        lines = wrap(text, 9, lines=3)
        kept, whole = ("".join(part.split()) for part in ("".join(lines), text))
        assert 1 <= len(lines) <= 3 and max(map(width, lines)) <= 9 + 1e-9
        assert whole.startswith(kept[:-1]) if kept.endswith("…") else kept == whole


def test_training_charts_skip_bookkeeping_and_join_stages():
    history = [
        {"step": 10, "term": float("nan"), "loss": 4.0, "learning_rate": 0.1, "epoch": 1},
        {"step": 20, "loss": 2.0, "term": 1.0},
        {"step": 20, "train_runtime": 3.0, "train_loss": 3.0},
        {"step": 5, "loss": 0.0},
    ]
    loss, term = training_charts(history)
    assert (loss.title, loss.points) == ("Loss", [(40, 0), (80, 50), (100, 100)])
    assert (term.title, len(term.points)) == ("Term", 1)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (0.013, 0.017), (-3, 1200), (2, 2), (0, 0)])
def test_ticks_are_few_and_cover_the_range(low, high):
    marks = ticks(low, high)
    assert 2 <= len(marks) <= 7
    assert marks[0] <= low + 1e-12 and marks[-1] >= high - 1e-12
