import numpy as np
import pytest

from contrasort import TextClusterer
from contrasort.algorithms.partition import find_partition


@pytest.fixture(scope="module")
def nested():
    """Vectors of three families, each of three kinds, each of four sorts; and those, by row."""
    rng, sort = np.random.default_rng(0), np.repeat(np.arange(36), 24)
    truth = [sort // 12, sort // 4, sort]
    vectors = sum(scale * rng.normal(size=(36, 48))[own] for scale, own in zip((4, 2, 1), truth, strict=True))
    vectors += 0.2 * rng.normal(size=vectors.shape)
    texts = [
        f"family{a}, kind{b}, sort{c}, row {row}" for row, (a, b, c) in enumerate(zip(*truth, strict=True))
    ]
    return TextClusterer(9).fit(texts, vectors=vectors), vectors, truth


def test_the_planted_levels_are_found_named_and_saved(nested, tmp_path):
    clusterer, vectors, truth = nested
    frame = clusterer.to_frame(levels=True)
    for column, word, own in zip(
        ("broad", "cluster", "fine"), ("family", "kind", "sort"), truth, strict=True
    ):
        assert frame[f"{column}_name"].tolist() == [f"{word}{group}" for group in own]
    clusterer.save_pretrained(tmp_path)
    assert TextClusterer.from_pretrained(tmp_path).to_frame(vectors, levels=True).equals(frame)


def test_the_suggested_counts_are_the_sizes_of_the_levels(nested):
    clusterer = nested[0]
    report = clusterer.report()
    assert clusterer.other_counts_ == {"coarser": 3, "finer": 36}
    assert [len(level.names) for level in (*report.broader, *report.finer)] == [3, 36]


def test_a_broad_group_without_a_common_term_is_named_after_a_cluster_and_not_by_a_list(nested):
    _, vectors, (_, kind, _) = nested
    frame = (
        TextClusterer(9)
        .fit([f"kind{own}, row {row}" for row, own in enumerate(kind)], vectors=vectors)
        .to_frame(levels=True)
    )
    for name, clusters in frame.groupby("broad_name")["cluster_name"]:
        assert name.removesuffix(" and related") in set(clusters) - {name}


@pytest.mark.parametrize("with_rows", [True, False])
def test_levels_still_nest_after_an_edit(nested, tmp_path, with_rows):
    clusterer, vectors, _ = nested
    clusterer.save_pretrained(tmp_path)
    edited = clusterer.copy().edit(move={0: "Mine"}) if with_rows else TextClusterer.from_pretrained(tmp_path)
    frame = edited.edit(merge=[[0, 8]]).to_frame(None if with_rows else vectors, levels=True)
    assert frame.groupby("fine_name")["cluster"].nunique().max() == 1
    assert frame.groupby("cluster")["broad_name"].nunique().max() == 1
    assert frame["broad_name"].nunique() < frame["cluster"].nunique() < frame["fine_name"].nunique()


@pytest.mark.parametrize(("families", "kinds", "expected"), [(2, 5, 10), (3, 1, 3)])
def test_very_few_clusters_are_found_only_if_they_are_all_there_is(families, kinds, expected):
    rng, kind = np.random.default_rng(0), np.repeat(np.arange(families * kinds), 60)
    vectors = 0.8 * rng.normal(size=(families, 64))[kind // kinds] + rng.normal(size=(len(kind), 64))
    vectors += 0.7 * rng.normal(size=(families * kinds, 64))[kind]
    assert find_partition(vectors.astype(np.float32), None, None, seed=0).count == pytest.approx(
        expected, abs=1
    )


def test_a_story_that_shows_only_at_the_broad_level_is_found(nested):
    clusterer, _, (family, *_) = nested
    # Each of the first family's clusters leans a little to the north, too little to tell alone.
    place = np.arange(len(family)) * 0.618 % 1
    by = {"region": np.where(place < np.where(family == 0, 0.66, 0.46), "North", "South").tolist()}
    found = clusterer.findings(by)

    assert found[["cluster", "level", "value"]].values.tolist() == [[-1, "broad", "North"]]
    assert found["rows"][0] == ((family == 0) & (place < 0.66)).sum()
    assert found["sentence"][0].startswith("The broad group")
