"""What the three estimators share: saving, pushing, loading and seeding."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import torch
from huggingface_hub import CommitInfo
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from contrasort.configuration.errors import InputError
from contrasort.configuration.methods import METHODS
from contrasort.configuration.own_vectors import holds_vectors, with_vectors
from contrasort.configuration.text_cleaning import clean_texts, joined_text
from contrasort.files.tables.columns import holds_texts
from contrasort.files.tables.text import quoted
from contrasort.inference.encoders import LoadedEncoder
from contrasort.inference.saving import load_model
from contrasort.modeling.modeling_base import ContrasortModel
from contrasort.runtime.processes import default_device
from contrasort.trainers import checkpoints

if TYPE_CHECKING:
    import pandas as pd

Model = TypeVar("Model", bound=ContrasortModel)
Column = Iterable[object]
"""A list, an array, or a pandas or `datasets` column."""


@dataclass(eq=False, repr=False, kw_only=True)
class ContrasortEstimator(BaseEstimator, Generic[Model]):
    """A scikit-learn estimator around a Hugging Face model, which is `model_` once fitted.

    Args:
        preset: "fast", "full", "paper", or "auto": "fast", then "full" where held-out labels show a gain.
        encoder: A Hub id or folder, in place of the preset's encoder; for texts also a `SentenceTransformer`.
        random_state: Fixes every random choice.
        quantize: Embed with int8 on a CPU: faster, but a few answers differ from the saved model's.
        training_args: `ContrastiveArguments` values for fine-tuning, such as `{"max_steps": 500}`.
    """

    _model_type: ClassVar[str]
    preset: str = "auto"
    encoder: str | os.PathLike[str] | LoadedEncoder | None = None
    random_state: int | np.random.RandomState | None = 0
    quantize: bool = False
    training_args: Mapping[str, Any] | None = None
    model_: Model = field(init=False)
    _index: Any = field(init=False)

    def fitted_columns(self) -> dict[str, list[Any]]:
        raise NotImplementedError

    def predict_columns(self, X: Any) -> dict[str, list[Any]]:
        raise NotImplementedError

    def to_frame(self, X: Any = None, **options: Any) -> "pd.DataFrame":
        """The answers for the items that were last sorted, or for `X`, with the input's index if it had one.

        Args:
            **options: Those of `fitted_columns`, or with `X` of `predict_columns`.
        """
        import pandas as pd

        if X is None:
            return pd.DataFrame(self.fitted_columns(**options), index=self._index)
        return pd.DataFrame(self.predict_columns(X, **options), index=index_of(X))

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder that `AutoModel.from_pretrained(folder, trust_remote_code=True)` opens."""
        check_is_fitted(self)
        self.model_.save_pretrained(Path(folder).expanduser())

    def push_to_hub(self, repo_id: str, *, private: bool | None = None, **options: Any) -> CommitInfo:
        """Upload the model and its card, and return the commit. A notice says what it holds.

        Args:
            private: Unless it is False, a new repository is private, and one that is public is refused.
            **options: Those of the model's `push_to_hub`, such as `token`, `revision` and `commit_message`.
        """
        check_is_fitted(self)
        return self.model_.push_to_hub(repo_id, private=private, **options)

    @classmethod
    def from_pretrained(cls, source: str | os.PathLike[str], *, revision: str | None = None) -> Self:
        """A fitted estimator from a model folder or a Hub id."""
        estimator = load_estimator(source, revision=revision)
        if estimator._model_type != cls._model_type:
            raise InputError(
                f"{source} is not a model for {cls.__name__}. Open it with {type(estimator).__name__}."
            )
        return cls._from_model(estimator.model_)

    @classmethod
    def _from_model(cls, model: Model) -> Self:
        run = model.config.training_run or {}
        estimator = cls(preset=run.get("preset", "auto"), encoder=model.config.encoder_name)
        estimator.model_ = model
        return estimator

    def _settings(self, seed: int) -> dict[str, Any]:
        """The fields that every recipe's settings have."""
        return {
            "preset": self.preset,
            "encoder": os.fspath(self.encoder) if isinstance(self.encoder, os.PathLike) else self.encoder,
            "seed": seed,
            "quantize": self.quantize,
            "training": dict(self.training_args or {}),
        }

    @contextmanager
    def _seeded(self) -> Iterator[int]:
        """Yield the run's seed. Training reseeds the global generators, so put them back afterwards."""
        seed: Any = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        if not 0 <= int(seed) < 2**32:
            raise InputError(f"The seed must be from 0 to {2**32 - 1}; got {seed}.")
        state = checkpoints.random_state(default_device())
        try:
            with torch.inference_mode(False), torch.enable_grad():  # The caller may have switched it off.
                yield int(seed)
        finally:
            checkpoints.set_random_state(state, default_device())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class ReadsTexts:
    """The arguments of the two estimators of texts.

    Args:
        prompt: What is put before each text, or the name of one of the encoder's own prompts.
        keep_boilerplate: Read markup, signatures and disclaimers too.
    """

    prompt: str | None = None
    keep_boilerplate: bool = False

    def _reading(self) -> dict[str, Any]:
        return {"prompt": self.prompt, "keep_boilerplate": self.keep_boilerplate}


def load_estimator(
    source: str | os.PathLike[str], *, revision: str | None = None
) -> ContrasortEstimator[Any]:
    """A fitted estimator of whichever kind suits the model at `source`."""
    model = load_model(source, revision=revision)
    return getattr(import_module("contrasort"), METHODS[model.config.model_type].estimator)._from_model(model)


def index_of(X: Any) -> Any:
    """The index of a pandas column or frame, and otherwise None."""
    return X.index if hasattr(X, "iloc") else None


def as_texts(X: Any, vectors: Any = None) -> list[str]:
    """Clean texts from a list, array, Series or `datasets` column. Several columns of texts are joined.

    A missing value gives "", the blank row. Vectors, as `X` or beside its texts, give `OwnVector`s.
    """
    if vectors is not None:
        if (
            isinstance(vectors, str | os.PathLike)
            or hasattr(vectors, "toarray")
            or not hasattr(vectors, "__len__")
        ):
            raise InputError(f"vectors must be a dense array, a row a text; got a {type(vectors).__name__}.")
        return with_vectors(vectors, None if X is None else as_texts(X))
    if not hasattr(X, "column_names") and holds_vectors(X):
        return with_vectors(X)
    if isinstance(X, str | bytes | Mapping) or not hasattr(X, "__iter__") or hasattr(X, "column_names"):
        raise InputError(f"Expected a list or a column of texts, got one {type(X).__name__}.")
    if len(getattr(X, "shape", ())) != 2:
        return clean_texts(X)
    rows = X.to_numpy() if hasattr(X, "to_numpy") else X
    if not isinstance(rows, np.ndarray) or (rows.dtype.kind not in "OUS" and rows.shape[1] > 1):
        raise InputError(
            f"Expected texts, got a matrix of shape {tuple(X.shape)}. Give the texts themselves, or vectors "
            "as a dense array of floats."
        )
    names = list(map(str, getattr(X, "columns", range(rows.shape[1]))))
    columns = [clean_texts(column) for column in rows.T]
    others = [name for name, cells in zip(names, columns, strict=True) if not holds_texts(name, cells)]
    if others and len(columns) > 1:
        raise InputError(
            f"Every column would be joined into the text, also {quoted(others)}. Pass the column of texts "
            'alone, or join several, as in rows["a"] + " " + rows["b"].'
        )
    return list(map(joined_text, zip(*columns, strict=True)))
