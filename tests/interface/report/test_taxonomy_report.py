from types import SimpleNamespace

import numpy as np
import pytest

from contrasort.report import write_taxonomy_report
from contrasort.report.outcomes import Confusion, confusions, coverage, end_points
from support.reports import HOME_OTHER, KETTLES, PANS, TOYS_OTHER, embedded_data, taxonomy_report


def tree_of(path):
    nodes, paths = embedded_data(path)["nodes"], {-1: ()}
    for index, node in enumerate(nodes):
        paths[index] = (*paths[node["parent"]], node["name"])
    return {paths[index]: node for index, node in enumerate(nodes)}


def test_each_node_has_its_support_and_f1(tmp_path):
    write_taxonomy_report(tmp_path / "report.html", taxonomy_report())

    found = {
        path: (node["support"], node["heldOut"], node["f1"])
        for path, node in tree_of(tmp_path / "report.html").items()
    }
    # F1 = 2·right / (labelled + predicted). The two nodes called "Other" are scored apart.
    assert found == {
        ("Home",): (30, 4, round(8 / 9, 3)),
        ("Home", "Kitchen"): (20, 4, 1),
        KETTLES: (10, 3, 2 / 4),
        PANS: (10, 1, 2 / 4),
        HOME_OTHER: (10, 0, 0),
        ("Toys",): (10, 2, round(2 / 3, 3)),
        TOYS_OTHER: (10, 2, round(2 / 3, 3)),
    }


def test_a_label_unseen_in_training_joins_the_tree_but_not_the_map(tmp_path):
    report = taxonomy_report(truth=[[("Books", "Poetry")]] * 6, label_vectors=np.eye(7))
    write_taxonomy_report(tmp_path / "report.html", report)

    assert tree_of(tmp_path / "report.html")["Books", "Poetry"]["support"] == 0
    points = embedded_data(tmp_path / "report.html")["view"]["points"]
    assert points[:4] == [-1] * 4 and min(points[4:]) >= 0


def test_listing_an_ancestor_does_not_change_an_answer():
    assert end_points([TOYS_OTHER, ("Home",), KETTLES, KETTLES]) == [KETTLES, TOYS_OTHER]


def test_confusions_pair_only_the_wrong_paths_of_a_row():
    truth = [[TOYS_OTHER], [KETTLES, TOYS_OTHER], [KETTLES], [KETTLES], [PANS]]
    predicted = [[HOME_OTHER], [PANS, TOYS_OTHER], [PANS], [], [PANS]]
    assert confusions(truth, predicted) == [
        Confusion(KETTLES, PANS, [1, 2]),
        Confusion(TOYS_OTHER, HOME_OTHER, [0]),
    ]


def test_rows_of_equal_confidence_enter_the_coverage_together():
    curve = coverage(np.array([0.5, 0.9, 0.5, 0.1]), np.array([1.0, 1, 0, 0]))
    assert [curve.at(threshold) for threshold in (0.95, 0.9, 0.5, 0)] == [
        (0, None),
        (0.25, 1),
        (0.75, pytest.approx(2 / 3)),
        (1, 0.5),
    ]


def test_mismatched_lengths_are_refused(tmp_path):
    with pytest.raises(ValueError, match="label_vectors needs one entry for each node: 7, not 2"):
        write_taxonomy_report(tmp_path / "report.html", taxonomy_report(label_vectors=np.eye(2)))


def test_the_estimate_is_the_headline_and_the_held_out_scores_carry_a_caution(tmp_path):
    estimate = SimpleNamespace(accuracy=0.71, low=0.64, high=0.78, describe=lambda: "More answers <help>.")
    write_taxonomy_report(tmp_path / "report.html", taxonomy_report(estimate=estimate))

    top, rest = (tmp_path / "report.html").read_text(encoding="utf-8").split("</header>")
    assert all(part in top for part in (">71%<", "90% interval: 64% to 78%", "More answers &lt;help&gt;."))
    assert "Whole path right" not in top and "may be harder than the rest" in rest
