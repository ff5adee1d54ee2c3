"""How often `--by` finds a planted trend, and how often it reports what is only chance."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import sparse

from benchmarks.plan import Plan
from benchmarks.results import Row
from contrasort.algorithms.differences import LEVEL, fisher, trend_scores
from contrasort.files.facets import Facet, read_facets
from contrasort.steering.findings import find

ROWS, CLUSTERS, SIMULATIONS = 2000, 20, 100
OURS, UNCORRECTED = "contrasort", "uncorrected tests"
TRIPLING, TRIPLING_AMONG_THREE = "A share triples, by date", "A share triples, by date, region and rating"
BURST, SHUFFLED = "A one-day burst, by date", "Shuffled date, region and rating"
_BURST_ROWS = 40
Found = set[tuple[int, str, str]]


def simulate(case: str, seed: int) -> tuple[np.ndarray, dict[str, Sequence[object]]]:
    """A year's clusters and columns. Cluster 0 has a tenth of the rows, and the others are uneven."""
    generator = np.random.default_rng(seed)
    days = generator.integers(366, size=ROWS)
    share = 0.1 if case == BURST else 0.05 + 0.1 * days / 365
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
    names = ["date"] if case in (TRIPLING, BURST) else list(columns)
    order = generator.permutation(ROWS) if case == SHUFFLED else np.arange(ROWS)
    return clusters, {name: columns[name][order].tolist() for name in names}


def _ours(members: np.ndarray, facets: Sequence[Facet]) -> Found:
    findings = find(sparse.csr_matrix(members), [""] * CLUSTERS, facets)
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
            others, rest = hits.sum(axis=1, keepdims=True) - hits, ROWS - totals
            for group, value in np.argwhere(fisher(hits, totals, others, rest) <= LEVEL).tolist():
                is_more = hits[group, value] * rest[value] > others[group, value] * totals[value]
                found.add((group, facet.column, "more" if is_more else "fewer"))
    return found


def outcomes(case: str, seeds: Sequence[int]) -> Iterator[Row]:
    """For each method, in how many simulations it found what was planted, and in how many anything else."""
    planted = {SHUFFLED: None, BURST: (0, "date", "more")}.get(case, (0, "date", "rising"))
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
    """Planted trends and shuffled columns, on 2,000 simulated rows in 20 clusters."""
    for case in (TRIPLING, TRIPLING_AMONG_THREE, BURST, SHUFFLED):
        yield from outcomes(case, range(3 if plan.quick else SIMULATIONS))
