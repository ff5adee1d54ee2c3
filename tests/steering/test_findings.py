import numpy as np
import pytest
from scipy import sparse, stats

from benchmarks.findings import (
    BURST,
    SHUFFLED,
    TRIPLING,
    WOBBLING,
    WOBBLING_MONTHLY,
    WOBBLING_TRIPLING,
    outcomes,
)
from benchmarks.manual.findings import simulations
from benchmarks.manual.rows import Rows
from contrasort.files.facets import read_facets
from contrasort.steering.findings import Groups, find, finding_columns
from contrasort.steering.observations import Observations

ROWS = 6000
DAYS = np.arange(ROWS) * 366 // ROWS
DATES = {"date": (np.datetime64("2024-01-01") + DAYS).astype(str).tolist()}
FIFTHS = np.arange(ROWS) * 5 // ROWS
REGIONS = {"region": np.array(["North", "South", "East", "West", "Isles"])[FIFTHS].tolist()}


def planted(shares, groups=6):
    """Group 0 with these shares, row by row, and the others in turn: there is no noise to find."""
    is_planted = np.diff(np.floor(np.cumsum(shares) + 1e-9), prepend=0) > 0
    return np.where(is_planted, 0, 1 + np.cumsum(~is_planted) % (groups - 1))


def search(members, columns, *, parents=(), noun="row", **options):
    members = np.asarray(members)
    members = np.eye(members.max() + 1)[members] if members.ndim == 1 else members
    names = [f"g{group}" for group in range(members.shape[1])]
    return find(
        Observations.of(sparse.csr_matrix(members), **options),
        Groups(names, parents),
        read_facets(columns),
        noun=noun,
    )


def gist(findings):
    return [(own.group, own.value, own.direction) for own in findings]


def test_a_difference_has_its_size_interval_and_fishers_p_value():
    clusters = [0] * 30 + [1] * 70 + [0] * 20 + [1] * 180
    [finding] = search(clusters, {"channel": ["web"] * 100 + ["phone"] * 200}, noun="ticket")
    assert finding.sentence == (
        "“g0” is 30 of 100 tickets (30%) where channel is web, against 20 of 200 (10%) of the rest."
    )
    assert (finding.low, finding.high) == pytest.approx((1.8, 5.0), abs=0.05)
    tail = stats.fisher_exact([[30, 70], [20, 180]], "greater").pvalue
    # Two tails, and the one left of two groups' tests.
    assert (finding.rows, finding.ratio, finding.q_value) == pytest.approx((30, 3, 2 * 2 * tail))


def test_one_rise_is_one_finding_though_all_others_fall():
    clusters = planted(1 / (1 + 9 ** (1 - DAYS / 365)))
    [finding] = search(clusters, DATES)
    last, first = clusters[DAYS >= 273] == 0, clusters[DAYS < 98] == 0
    assert gist([finding]) == [(0, "", "rising")]
    assert finding.sentence == (
        f"“g0” rose: {last.sum()} of {len(last):,} rows (43%) from 30 Sep to 31 Dec 2024, against "
        f"{first.sum()} of {len(first):,} (13%) from 1 Jan to 7 Apr 2024 (by date)."
    )


def test_a_real_fall_is_kept_beside_a_rise():
    clusters = planted(0.1 + 0.4 * DAYS / 365)
    clusters[(clusters == 1) & (np.random.default_rng(0).random(ROWS) < 0.8 * DAYS / 365)] = -1
    members = clusters[:, None] == np.arange(6)
    assert gist(search(members, DATES)) == [(0, "", "rising"), (1, "", "falling")]


def test_a_step_is_counted_before_and_since():
    [finding] = search(planted(np.where(DAYS >= 315, 0.3, 0)), DATES)
    assert (finding.direction, finding.baseline, finding.ratio) == ("rising", 0, np.inf)
    assert (finding.period, finding.baseline_period) == ("11 Nov to 31 Dec 2024", "1 Jan to 10 Nov 2024")


def test_a_small_files_late_surge_is_a_rise():
    dates = [f"2024-{1 + row // 5:02}-15" for row in range(60)]
    [finding] = search([0 if row > 45 or row == 7 else 1 + row % 3 for row in range(60)], {"date": dates})
    assert "rose: 14 of 15 rows (93%) in Oct to Dec 2024, against 1 of 45 (2%) in Jan" in finding.sentence


@pytest.mark.parametrize("within", [1, 3], ids=["only the mix changes", "it also rises within regions"])
def test_a_change_in_the_mix_of_another_column_is_no_trend(within):
    generator = np.random.default_rng(0)
    is_new = (DAYS > 240) & (generator.random(ROWS) < 0.6)
    odds = np.where(is_new, 1, 0.1) * within ** (DAYS / 365)
    clusters = np.where(generator.random(ROWS) < odds / (1 + odds), 0, generator.integers(1, 6, ROWS))
    found = search(clusters, DATES | {"region": np.where(is_new, "New", "Old").tolist()})
    assert gist(found) == [(0, "New", "more"), (0, "", "rising")][: 1 + (within > 1)]


def test_a_region_that_joins_during_a_rise_does_not_differ():
    region = np.where((DAYS > 240) & (np.random.default_rng(0).random(ROWS) < 0.5), "New", "Old").tolist()
    assert gist(search(planted(0.05 + 0.4 * DAYS / 365), DATES | {"region": region})) == [(0, "", "rising")]


def test_two_columns_of_dates_each_have_their_own_sentence():
    found = search(planted(0.1 + 0.4 * DAYS / 365), {"opened": DATES["date"], "closed": DATES["date"]})
    assert sorted(own.sentence.split()[-1] for own in found) == ["closed).", "opened)."]


@pytest.mark.parametrize(("copied", "findings"), [("Where is my parcel, please", 0), ("too slow", 1)])
def test_copies_of_a_message_are_one_piece_of_evidence_and_short_answers_are_no_copies(copied, findings):
    items = [f"message number {row} of many" for row in range(60)] + [copied, copied.upper()] * 20
    clusters, regions = [0, 1, 2] * 20 + [0] * 40, ["N", "S"] * 30 + ["S"] * 40
    assert len(search(clusters, {"region": regions}, items=items)) == findings


@pytest.mark.parametrize("form", ["{};", "{}", '["{}"]'])
def test_each_option_of_a_multi_select_question_is_compared(form):
    ticked = np.random.default_rng(0).random((600, 3)) < 0.5
    mark = {"{};": ";", "{}": ", "}.get(form, '", "')
    cells = [
        form.format(mark.join(np.array(["Web", "App", "Phone"])[own])) * bool(own.any()) for own in ticked
    ]
    [finding] = search(planted(np.where(ticked[:, 1], 0.5, 0.05)), {"used": cells})
    assert gist([finding]) == [(0, "App", "more")] and "where used includes App" in finding.sentence
    assert (finding.total, finding.baseline_total) == (
        ticked[:, 1].sum(),
        (ticked.any(1) & ~ticked[:, 1]).sum(),
    )


def test_names_that_hold_a_comma_are_no_options():
    [facet] = read_facets({"town": ["Leeds, UK", "York, UK", "Lyon, France", "Hull, UK"] * 5})
    assert len(facet.values) == 4


@pytest.mark.parametrize("days", [(350, 350), (140, 153), (364, 365), (200, 290)])
def test_a_burst_or_a_season_is_one_peak_and_no_trend(days):
    share = 1 if days[0] == days[1] else 0.5
    [finding] = search(planted(np.where((days[0] <= DAYS) & (days[1] >= DAYS), share, 0.02)), DATES)
    [facet] = read_facets(DATES)
    assert finding.direction == "more" and "peaked" in finding.sentence
    assert facet.values.index(finding.value) in range(days[0] // 7, days[1] // 7 + 1)
    assert finding.total == pytest.approx(((days[0] <= DAYS) & (days[1] >= DAYS)).sum(), rel=0.08)


def test_a_peak_that_is_shorter_than_its_periods_is_given_by_its_days():
    days = np.arange(1500) * 366 // 1500
    clusters = planted(np.where((days >= 140) & (days < 154), 1, 0.02))
    [finding] = search(clusters, {"date": (np.datetime64("2024-01-01") + days).astype(str).tolist()})
    assert "peaked: 58 of 58 rows (100%) from 20 May to 2 Jun 2024, against" in finding.sentence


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


def test_a_share_that_comes_back_has_neither_risen_nor_fallen():
    waves = {"date": np.repeat(["2024-01-15", "2024-05-30", "2024-10-27"], ROWS // 3).tolist()}

    assert search(planted(np.where(abs(DAYS - 183) < 61, 0.05, 0.25), 12), waves) == []
    assert search(planted(np.where(abs(DAYS - 150) < 60, 0.1, 0.2), 12), DATES) == []


def test_a_group_at_both_ends_of_a_scale_leans_to_neither():
    [finding] = search(planted(np.where(FIFTHS % 4, 0.05, 0.3)), {"rating": FIFTHS.tolist()})

    assert "Overall" not in finding.sentence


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


def test_noise_from_week_to_week_is_no_trend_and_hides_none():
    cases = (WOBBLING, WOBBLING_MONTHLY, WOBBLING_TRIPLING)
    weekly, monthly, tripling = (next(outcomes(case, range(10))) for case in cases)
    assert weekly["anything_else"] + monthly["anything_else"] <= 2 and tripling["found"] >= 9
