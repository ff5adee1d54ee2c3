import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge as Reference

from contrasort.algorithms import ridge


@pytest.mark.parametrize("terms", [4, 60], ids=["over columns", "over rows"])
def test_held_out_ridge_equals_refitting_without_each_group(terms, monkeypatch):
    monkeypatch.setattr(ridge, "_BLOCK_CELLS", 150)
    monkeypatch.setattr(ridge, "_DENSE_COLUMNS", 2)
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(20, 3)).astype(np.float32)
    words = sparse.random(20, terms, 0.3, "csr", np.float32, random_state=0)
    targets = (rng.random((20, 4)) < 0.3).astype(np.float32)
    groups = [[0, 7, 19], [1, 2], *([row] for row in range(3, 19) if row != 7)]
    plain = np.hstack([dense, words.toarray()])

    solved = ridge.Ridge(ridge.Design(dense, words), sparse.csr_matrix(targets), penalty=0.5, groups=groups)

    reference = Reference(0.5, fit_intercept=False)
    np.testing.assert_allclose(solved.weights, reference.fit(plain, targets).coef_.T, atol=1e-4)
    for group in groups:
        expected = reference.fit(np.delete(plain, group, 0), np.delete(targets, group, 0)).predict(
            plain[group]
        )
        np.testing.assert_allclose(solved.held_out(np.array(group)), expected, atol=1e-4)
