"""How often `--by` finds a planted trend, and how often it reports what is only chance."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import sparse

from benchmarks.plan import Plan
from benchmarks.results import Row
from contrasort.algorithms.differences import LEVEL, fisher, trend_scores
from contrasort.files.facets import Facet, read_facets
from contrasort.steering.findings import Groups, find
from contrasort.steering.observations import Observations

ROWS, CLUSTERS, SIMULATIONS = 2000, 20, 100
OURS, UNCORRECTED = "contrasort", "uncorrected tests"
TRIPLING, TRIPLING_AMONG_THREE = "A share triples, by date", "A share triples, by date, region and rating"
BURST, SHUFFLED = "A one-day burst, by date", "Shuffled date, region and rating"
WOBBLING, WOBBLING_TRIPLING = (
    "20,000 rows, weekly noise",
    "20,000 rows, weekly noise, one group's odds triple",
)
WOBBLING_MONTHLY, LATE_REGION = "20,000 rows, monthly noise", "A region joins late, by date and region"
CASES = [TRIPLING, TRIPLING_AMONG_THREE, BURST, SHUFFLED, LATE_REGION]
CASES += [WOBBLING, WOBBLING_TRIPLING, WOBBLING_MONTHLY]
_BURST_ROWS, _MANY_ROWS, _NOISE = 40, 20_000, 0.3
Found = set[tuple[int, str, str]]


def _wobbling(case: str, generator: np.random.Generator) -> tuple[np.ndarray, dict[str, Sequence[object]]]:
    """Every group's log-odds get a shock a week, or a month. Cluster 0 starts with 5% of the rows."""
    days = generator.integers(364, size=_MANY_ROWS)
    sizes = np.append(0.05, 0.95 * generator.dirichlet(np.full(CLUSTERS - 1, 3.0)))
    shocks = generator.normal(0, _NOISE, (52, CLUSTERS))[days // (30 if case == WOBBLING_MONTHLY else 7)]
    shocks[:, 0] += np.log(3) * days / 363 * (case == WOBBLING_TRIPLING)
    clusters = (np.log(sizes) + shocks + generator.gumbel(size=shocks.shape)).argmax(axis=1)
    return clusters, {"date": (np.datetime64("2024-01-01") + days).astype(str).tolist()}


def simulate(case: str, seed: int) -> tuple[np.ndarray, dict[str, Sequence[object]]]:
    """A year's clusters and columns. Cluster 0 has a tenth of the rows, and the others are uneven."""
    generator = np.random.default_rng(seed)
    if case in (WOBBLING, WOBBLING_TRIPLING, WOBBLING_MONTHLY):
        return _wobbling(case, generator)
    days = generator.integers(366, size=ROWS)
    is_late = (days > 240) & (generator.random(ROWS) < 0.5) if case == LATE_REGION else False
    share = 0.1 + 0.4 * is_late if case in (BURST, LATE_REGION) else 0.05 + 0.1 * days / 365
    sizes = generator.dirichlet(np.full(CLUSTERS - 1, 3.0))
    clusters = np.where(generator.random(ROWS) < share, 0, 1 + generator.choice(CLUSTERS - 1, ROWS, p=sizes))
    if case == BURST:
        days[:_BURST_ROWS], clusters[:_BURST_ROWS] = 350, 0
    columns = {
        "date": (np.datetime64("2024-01-01") + days).astype(str),
        "region": generator.choice(
            ["North", "South", "East", "West", "Isles"], ROWS, p=[0.3, 0.3, 0.2, 0.15, 0.05]
        ),
        "rating": generator.choice(["1", "2", "3", "4", "5"], ROWS, p=[0.25, 0.1, 0.1, 0.2, 0.35]),
    }
    if case == LATE_REGION:
        columns = {"date": columns["date"], "region": np.where(is_late, "New", columns["region"])}
    names = ["date"] if case in (TRIPLING, BURST) else list(columns)
    order = generator.permutation(ROWS) if case == SHUFFLED else np.arange(ROWS)
    return clusters, {name: columns[name][order].tolist() for name in names}


def _ours(members: np.ndarray, facets: Sequence[Facet]) -> Found:
    findings = find(Observations.of(sparse.csr_matrix(members)), Groups([""] * CLUSTERS), facets)
    return {(own.group, own.column, own.direction) for own in findings}


def _uncorrected(members: np.ndarray, facets: Sequence[Facet]) -> Found:
    """A trend test for each cluster, and Fisher's for each cluster and value, each at 5%."""
    found = set()
    for facet in facets:
        is_time = facet.kind == "time"
        values, points = np.unique(
            np.asarray(facet.positions if is_time else facet.codes), return_inverse=True
        )
        totals = np.bincount(points)
        hits = np.stack([np.bincount(points, own) for own in members.T])
        if is_time:
            for group, z in enumerate(trend_scores(hits, np.broadcast_to(totals, hits.shape), values)):
                found |= {(group, facet.column, "rising" if z > 0 else "falling")} if abs(z) > 1.96 else set()
        else:
            others, rest = hits.sum(axis=1, keepdims=True) - hits, len(members) - totals
            for group, value in np.argwhere(fisher(hits, totals, others, rest) <= LEVEL).tolist():
                is_more = hits[group, value] * rest[value] > others[group, value] * totals[value]
                found.add((group, facet.column, "more" if is_more else "fewer"))
    return found


def outcomes(case: str, seeds: Sequence[int]) -> Iterator[Row]:
    """For each method, in how many simulations it found what was planted, and in how many anything else."""
    others = {BURST: (0, "date", "more"), LATE_REGION: (0, "region", "more")}
    planted = (
        None if case in (SHUFFLED, WOBBLING, WOBBLING_MONTHLY) else others.get(case, (0, "date", "rising"))
    )
    methods = {OURS: _ours, UNCORRECTED: _uncorrected}
    results: Mapping[str, list[Found]] = {method: [] for method in methods}
    for seed in seeds:
        clusters, columns = simulate(case, seed)
        members, facets = np.eye(CLUSTERS)[clusters], read_facets(columns)
        for method, search in methods.items():
            results[method].append(search(members, facets))
    for method, runs in results.items():
        row = {"case": case, "method": method, "simulations": len(seeds)}
        found = {"found": sum(planted in run for run in runs)} if planted else {}
        yield {**row, **found, "anything_else": sum(bool(run - {planted}) for run in runs)}


def simulations(plan: Plan) -> Iterator[Row]:
    """Planted trends, and chance, noise and changes of mix that look like some, in 20 simulated clusters."""
    for case in CASES:
        yield from outcomes(case, range(3 if plan.quick else SIMULATIONS))
