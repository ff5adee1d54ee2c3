"""The few lines of a result that are shown on the terminal."""

import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from contrasort.estimators.clustering import Clusterer
    from contrasort.steering.findings import Finding

_CLUSTERS, _FINDINGS, _KEYWORDS = 10, 5, 4


def _print(line: str) -> None:
    """A user's text must not steer the terminal."""
    print("".join(" " if unicodedata.category(letter) == "Cc" else letter for letter in line))


def tell_largest(clusterer: "Clusterer") -> None:
    import numpy as np

    labels, names, keywords = clusterer.labels_, clusterer.cluster_names_, clusterer.keywords_
    sizes = np.bincount(labels[labels >= 0], minlength=len(names))
    for cluster in np.argsort(-sizes, kind="stable")[:_CLUSTERS]:
        more = [word for word in keywords[cluster] if word.lower() not in names[cluster].lower()][:_KEYWORDS]
        figures = f"{sizes[cluster]:>{len(f'{sizes.max():,}')},} {sizes[cluster] / sizes.sum():4.0%}"
        _print(f"  {figures}  {names[cluster]}" + f"  ({', '.join(more)})" * bool(more))
    if len(names) > _CLUSTERS:
        print(f"  and {len(names) - _CLUSTERS:,} more")


def tell_findings(findings: Sequence["Finding"]) -> None:
    if not findings:
        print("No difference by those columns is more than chance.")
        return
    count = "1 finding is" if len(findings) == 1 else f"{len(findings):,} findings are"
    print(f"{count} more than chance" + (". The most notable:" if len(findings) > _FINDINGS else ":"))
    for finding in findings[:_FINDINGS]:
        _print(f"  {finding.sentence}")
