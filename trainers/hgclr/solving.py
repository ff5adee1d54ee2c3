"""Builds the path head from embeddings, by stacking closed-form signals on held-out predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize

from contrasort.algorithms.geometry import multi_hot
from contrasort.files.examples import Examples
from contrasort.inference.text_embedding import embed_tokens
from contrasort.inference.words import fit_words, word_matrix
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.runtime.processes import on_main_process
from contrasort.trainers.hgclr.evidence import SIGNALS, Evidence, Names
from contrasort.trainers.hgclr.examples import near_duplicate_groups
from contrasort.trainers.hgclr.mixing import EMPTY_SIGNALS, PRIOR_MIX, Mix, fit_mix

_MAX_TERMS = 50_000
_MAX_PAIR_BUCKETS = 1 << 19
ENDS_PER_TERM = 64
_NAME_TOKENS = 12
# These bound memory: the side of the matrix that is inverted, the ridge's weights, the signals that the
# mix is fitted on, and the held-out scores that are kept.
_MAX_SIDE = 12_000
_MAX_WEIGHTS = 100_000_000
MIX_CELLS = 4_000_000
_HELD_OUT_CELLS = 50_000_000
_ZERO_SHOT_ROWS = 2_500
_PRIOR_ADJUSTMENT = 0.3


@dataclass(frozen=True)
class Solved:
    """A mix, and its (len(rows), ends) held-out `scores` for some or all of the training `rows`.

    Attributes:
        adjustment: (ends,): the logit adjustment for rare end points, which the head adds to the scores.
    """

    mix: Mix
    rows: np.ndarray
    scores: np.ndarray
    adjustment: np.ndarray


def _favouring_rare_ends(mix: Mix, evidence: Evidence) -> np.ndarray:
    """Logit adjustment, by a share of each log count: Macro-F1 gains, and Micro-F1 hardly moves."""
    weights = mix.weights.copy()
    weights[SIGNALS.index("count")] -= _PRIOR_ADJUSTMENT
    weights[SIGNALS.index("constant")] += _PRIOR_ADJUSTMENT * evidence.counts[evidence.targets.indices].mean()
    return weights


def name_tokens(model: Model) -> list[list[int]]:
    """The first tokens of each end point's own name."""
    names = [model.config.taxonomy[end][-1] for end in model.config.ends()]
    if model.preprocessor is None:
        return [[] for _ in names]
    return [row[:_NAME_TOKENS] for row in model.preprocessor(names, add_special_tokens=False)["input_ids"]]


class HeadSolver:
    """Gives `model` a path head for its encoder as it is now. Every process must make the same calls.

    Args:
        centre: The mean embedding, which the head subtracts.
    """

    def __init__(self, model: Model, centre: np.ndarray, *, seed: int, quantize: bool = False) -> None:
        self.model, self.centre, self.seed = model, centre, seed
        self.tree, self.ends = model.config.tree(), model.config.ends()
        names = [path[-1] for path in self.tree.nodes]
        self.node_names = normalize(embed_tokens(model, model.tokenize(names), quantize=quantize))
        self._name_tokens = name_tokens(model)

    def unit(self, embeddings: np.ndarray) -> np.ndarray:
        return normalize(embeddings - self.centre)

    def targets(self, examples: Examples) -> sparse.csr_matrix:
        """(rows, ends), multi-hot."""
        column = {self.tree.nodes[end]: position for position, end in enumerate(self.ends)}
        return multi_hot([[column[path] for path in paths] for paths in examples.paths], len(self.ends))

    def solve(
        self,
        examples: Examples,
        embeddings: np.ndarray,
        *,
        holdout: tuple[Examples, np.ndarray] | None = None,
    ) -> Solved:
        """Fit the head and its mix.

        Args:
            holdout: Other examples, with their embeddings, to fit the mix on. They are needed once the
                encoder has been trained on `examples`.
        """
        names, words = self._prepare(examples)

        def compute() -> tuple[Solved, dict[str, torch.Tensor]]:
            rng, count = np.random.default_rng(self.seed), len(self.ends)
            unit, targets, groups = (
                self.unit(embeddings),
                self.targets(examples),
                near_duplicate_groups(examples),
            )
            evidence = Evidence(unit, words, targets, names, groups)
            order = rng.permutation(len(examples))
            if holdout is None:
                rows = order[: MIX_CELLS // count]
                signals, truth = evidence.held_out(rows), targets[rows]
            else:
                rows = rng.permutation(len(holdout[0]))[: MIX_CELLS // count]
                some = holdout[0].take(rows)
                signals, truth = (
                    evidence.of(self.unit(holdout[1][rows]), self._words(some.tokens)),
                    self.targets(some),
                )
            free = [name for name in (*SIGNALS, "competition") if name not in EMPTY_SIGNALS]
            # End points without examples are never right here, and get their own weights afterwards.
            seen = evidence.counts > 0
            mix = self._fit(signals[:, seen], truth[:, seen], PRIOR_MIX, free)
            if not seen.all():
                mix = self._fit_zero_shot_weights(evidence, examples, mix, rng)
            rows = np.sort(order[: _HELD_OUT_CELLS // count])
            adjustment = evidence.held_out(rows[:1])[0] @ (_favouring_rare_ends(mix, evidence) - mix.weights)
            solved = Solved(mix, rows, evidence.held_out_scores(rows, mix.weights), adjustment)
            return solved, self._fill(evidence, mix)

        solved, state = on_main_process(compute)
        self._head.load_state_dict(state)
        return solved

    def refit(self, examples: Examples, embeddings: np.ndarray, mix: Mix) -> None:
        """Solve again on other examples, keeping the mix and any trained branch."""
        branch = self._head.branch
        names, words = self._prepare(examples)
        self._head.branch = branch
        state = on_main_process(
            lambda: self._fill(Evidence(self.unit(embeddings), words, self.targets(examples), names), mix)
        )
        self._head.load_state_dict(state)

    @property
    def _head(self) -> torch.nn.Module:
        assert self.model.path_head is not None
        return self.model.path_head

    def _prepare(self, examples: Examples) -> tuple[Names, sparse.csr_matrix]:
        """Choose the terms, and build an empty head of the right shape."""
        model, config, count = self.model, self.model.config, len(self.ends)
        tokens = sum(map(len, examples.tokens)) + sum(map(len, self._name_tokens))
        terms = min(_MAX_TERMS if len(examples) <= _MAX_SIDE else _MAX_SIDE, _MAX_WEIGHTS // count)
        buckets = min(_MAX_PAIR_BUCKETS, 1 << (16 * tokens).bit_length())
        fit_words(
            model,
            examples.tokens,
            max_terms=terms,
            pair_buckets=buckets,
            wanted=self._name_tokens,
            counts_unknown=True,
        )
        words, shares = (self._words(rows) for rows in (examples.tokens, self._name_tokens))
        config.head, config.ends_per_term = "paths", min(count, ENDS_PER_TERM)
        config.name_terms = max(1, int(shares.getnnz(axis=1).max()))
        model.build_heads()
        return Names(self.tree, self.ends, self.node_names[self.ends], shares.power(2)), words

    def _words(self, rows: Sequence[Sequence[int]]) -> sparse.csr_matrix:
        matrix = word_matrix(self.model, rows)
        return sparse.csr_matrix((len(rows), 0), dtype=np.float32) if matrix is None else matrix

    def _fill(self, evidence: Evidence, mix: Mix) -> dict[str, torch.Tensor]:
        head = self.model.path_head
        assert head is not None
        evidence.fill(head, _favouring_rare_ends(mix, evidence))
        head.centre.copy_(torch.from_numpy(self.centre))
        head.rivalry.fill_(mix.competition)  # The buffer's name is part of the saved format.
        return {name: tensor.cpu() for name, tensor in head.state_dict().items()}

    def _fit(self, signals: np.ndarray, targets: sparse.csr_matrix, start: Mix, free: Sequence[str]) -> Mix:
        multi_path = self.model.config.multi_path
        return fit_mix(
            np.ascontiguousarray(signals), targets.toarray(), multi_path=multi_path, start=start, free=free
        )

    def _fit_zero_shot_weights(
        self, evidence: Evidence, examples: Examples, mix: Mix, rng: np.random.Generator
    ) -> Mix:
        """Fit the weights for labels with only a name, by masking the examples of some rare ones."""
        seen = np.flatnonzero(evidence.counts)
        if len(seen) < 3:
            return mix
        rarer = seen[np.argsort(evidence.counts[seen], kind="stable")[: len(seen) // 2]]
        hidden = rng.choice(rarer, max(1, len(seen) // 5), replace=False)
        sample = np.sort(rng.permutation(len(examples))[: min(_ZERO_SHOT_ROWS, MIX_CELLS // len(self.ends))])
        is_hidden = evidence.targets[sample][:, hidden].getnnz(axis=1) > 0
        shown = sample[~is_hidden]
        if not (len(shown) and is_hidden.any()):
            return mix
        unit, words, targets = evidence.unit, evidence.words, evidence.targets
        masked = Evidence(
            unit[shown],
            words[shown],
            targets[shown],
            evidence.names,
            near_duplicate_groups(examples.take(shown)),
        )
        new = sample[is_hidden]
        signals = np.vstack([masked.held_out(np.arange(len(shown))), masked.of(unit[new], words[new])])
        mix = self._fit(signals[:, seen], targets[np.append(shown, new)][:, seen], mix, EMPTY_SIGNALS)
        # Cap the total probability of the empty end points at that of the masked ones.
        crowding = max(1.0, (len(self.ends) - len(seen)) / len(hidden))
        return Mix(
            mix.weights - np.log(crowding, dtype=np.float32) * (np.array(SIGNALS) == "empty"), mix.competition
        )
