import base64
import io
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from contrasort.files.facets import Facet
from contrasort.report import selection, write_cluster_report
from contrasort.report.charts import ticks, training_charts
from contrasort.report.data import Level
from contrasort.report.levels import levels_of, parents
from contrasort.report.page import to_json
from contrasort.report.summaries import summarise
from support.reports import blobs, cluster_report, embedded_data, with_everything


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


def test_summaries_pick_central_and_unsure_rows_without_repeats():
    angles = np.array([0.0, 0.0, 0.1, -0.3, 0.4, -0.2, 1.5, 3.0])
    report = cluster_report(
        items=["a", "A ", "b", "c", "d", "e", "f", "g"],
        clusters=np.array([0, 0, 0, 0, 0, 0, 1, 2]),
        embeddings=np.stack([np.cos(angles), np.sin(angles)], axis=1),
        confidence=np.array([1, 1, 1, 0.2, 0.5, 0.5, 1, 1]),
        truth=list("xxxxyyzz"),
    )
    first, _, last = summarise(report, levels_of(report)[0], typical=2, doubtful=2)

    assert (first.size, first.typical, first.doubtful) == (6, [0, 2], [3, 4])
    assert (first.label, first.confidence) == (("x", 4 / 6), pytest.approx(0.7))
    assert (first.closest, last.closest, last.typical, last.doubtful) == (1, 1, [7], [])


def test_the_map_does_not_depend_on_the_clusters(path):
    write_cluster_report(path, cluster_report())
    points = embedded_data(path)["views"][0]["points"]
    write_cluster_report(path, cluster_report(clusters=np.arange(120) // 40))
    assert embedded_data(path)["views"][0]["points"] == points


def test_the_same_input_gives_the_same_file(path):
    write_cluster_report(path, cluster_report())
    first = path.read_bytes()
    write_cluster_report(path, cluster_report())
    assert path.read_bytes() == first


def test_unassigned_rows_are_listed_but_not_mapped(path):
    report = cluster_report(reasons={1: "blank"})
    report.clusters[1], report.embeddings[1], report.confidence[1] = -1, np.nan, np.nan
    write_cluster_report(path, report)

    data = embedded_data(path)
    assert (len(data["item"]), data["reasons"], data["views"][0]["points"][2:4]) == (
        120,
        {"1": "blank"},
        [-1, -1],
    )


def test_scores_and_loss_terms_are_shown(path):
    scores = {"trained": {"acc": 0.8125, "nmi": 0.5}, "k-means": {"acc": 0.736, "nmi": float("nan")}}
    write_cluster_report(path, cluster_report(scores=scores, history=[{"step": 1, "instance_loss": 2.0}]))
    page = path.read_text(encoding="utf-8")
    assert all(part in page for part in ["ACC", "81.2%", "73.6%", "50.0%", "Instance loss"])
    assert "nan%" not in page


def test_a_sample_is_stated_and_keeps_small_clusters(path, monkeypatch):
    monkeypatch.setattr(selection, "MAX_ROWS", 50)
    write_cluster_report(path, cluster_report(600, clusters=np.array([0] * 597 + [1, 2, -1])))

    assert Counter(embedded_data(path)["cluster"]) == {0: 47, 1: 1, 2: 1, -1: 1}
    page = path.read_text(encoding="utf-8")
    assert "a sample: 50 of 600" in page
    assert embedded_data(path)["sizes"] == [597, 1, 1]


def test_long_texts_are_cut_and_the_page_says_so(path):
    write_cluster_report(path, cluster_report(3, items=["x" * 50_000, "short", "bad \udcff name"]))
    assert embedded_data(path)["item"] == ["x" * 1999 + "…", "short", "bad ? name"]
    assert "1 text is cut to 2,000 characters" in path.read_text(encoding="utf-8")


def test_a_huge_folder_of_noisy_images_stays_under_20_mb(path):
    noise = Image.fromarray(255 * np.random.default_rng(0).integers(2, size=(128, 128, 3), dtype=np.uint8))
    opened = []
    report = cluster_report(
        110_000,
        200,
        items=[f"holidays/2020/day {row}/IMG_{row}.jpg" for row in range(110_000)],
        thumbnail=lambda row: opened.append(row) or noise,
        embeddings=blobs(110_000, 200, dim=64)[0],
    )
    write_cluster_report(path, with_everything(report))

    data = embedded_data(path)
    assert path.stat().st_size < 20_000_000
    assert len(opened) <= len(data["thumbnails"]) + 1  # The last one opened did not fit.
    assert {data["cluster"][row] for row, _ in data["thumbnails"]} == set(range(200))


@pytest.mark.parametrize("text", ["x" * 3_000, "語" * 80], ids=["long", "wide"])
def test_texts_give_way_to_the_numbers_of_levels_and_facets(path, monkeypatch, text):
    monkeypatch.setattr(selection, "ROW_BYTES", 40_000)
    write_cluster_report(path, with_everything(cluster_report(240, 4, items=[text] * 240)))

    data = embedded_data(path)
    columns = [data[key] for key in ("row", "item", "cluster", "confidence", "copyOf", "views")]
    columns += [level["cluster"] for level in data["broader"] + data["finer"]]
    columns += [facet["codes"] for facet in data["facets"]]
    assert 36_000 < len(to_json(columns).encode()) < 40_000


def test_charts_count_the_rows_that_mentions_come_from(path):
    facet = Facet("region", "category", ["North"], np.zeros(120, dtype=int))
    write_cluster_report(path, cluster_report(facets=[facet], noun="mention", sources=np.arange(120) // 3))
    assert "100% of 40<" in path.read_text(encoding="utf-8")


def test_a_parent_is_the_broader_group_that_holds_most_of_a_groups_rows():
    fine = Level(title="Fine", groups=np.array([0, 0, 0, 2, -1]), names=list("abc"))
    broad = Level(title="Broad", groups=np.array([0, 1, 1, 0, -1]), names=list("xy"))
    assert (parents(fine, broad), parents(broad, None)) == ([1, -1, 0], [-1, -1])


def test_thumbnails_match_their_rows_and_carry_no_metadata(path):
    def thumbnail(row):
        assert row != 0, "an unreadable image was opened again"
        image = Image.new("RGB", (300, 200), (40 * row, 0, 0))
        image.info["comment"] = b"private"
        return None if row == 1 else image

    write_cluster_report(path, cluster_report(5, clusters=np.array([-1, 0, 1, 2, 2]), thumbnail=thumbnail))

    files = {row: base64.b64decode(url.partition(",")[2]) for row, url in embedded_data(path)["thumbnails"]}
    reds = {row: Image.open(io.BytesIO(file)).getpixel((9, 9))[0] for row, file in files.items()}
    assert reds == pytest.approx({2: 80, 3: 120, 4: 160}, abs=4)
    assert not any(b"private" in file for file in files.values())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"truth": ["a"]}, "truth needs one entry for each item: 120, not 1"),
        ({"names": ["a"]}, "2 has no name"),
        ({"finer": [Level(title="Fine", groups=np.zeros(3), names=["a"])]}, "'Fine' needs one entry"),
        ({"duplicate_of": np.zeros(3)}, "duplicate_of needs one entry"),
    ],
)
def test_mismatched_inputs_leave_an_earlier_report_whole(path, change, message):
    path.write_text("earlier")
    with pytest.raises(ValueError, match=message):
        write_cluster_report(path, cluster_report(**change))
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]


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
