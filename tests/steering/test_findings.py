import numpy as np
import pytest
from scipy import sparse, stats

from benchmarks.findings import BURST, SHUFFLED, TRIPLING, outcomes
from benchmarks.manual.findings import simulations
from benchmarks.manual.rows import Rows
from contrasort.files.facets import read_facets
from contrasort.steering.findings import find, finding_columns

ROWS = 6000
DAYS = np.arange(ROWS) * 366 // ROWS
DATES = {"date": (np.datetime64("2024-01-01") + DAYS).astype(str).tolist()}
FIFTHS = np.arange(ROWS) * 5 // ROWS
REGIONS = {"region": np.array(["North", "South", "East", "West", "Isles"])[FIFTHS].tolist()}


def planted(shares, groups=6):
    """Group 0 with these shares, row by row, and the others in turn: there is no noise to find."""
    is_planted = np.diff(np.floor(np.cumsum(shares) + 1e-9), prepend=0) > 0
    return np.where(is_planted, 0, 1 + np.cumsum(~is_planted) % (groups - 1))


def search(members, columns, **options):
    members = np.asarray(members)
    members = np.eye(members.max() + 1)[members] if members.ndim == 1 else members
    names = [f"g{group}" for group in range(members.shape[1])]
    return find(sparse.csr_matrix(members), names, read_facets(columns), **options)


def gist(findings):
    return [(own.group, own.value, own.direction) for own in findings]


def test_a_difference_has_its_size_interval_and_fishers_p_value():
    clusters = [0] * 30 + [1] * 70 + [0] * 20 + [1] * 180
    [finding] = search(clusters, {"channel": ["web"] * 100 + ["phone"] * 200}, noun="ticket")
    assert finding.sentence == (
        "“g0” is 30% of tickets where channel is web, against 10% of the rest: 3.0 times (1.8 to 5.0)."
    )
    tail = stats.fisher_exact([[30, 70], [20, 180]], "greater").pvalue
    # Two tails, and the one left of two groups' tests.
    assert (finding.rows, finding.ratio, finding.q_value) == pytest.approx((30, 3, 2 * 2 * tail))


def test_one_rise_is_one_finding_though_all_others_fall():
    [finding] = search(planted(1 / (1 + 9 ** (1 - DAYS / 365))), DATES)
    assert gist([finding]) == [(0, "", "rising")]
    assert (finding.baseline, finding.share) == pytest.approx((0.1, 0.5), abs=0.005)
    assert finding.sentence.startswith(
        "“g0” rose from 10% of rows in the week of 1 Jan 2024 to 50% in the week of 30 Dec 2024: "
    )


def test_a_real_fall_is_kept_beside_a_rise():
    clusters = planted(0.1 + 0.4 * DAYS / 365)
    clusters[(clusters == 1) & (np.random.default_rng(0).random(ROWS) < 0.8 * DAYS / 365)] = -1
    members = clusters[:, None] == np.arange(6)
    assert gist(search(members, DATES)) == [(0, "", "rising"), (1, "", "falling")]


def test_a_step_is_given_the_shares_that_were_seen():
    [finding] = search(planted(np.where(DAYS > 270, 0.3, 0)), DATES)
    assert (finding.direction, finding.baseline, finding.ratio) == ("rising", 0, np.inf)
    assert "from 0% of rows up to the week of 22 Jan 2024 to 30% since the week of 9 Dec" in finding.sentence


@pytest.mark.parametrize("days", [(350, 350), (353, 359), (355, 365), (200, 290)])
def test_a_burst_or_a_season_is_one_peak_and_no_trend(days):
    share = 1 if days[0] == days[1] else 0.5
    [finding] = search(planted(np.where((days[0] <= DAYS) & (days[1] >= DAYS), share, 0.02)), DATES)
    [facet] = read_facets(DATES)
    assert finding.direction == "more" and "peaked" in finding.sentence
    assert facet.values.index(finding.value) in range(days[0] // 7, days[1] // 7 + 1)


@pytest.mark.parametrize(("share", "direction"), [(0.7, "more"), (0, "fewer")])
def test_one_region_is_one_finding(share, direction):
    assert gist(search(planted(np.where(FIFTHS == 0, share, 0.25)), REGIONS)) == [(0, "North", direction)]


def test_groups_that_each_have_their_own_region_are_all_found():
    expected = {(group, REGIONS["region"][group * ROWS // 5], "more") for group in range(5)}
    assert set(gist(search(FIFTHS, REGIONS))) == expected


def test_a_rating_is_one_finding():
    [finding] = search(planted(0.4 - 0.08 * FIFTHS), {"rating": FIFTHS + 1})
    assert gist([finding]) == [(0, "1", "more")]
    assert finding.sentence.endswith("Overall it goes with lower rating.")
    [finding] = search(planted(np.where(FIFTHS == 2, 0.4, 0.1)), {"rating": FIFTHS + 1})
    assert gist([finding]) == [(0, "3", "more")] and "Overall" not in finding.sentence


def test_a_slight_difference_is_not_reported_however_certain():
    is_web = np.arange(60_000) < 30_000
    assert stats.fisher_exact([[9900, 20100], [9000, 21000]]).pvalue < 1e-12
    assert search(planted(np.where(is_web, 0.33, 0.3)), {"web": is_web.astype(str).tolist()}) == []


def test_the_rare_values_together_are_never_a_finding():
    towns = [f"town {row // 95}" for row in range(ROWS - 300)] + [f"hamlet {row}" for row in range(300)]
    assert search(planted(np.where(np.arange(ROWS) < ROWS - 300, 0.1, 0.9)), {"town": towns}) == []


def test_the_clauses_of_one_answer_count_once():
    clusters, regions = np.repeat([0] * 6 + [1] * 4 + [0] * 4 + [1] * 6, 30), ["N"] * 300 + ["S"] * 300
    assert search(clusters, {"region": regions}) != []
    assert search(clusters, {"region": regions}, units=np.arange(600) // 30) == []


def test_rows_in_no_group_or_with_a_blank_are_left_out():
    members = np.eye(3)[[0] * 30 + [1] * 70 + [0] * 20 + [1] * 180 + [2] * 50 + [0] * 50, :2]
    [finding] = search(members, {"channel": ["web"] * 100 + ["phone"] * 250 + [""] * 50})
    assert (finding.share, finding.baseline) == (0.3, 0.1)


@pytest.mark.parametrize(
    ("children", "expected"), [([0], 0), ([0, 1], 0), ([0, 6], 7)], ids=["only child", "one child", "both"]
)
def test_a_parent_and_its_children_are_one_finding(children, expected):
    leaves = planted(np.where(FIFTHS == 0, 0.4, 0.1))
    if 6 in children:
        leaves[np.flatnonzero(leaves == 0)[::2]] = 6
    members = np.column_stack([np.eye(7)[leaves], np.isin(leaves, children)])
    parents = [7 if node in children else -1 for node in range(8)]
    assert gist(search(members, REGIONS, parents=parents)) == [(expected, "North", "more")]


def test_nothing_to_compare_gives_no_findings():
    assert search(np.zeros((ROWS, 3)), DATES | REGIONS) == search(np.ones((ROWS, 1)), DATES | REGIONS) == []
    assert search(planted(DAYS / 366), {}) == []


def test_the_columns_start_with_the_contracts():
    start = ["cluster", "cluster_name", "column", "value", "direction"]
    columns = finding_columns(search(planted(np.where(FIFTHS == 0, 1 / 3, 0.1)), REGIONS))
    assert list(columns)[:5] == start and list(finding_columns([])) == list(columns)
    assert [columns[name] for name in (*start, "share")] == [
        [0],
        ["g0"],
        ["region"],
        ["North"],
        ["more"],
        [0.3333],
    ]


def test_simulated_trends_are_found_and_chance_is_not():
    rows = [row for case in (TRIPLING, BURST, SHUFFLED) for row in outcomes(case, range(20))]
    _, tripling, burst, shuffled = simulations(Rows(rows))
    assert int(tripling[2]) >= 16 and int(burst[2]) >= 18
    assert int(shuffled[3]) <= 2 and int(shuffled[5]) >= 18
