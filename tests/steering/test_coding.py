from dataclasses import replace

import numpy as np
import pytest

from contrasort.results.checks import Checks, Guess
from contrasort.steering.coding import Coding
from contrasort.steering.share_estimates import Membership

A, B = ("a",), ("b",)
IDS = list(map(str, range(1000)))


@pytest.mark.parametrize(("moved", "right", "scored"), [(100, 38, 62), (900, 15, 15)])
def test_a_streak_of_right_checks_replaces_the_earlier_ones_only_if_the_model_has_changed(
    moved, right, scored
):
    """An earlier model got 23 of 47 checks right. Then `moved` guesses changed, and 15 were all right."""
    earlier = {key: Guess(A if at < 23 else B, 0.8) for at, key in enumerate(IDS[:47])}
    checks = Checks(IDS, IDS[:62]).with_guesses(
        earlier, dict.fromkeys(IDS, A) | dict.fromkeys(IDS[-moved:], B)
    )
    checks = checks.with_guesses(dict.fromkeys(IDS[47:62], Guess(A, 0.8)), dict.fromkeys(IDS, A))
    coding = Coding.of(Membership("ab", nested=False), IDS, IDS, [A] * 1000, np.full(1000, 0.8), range(62))

    estimate = replace(coding, checks=checks).estimate()

    assert (estimate.right, estimate.scored) == (right, scored)
